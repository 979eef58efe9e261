//! What can go wrong.

use temper_kernels::Parameter;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why training could not start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// Two things that must agree in shape do not.
    #[error("{0}")]
    Shape(String),
    /// The loss became NaN or infinite.
    #[error("training diverged: the loss is {loss} in epoch {epoch}; try a lower learning rate")]
    Diverged {
        /// The epoch, from 1.
        epoch: usize,
        /// Its mean loss.
        loss: f64,
    },
    /// The loss does not depend on any trainable weight.
    #[error("the loss has no gradient: it must be computed from the model that the trainer passes")]
    NoGradient,
    /// A checkpoint is damaged, of a newer format, or of another model.
    #[error("the checkpoint cannot be used: {0}")]
    Checkpoint(#[from] crate::ArchiveError),
}

impl Error {
    /// This error as a library's own: a [`Parameter`] stays one, and `wrap` takes any other.
    pub fn into_own<E: From<Parameter>>(self, wrap: fn(Self) -> E) -> E {
        match self {
            Self::Parameter(parameter) => parameter.into(),
            other => wrap(other),
        }
    }
}
