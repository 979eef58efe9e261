//! What can go wrong, and the checks that find it.

use temper_kernels::Parameter;

use burn::tensor::Tensor;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation refused its input.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tensor's shape does not fit the operation or its other operand.
    #[error("{operand} has shape {found:?}, but {need}")]
    Shape {
        /// The tensor at fault.
        operand: &'static str,
        /// Its shape.
        found: Vec<usize>,
        /// What it should be.
        need: String,
    },
    /// The operands differ in element type or device.
    #[error("the operands must have the same {property}, but have {left} and {right}")]
    Mismatch {
        /// `element type` or `device`.
        property: &'static str,
        /// The first operand's.
        left: String,
        /// The second operand's.
        right: String,
    },
    /// An input holds NaN or an infinity.
    #[error("{operand} holds NaN or infinite values")]
    NonFinite {
        /// The tensor at fault.
        operand: &'static str,
    },
    /// A transform's matrix cannot be inverted in `f32` precision.
    #[error("the transform's matrix is singular (condition number {condition:.1e})")]
    SingularTransform {
        /// Its largest singular value over its smallest.
        condition: f64,
    },
    /// A tensor has no inverse.
    #[error("the tensor is singular: transformed slice {slice} has no inverse")]
    SingularTensor {
        /// The first slice without one, from 0.
        slice: usize,
    },
    /// A setting is outside its range.
    #[error(transparent)]
    Parameter(#[from] Parameter),
    /// The SVD's iteration did not converge.
    #[error("the singular value decomposition did not converge")]
    NoConvergence,
}

impl Error {
    pub(crate) fn shape(operand: &'static str, found: &[usize], need: impl Into<String>) -> Self {
        Self::Shape { operand, found: found.to_vec(), need: need.into() }
    }

    pub(crate) fn parameter(name: &'static str, found: impl ToString, need: impl Into<String>) -> Self {
        Parameter::new(name, found, need.into()).into()
    }
}

pub(crate) fn check_count(name: &'static str, value: usize, max: usize) -> Result<()> {
    if (1..=max).contains(&value) {
        Ok(())
    } else {
        Err(Error::parameter(name, value, format!("from 1 to {max}")))
    }
}

pub(crate) fn check_non_negative(name: &'static str, value: f64) -> Result<()> {
    if value.is_finite() && value >= 0.0 {
        Ok(())
    } else {
        Err(Error::parameter(name, value, "finite and at least 0"))
    }
}

pub(crate) fn check_finite<const D: usize>(operand: &'static str, tensor: &Tensor<D>) -> Result<()> {
    let finite = temper_kernels::all_within(tensor, f64::NEG_INFINITY, f64::INFINITY);
    if finite { Ok(()) } else { Err(Error::NonFinite { operand }) }
}

pub(crate) fn check_alike(left: &Tensor<3>, right: &Tensor<3>) -> Result<()> {
    fn same<T: PartialEq + std::fmt::Debug>(property: &'static str, left: T, right: T) -> Result<()> {
        if left == right {
            return Ok(());
        }
        Err(Error::Mismatch { property, left: format!("{left:?}"), right: format!("{right:?}") })
    }
    same("element type", left.dtype(), right.dtype())?;
    same("device", left.device().without_autodiff(), right.device().without_autodiff())
}
