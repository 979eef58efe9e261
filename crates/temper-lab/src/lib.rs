//! What every experiment shares.
//!
//! An experiment implements [`Experiment`]: it states its config, lists its trials, runs one trial
//! and describes its report. [`main`] does the rest: command line, config files, seeds, worker
//! processes, shards, checkpoints, resuming, and the run folder with its tables and figures.

mod backend;
mod cli;
mod config;
mod console;
mod divergence;
mod error;
mod experiment;
mod folder;
pub mod images;
mod memory;
mod output;
mod predictions;
mod report;
mod schedule;
mod study;
mod summary;
mod table;
pub mod tabular;
mod tool;
mod trial;

use std::process::ExitCode;

pub use backend::Backend;
pub use config::{All, Auto, CountOr, Fraction, Invalid, Word};
pub use console::download_progress;
pub use divergence::LossWatch;
pub use error::{Error, Failure};
pub use experiment::{Experiment, Findings, Loaded, Rules};
pub use memory::available_memory;
pub use predictions::Predictions;
pub use report::{Figure, Picture, Report, Series, SummaryTable};
pub use table::{Row, Stat, Table};
pub use tool::{Explain, Tool, ToolContext};
pub use trial::TrialContext;

/// Runs the experiment's command line. A binary's `main` is just this call.
pub fn main<E: Experiment>() -> ExitCode {
    run_study::<E>("")
}

/// [`main`] for an experiment that also has the commands `fit` and `predict`.
pub fn main_with_tool<E: Experiment + Tool>() -> ExitCode {
    run_tool::<E>("")
}

/// [`main_with_tool`] with the commands `rules` and `explain` too.
pub fn main_with_explanations<E: Experiment + Explain>() -> ExitCode {
    if is_command(&["rules", "explain"]) {
        return conclude(|| tool::explain::<E>(&clap::Parser::parse()));
    }
    run_tool::<E>(" To read a model, see `rules --help` and `explain --help`.")
}

/// [`main`] for `E`, and for `C` behind its [`COMMAND`](Experiment::COMMAND).
pub fn main_with_command<E: Experiment, C: Experiment>() -> ExitCode {
    let command = C::COMMAND.unwrap_or(C::NAME);
    if is_command(&[command]) {
        main::<C>()
    } else {
        run_study::<E>(&format!("\n\n{}: see `{command} --help`.", C::ABOUT))
    }
}

fn is_command(names: &[&str]) -> bool {
    std::env::args_os().nth(1).is_some_and(|command| names.iter().any(|name| command == *name))
}

fn run_tool<E: Experiment + Tool>(more_help: &str) -> ExitCode {
    if is_command(&["fit", "predict"]) {
        return conclude(|| tool::run::<E>(&cli::ToolCommand::of::<E>()));
    }
    run_study::<E>(&format!(
        "

To use the method on your own data, see `fit --help` and `predict --help`.{more_help}"
    ))
}

fn run_study<E: Experiment>(more_help: &str) -> ExitCode {
    let arguments = cli::Arguments::of::<E>(more_help);
    conclude(|| if arguments.worker { schedule::serve::<E>() } else { study::run::<E>(&arguments) })
}

fn conclude(work: impl FnOnce() -> error::Result<()>) -> ExitCode {
    // A panic is a fault of ours. It is reported like any other failure, without a trace.
    std::panic::set_hook(Box::new(|_| {}));
    match error::catching(|| Ok(work()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
