//! What can go wrong.

use temper_kernels::{ForwardError, Parameter};

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an ensemble could not be made, trained or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The caller's forward function failed.
    #[error(transparent)]
    Forward(#[from] ForwardError),
    /// The members' outputs, the weights or the inputs do not fit one another.
    #[error("{0}")]
    Shape(String),
    /// A frozen member's outputs are NaN or infinite.
    #[error("member {0}, counted from 0, gives outputs that are not finite")]
    NotFinite(usize),
    /// No method has this name.
    #[error("there is no method `{0}`; there are {all}", all = crate::Method::ALL.map(crate::Method::name).join(", "))]
    UnknownMethod(String),
    /// Training diverged, the targets do not fit, or a checkpoint does not fit.
    #[error(transparent)]
    Training(temper_train::Error),
}

impl From<temper_train::Error> for Error {
    fn from(error: temper_train::Error) -> Self {
        error.into_own(Self::Training)
    }
}

pub(crate) fn check_shape(holds: bool, problem: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Shape(problem.to_string())) }
}
