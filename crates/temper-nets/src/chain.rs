//! A network as a list of its layers, for code that must look inside it.

use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::Tensor;

use crate::ops::Window;

/// One layer of a network without branches. Its tensors are the module's own, so gradients reach the module.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a network has few layers")]
pub enum Layer {
    /// `(x − mean) / deviation`.
    Normalize {
        /// One value for each channel, or one for all.
        mean: Vec<f32>,
        /// The same, above 0.
        deviation: Vec<f32>,
    },
    /// A convolution.
    Conv {
        /// `[outputs, inputs, rows, cols]`.
        weight: Tensor<4>,
        /// `[outputs]`.
        bias: Option<Tensor<1>>,
        /// Its stride and padding.
        window: Window,
    },
    /// A linear layer. It flattens images first, channel by channel.
    Linear {
        /// `[inputs, outputs]`.
        weight: Tensor<2>,
        /// `[outputs]`.
        bias: Option<Tensor<1>>,
    },
    /// The larger of each value and 0.
    Relu,
    /// The largest value of each square.
    MaxPool {
        /// The squares' side, which is also the stride.
        size: usize,
    },
}

impl From<&Linear> for Layer {
    fn from(linear: &Linear) -> Self {
        Self::Linear { weight: linear.weight.val(), bias: linear.bias.as_ref().map(Param::val) }
    }
}
