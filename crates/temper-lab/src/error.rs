//! What can go wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// Any error of an experiment's own code.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a study could not run, or not all of it.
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
    /// The experiment could not load or use its data.
    #[error("{0}")]
    Data(Failure),
    /// Threads or worker processes could not be started or reached.
    #[error("cannot run workers: {0}")]
    Workers(Failure),
    /// Some trials failed. The others' results are kept.
    #[error("{failed} of {total} trials failed; the same command tries them again")]
    TrialsFailed {
        /// How many failed.
        failed: usize,
        /// How many this process was to run.
        total: usize,
    },
}

/// Names the file in an error.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Failure>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause: cause.into() })
    }
}

/// Turns a panic in `work` into an error.
pub(crate) fn catching<T>(
    work: impl FnOnce() -> std::result::Result<T, Failure>,
) -> std::result::Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(format!("internal error, please report it: {}", message.unwrap_or("no message")).into())
    })
}
