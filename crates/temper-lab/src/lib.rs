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

/// As [`main`], with the study `C` as a second one, behind its [first argument](Experiment::COMMAND).
pub fn main_with_command<E: Experiment, C: Experiment>() -> ExitCode {
    let command = C::COMMAND.unwrap_or(C::NAME);
    if std::env::args_os().nth(1).is_some_and(|first| first == command) {
        main::<C>()
    } else {
        program::<E>(&format!("\n\n{}: see `{command} --help`.", C::ABOUT))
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
