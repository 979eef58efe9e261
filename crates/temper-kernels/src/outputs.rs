//! What the libraries ask of a caller's network: outputs that may fail, and what a single logit means.

use std::fmt::Display;

use burn::tensor::Tensor;

/// A caller's function failed. It holds that error's message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ForwardError(pub String);

/// What a forward function may return: outputs of shape `[batch, outputs]`, or a `Result` of them.
pub trait Outputs {
    /// The outputs, or why there are none.
    fn into_result(self) -> Result<Tensor<2>, ForwardError>;
}

impl Outputs for Tensor<2> {
    fn into_result(self) -> Result<Tensor<2>, ForwardError> {
        Ok(self)
    }
}

impl<E: Display> Outputs for Result<Tensor<2>, E> {
    fn into_result(self) -> Result<Tensor<2>, ForwardError> {
        self.map_err(|error| ForwardError(error.to_string()))
    }
}

/// A logit for each class. A single logit stands for two classes and is positive for the second, so it gets
/// a 0 in front.
///
/// # Shapes
/// `logits`: `[..., logits]`. Output: `[..., max(logits, 2)]`.
pub fn class_logits<const D: usize>(logits: Tensor<D>) -> Tensor<D> {
    if logits.dims()[D - 1] == 1 { Tensor::cat(vec![logits.zeros_like(), logits], D - 1) } else { logits }
}
