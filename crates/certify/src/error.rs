//! What can go wrong.

use temper_kernels::{ForwardError, Parameter};

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why nothing could be proved or trained.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The caller's forward function failed.
    #[error(transparent)]
    Forward(#[from] ForwardError),
    /// The network has these operators, which bounds do not pass.
    #[error("bounds cannot pass through {}; smoothing takes any network", .0.join(", "))]
    Unsupported(Vec<String>),
    /// CROWN could take this many multiply-adds for one sample, which is over its limit.
    #[error(
        "the network is too large for CROWN, with up to {0:.0e} operations for a sample; intervals and smoothing take any size"
    )]
    TooLarge(f64),
    /// The inputs, labels, layers or logits do not fit one another.
    #[error("{0}")]
    Shape(String),
    /// An input value is outside the region's bounds, or not a number.
    #[error("sample {sample} holds {value}, which is outside the bounds; set them in the input's own units")]
    OutOfBounds {
        /// The first sample at fault, from 0.
        sample: usize,
        /// Its first value at fault.
        value: f64,
    },
    /// The model gave NaN or an infinity.
    #[error("the model's logits are NaN or infinite")]
    NonFinite,
}

pub(crate) fn check_shape(holds: bool, problem: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Shape(problem.to_string())) }
}
