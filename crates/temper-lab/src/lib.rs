//! What every experiment shares.
//!
//! An experiment implements [`Experiment`]: it states its config, lists its trials, runs one trial
//! and describes its report. [`main`] does the rest: command line, config files, seeds, worker
//! processes, shards, checkpoints, resuming, and the run folder with its tables and figures.

mod backend;
mod cli;
mod config;
mod console;
mod error;
mod experiment;
mod folder;
mod report;
mod schedule;
mod study;
mod summary;
mod table;
mod trial;

use std::process::ExitCode;

pub use backend::Backend;
pub use config::{CountOr, Fraction, Invalid, Word};
pub use console::download_progress;
pub use error::{Error, Failure};
pub use experiment::{Experiment, Loaded};
pub use report::{Figure, Report, Series, SummaryTable};
pub use table::{Row, Stat, Table};
pub use trial::TrialContext;

/// Runs the experiment's command line. A binary's `main` is just this call.
pub fn main<E: Experiment>() -> ExitCode {
    // A panic is a fault of ours. It is reported like any other failure, without a trace.
    std::panic::set_hook(Box::new(|_| {}));
    let arguments = cli::Arguments::of::<E>();
    let outcome = error::catching(|| {
        Ok(if arguments.worker { schedule::serve::<E>() } else { study::run::<E>(&arguments) }?)
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
