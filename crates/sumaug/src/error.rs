//! What can go wrong.

use temper_train::{ForwardError, Parameter};

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why mixing or a cascade refused its input.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The caller's forward function failed.
    #[error(transparent)]
    Forward(#[from] ForwardError),
    /// A tensor's shape does not fit.
    #[error("{operand} have shape {found:?}, but {need}")]
    Shape {
        /// The tensor at fault.
        operand: &'static str,
        /// Its shape.
        found: Vec<usize>,
        /// What it should be.
        need: String,
    },
    /// A label is not one of the classes.
    #[error("sample {sample} has label {label}, but there are {classes} classes, numbered from 0")]
    Label {
        /// The first sample at fault, from 0.
        sample: usize,
        /// Its label.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// Training failed, or a checkpoint does not fit.
    #[error(transparent)]
    Training(temper_train::Error),
}

impl From<temper_train::Error> for Error {
    fn from(error: temper_train::Error) -> Self {
        error.into_own(Self::Training)
    }
}

pub(crate) fn require_shape(
    holds: bool,
    operand: &'static str,
    found: &[usize],
    need: impl ToString,
) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Shape { operand, found: found.to_vec(), need: need.to_string() }) }
}
