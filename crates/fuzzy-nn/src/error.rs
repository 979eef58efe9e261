//! What can go wrong.

use temper_kernels::Parameter;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a clustering or a network could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// There are fewer rows than clusters or rules.
    #[error("there are {rows} rows, but {rules} rules or clusters need at least as many")]
    TooFewRows {
        /// The rows.
        rows: usize,
        /// The rules or clusters.
        rules: usize,
    },
    /// An input is NaN or infinite.
    #[error("row {0}, counted from 0, holds a value that is not finite")]
    NotFinite(usize),
    /// Shapes do not agree, or training diverged.
    #[error(transparent)]
    Training(temper_train::Error),
}

impl From<temper_train::Error> for Error {
    fn from(error: temper_train::Error) -> Self {
        error.into_own(Self::Training)
    }
}
