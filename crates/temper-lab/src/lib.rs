//! What every experiment shares.
//!
//! An experiment implements [`Experiment`]: it states its config, lists its trials, runs one trial
//! and describes its report. [`main`] does the rest: command line, config files, seeds, worker
//! processes, shards, checkpoints, resuming, and the run folder with its tables and figures.

mod cli;
mod config;
mod context;
pub mod data;
mod experiment;
mod folder;
mod run;
mod schedule;
mod study;
mod summary;

use std::process::ExitCode;

pub use context::TrialContext;
pub use experiment::{Experiment, Findings, Loaded, RunFormat};
pub use temper::settings::{All, Auto, CountOr, Fraction, Invalid, Word};
pub use temper_cli::console::download_progress;
pub use temper_cli::report::{Figure, Picture, Report, Series, SummaryTable};
pub use temper_cli::table::{Row, Stat, Table, write_cells};
pub use temper_cli::{Backend, Commands, Error, Failure, FitRequest, Input, Tool, ToolContext};

/// The whole program of experiment `E`: its study, and its [commands](Experiment::COMMANDS).
pub fn main<E: Experiment>() -> ExitCode {
    program::<E>("")
}

/// A further study of a program, behind its [first argument](Experiment::COMMAND).
#[derive(Clone, Copy, Debug)]
pub struct Command {
    name: &'static str,
    about: &'static str,
    main: fn() -> ExitCode,
}

impl Command {
    /// That of the study `C`.
    pub fn of<C: Experiment>() -> Self {
        Self { name: C::COMMAND.unwrap_or(C::NAME), about: C::ABOUT, main: main::<C> }
    }
}

/// As [`main`], with further studies.
pub fn main_with_commands<E: Experiment>(commands: &[Command]) -> ExitCode {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let help = |command: &Command| format!("\n\n{}: see `{} --help`.", command.about, command.name);
    match commands.iter().find(|command| first == command.name) {
        Some(command) => (command.main)(),
        None => program::<E>(&Vec::from_iter(commands.iter().map(help)).concat()),
    }
}

fn program<E: Experiment>(more_help: &str) -> ExitCode {
    E::COMMANDS.and_then(Commands::run).unwrap_or_else(|| {
        let commands = E::COMMANDS.map(|commands| {
            format!(
                "\n\nFor your own data there are the commands {}; each has a --help.",
                commands.names().join(", ")
            )
        });
        let arguments = cli::Arguments::of::<E>(&(commands.unwrap_or_default() + more_help));
        temper_cli::conclude(|| {
            if arguments.worker { schedule::serve::<E>() } else { run::run::<E>(&arguments) }
        })
    })
}
