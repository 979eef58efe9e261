//! What can go wrong.

use temper_kernels::Parameter;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why inference could not start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// Inputs or a kernel's matrix hold NaN or an infinity.
    #[error("{0} are not finite")]
    NotFinite(&'static str),
    /// The sampler gave up.
    #[error("the sampler failed: {0}")]
    Sampler(String),
    /// Shapes do not agree, or training diverged.
    #[error(transparent)]
    Training(temper_train::Error),
}

impl From<temper_train::Error> for Error {
    fn from(error: temper_train::Error) -> Self {
        match error {
            temper_train::Error::Parameter(parameter) => Self::Parameter(parameter),
            other => Self::Training(other),
        }
    }
}

pub(crate) fn require(
    holds: bool,
    name: &'static str,
    found: impl ToString,
    need: &'static str,
) -> Result<()> {
    Ok(Parameter::unless(holds, name, found, need)?)
}
