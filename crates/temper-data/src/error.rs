//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

#[cfg(feature = "download")]
use crate::download::DownloadFailure;
use crate::idx::IdxProblem;
use crate::table::TableProblem;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why data could not be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A file is not a usable IDX file.
    #[error("{}: {problem}", path.display())]
    Idx {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: IdxProblem,
    },
    /// A table cannot be read, or cannot be used as asked.
    #[error("{}: {problem}", path.display())]
    Table {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: TableProblem,
    },
    /// A file or folder does not hold what it should.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A folder lacks one of a data set's files.
    #[error("{} has no file named like {expected}, plain or gzipped", folder.display())]
    Missing {
        /// Where it was looked for.
        folder: PathBuf,
        /// Its usual name.
        expected: &'static str,
    },
    /// A file's name does not tell its part in a data set.
    #[error("{} is not named like an IDX file such as train-images-idx3-ubyte; give the folder that holds the four files", path.display())]
    Unrecognised {
        /// The file.
        path: PathBuf,
    },
    /// A folder holds more than one data set.
    #[error("both {} and {} could be meant; give the path of the one to use", first.display(), second.display())]
    Ambiguous {
        /// One candidate.
        first: PathBuf,
        /// Another.
        second: PathBuf,
    },
    /// A download failed from every address.
    #[cfg(feature = "download")]
    #[error("could not download {url}: {cause}. Put {} in {}, or name another folder that holds them", files.join(", "), folder.display())]
    Download {
        /// The last address tried.
        url: String,
        /// Why that one failed.
        cause: DownloadFailure,
        /// The names of the files that are needed.
        files: Vec<String>,
        /// Where they belong.
        folder: PathBuf,
    },
    /// Images or labels in memory do not fit one another.
    #[error("{0}")]
    Shape(String),
    /// The user has no home folder to keep a cache in.
    #[error("there is no home folder for the download cache; set TEMPER_CACHE to a folder")]
    NoCache,
}

impl Error {
    pub(crate) fn content(path: &Path, problem: impl Into<String>) -> Self {
        Self::Content { path: path.to_owned(), problem: problem.into() }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
