//! What can go wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use crate::console;

/// Any error of a tool's or an experiment's own code.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The result of a command.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a command or a study could not run, or not all of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is unknown, malformed or out of range.
    #[error("{origin}: {problem}")]
    Config {
        /// The file and line, or the flag.
        origin: String,
        /// What is wrong, with the key.
        problem: String,
    },
    /// A backend is not compiled in, or has no device.
    #[error("{0}")]
    Backend(String),
    /// A file could not be read or written, or is damaged.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The reason.
        cause: Failure,
    },
    /// The output folder belongs to something else.
    #[error("{} {difference}. It was left untouched; choose another folder with --out", folder.display())]
    Occupied {
        /// The folder.
        folder: PathBuf,
        /// What it holds, and how that differs from this run.
        difference: String,
    },
    /// The data could not be loaded or used.
    #[error("{0}")]
    Data(Failure),
    /// Threads or worker processes could not be started or reached.
    #[error("cannot run workers: {0}")]
    Workers(Failure),
    /// The results are complete, and do not pass what the user asked of them.
    #[error("{0}")]
    Verdict(String),
    /// Some trials failed. The others' results are kept.
    #[error("{failed} of {total} trials failed; the same command tries them again")]
    TrialsFailed {
        /// How many failed.
        failed: usize,
        /// How many this process was to run.
        total: usize,
    },
}

impl From<temper::Error> for Error {
    fn from(error: temper::Error) -> Self {
        Self::Data(error.into())
    }
}

/// Names the file in an error.
pub trait AtPath<T> {
    /// The same, with an error that names `path`.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Failure>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause: cause.into() })
    }
}

/// Where the last panic happened, on any thread.
static PANIC_PLACE: Mutex<Option<String>> = Mutex::new(None);

/// Runs a program's `work`, and tells the user of its failure. A panic is a fault of ours, and is reported like
/// any other failure, with its place in the source and without a trace.
pub fn conclude(work: impl FnOnce() -> Result<()>) -> ExitCode {
    std::panic::set_hook(Box::new(|panic| {
        if let Ok(mut place) = PANIC_PLACE.lock() {
            *place = panic.location().map(|location| format!(" at {location}"));
        }
    }));
    match catching(|| Ok(work()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Turns a panic in `work` into an error. Within [`conclude`], that names the place in the source.
pub fn catching<T>(
    work: impl FnOnce() -> std::result::Result<T, Failure>,
) -> std::result::Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let place = PANIC_PLACE.lock().ok().and_then(|mut place| place.take()).unwrap_or_default();
        Err(format!("internal error{place}, please report it: {}", message.unwrap_or("no message")).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error_that_names_its_place() {
        let mut message = String::new();
        conclude(|| {
            message = catching::<()>(|| panic!("oh")).unwrap_err().to_string();
            Ok(())
        });
        drop(std::panic::take_hook());
        assert!(
            message.contains(&format!(" at {}:", file!())) && message.ends_with("report it: oh"),
            "{message}"
        );
    }
}
