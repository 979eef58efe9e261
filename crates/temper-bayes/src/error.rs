//! What can go wrong.

use temper_kernels::{ForwardError, Parameter};

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why inference could not start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The caller's forward function failed.
    #[error(transparent)]
    Forward(#[from] ForwardError),
    /// Inputs or a kernel's matrix hold NaN or an infinity.
    #[error("{0} are not finite")]
    NotFinite(&'static str),
    /// The observer stopped a chain, which is then no sample of the posterior.
    #[error("sampling was cancelled")]
    Cancelled,
    /// The sampler gave up.
    #[error("the sampler failed: {0}")]
    Sampler(String),
    /// Shapes do not agree, or training diverged.
    #[error(transparent)]
    Training(temper_train::Error),
}

impl From<temper_train::Error> for Error {
    fn from(error: temper_train::Error) -> Self {
        error.into_own(Self::Training)
    }
}
