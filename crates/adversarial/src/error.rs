//! What can go wrong.

use temper_kernels::{ForwardError, Parameter, require};

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an attack refused its settings or its input.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The caller's forward function failed.
    #[error(transparent)]
    Forward(#[from] ForwardError),
    /// An input value is outside the threat's bounds, or not a number.
    #[error(
        "sample {sample} holds {value}, outside the bounds {low} to {high}; set the bounds in the input's own units"
    )]
    OutOfBounds {
        /// The first sample at fault, from 0.
        sample: usize,
        /// Its first value at fault.
        value: f64,
        /// The lower bound.
        low: f64,
        /// The upper bound.
        high: f64,
    },
    /// There are no samples.
    #[error("the input is empty")]
    Empty,
    /// The labels or the logits do not have a row for each sample.
    #[error("there are {samples} samples, but {found} {what}")]
    Count {
        /// The number of samples.
        samples: usize,
        /// The number of labels or rows.
        found: usize,
        /// `labels` or `rows of logits`.
        what: &'static str,
    },
    /// A label is not one of the model's classes.
    #[error("sample {sample} has label {label}, but the model's classes are 0 to {}", classes - 1)]
    Label {
        /// The first sample at fault, from 0.
        sample: usize,
        /// Its label.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// The model gave NaN or an infinity, which no attack can follow.
    #[error("the model's {0} are NaN or infinite")]
    NonFinite(&'static str),
    /// The number of logits changed from one call to the next.
    #[error("the model's number of logits changes from call to call")]
    Unsteady,
    /// The logits are not a differentiable function of the input.
    #[error("the model's logits have no gradient with respect to its input; does it detach its input?")]
    NoGradient,
}

pub(crate) fn at_least_one(name: &'static str, count: usize) -> Result<usize> {
    require(count > 0, name, count, "at least 1")?;
    Ok(count)
}

pub(crate) fn not_negative(name: &'static str, value: f64) -> Result<f64> {
    require(value.is_finite() && value >= 0.0, name, value, "finite and at least 0")?;
    Ok(value)
}

pub(crate) fn check_finite<const D: usize>(
    what: &'static str,
    tensor: &burn::tensor::Tensor<D>,
) -> Result<()> {
    let finite = temper_kernels::all_within(tensor, f64::NEG_INFINITY, f64::INFINITY);
    if finite { Ok(()) } else { Err(Error::NonFinite(what)) }
}
