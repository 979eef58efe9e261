//! Intervals as tensors with gradients.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use temper_kernels::{Operand, matmul};
use temper_nets::Layer;
use temper_nets::ops::{Window, conv, flatten, max_pool};

use crate::error::check_shape;
use crate::{Region, Result};

/// An interval for each value, `[batch, height, width, channels]`.
#[derive(Clone)]
pub(super) struct Boxes {
    pub middle: Tensor<4>,
    pub radius: Tensor<4>,
}

impl Boxes {
    pub fn around(features: Tensor<4>, region: Region) -> Self {
        // A shader cannot spell infinity.
        let low = (features.clone() - region.epsilon).clamp_min(region.low.max(f32::MIN.into()));
        let high = (features + region.epsilon).clamp_max(region.high.min(f32::MAX.into()));
        Self::between(low, high)
    }

    fn between(low: Tensor<4>, high: Tensor<4>) -> Self {
        let radius = (high - low.clone()) * 0.5;
        Self { middle: low + radius.clone(), radius }
    }

    pub fn low(&self) -> Tensor<4> {
        self.middle.clone() - self.radius.clone()
    }

    pub fn high(&self) -> Tensor<4> {
        self.middle.clone() + self.radius.clone()
    }

    /// A linear layer's `weight`, with its rows in the order of these values.
    pub fn in_own_order(&self, weight: Tensor<2>) -> Tensor<2> {
        let [_, height, width, channels] = self.middle.dims();
        let dims @ [_, outputs] = weight.dims();
        weight.reshape([channels, height * width, outputs]).swap_dims(0, 1).reshape(dims)
    }

    pub fn check(&self, layer: &Layer) -> Result<()> {
        let [_, height, width, channels] = self.middle.dims();
        let has =
            |bias: &Option<Tensor<1>>, outputs| bias.as_ref().is_none_or(|bias| bias.dims() == [outputs]);
        let (name, fits) = match layer {
            Layer::Normalize { mean, deviation } => {
                let is_sized = [mean, deviation].iter().all(|values| [1, channels].contains(&values.len()));
                ("normalisation", is_sized && deviation.iter().all(|deviation| *deviation > 0.0))
            }
            Layer::Conv { weight, bias, window } => {
                let [outputs, inputs, rows, cols] = weight.dims();
                let is_inside = rows <= height + 2 * window.padding && cols <= width + 2 * window.padding;
                ("convolution", inputs == channels && has(bias, outputs) && window.stride > 0 && is_inside)
            }
            Layer::Linear { weight, bias } => {
                let [inputs, outputs] = weight.dims();
                ("linear layer", inputs == height * width * channels && has(bias, outputs))
            }
            Layer::MaxPool { size } => ("pooling", (1..=height.min(width)).contains(size)),
            Layer::Relu => ("ReLU", true),
        };
        check_shape(fits, format_args!("a {name} does not fit its input of {channels} × {height} × {width}"))
    }

    pub fn through(&self, layer: &Layer) -> Result<Self> {
        self.check(layer)?;
        let Self { middle, radius } = self.clone();
        Ok(match layer {
            Layer::Normalize { mean, deviation } => {
                let [mean, deviation] = [mean, deviation].map(|values| {
                    Tensor::<1>::from_data(&values[..], (&middle.device(), middle.dtype())).unsqueeze::<4>()
                });
                Self { middle: (middle - mean) / deviation.clone(), radius: radius / deviation }
            }
            Layer::Conv { weight, bias, window } => Self {
                middle: conv(middle, weight.clone(), bias.clone(), *window),
                radius: conv(radius, weight.clone().abs(), None, *window),
            },
            Layer::Linear { weight, bias } => {
                let times = |features: Tensor<4>, weight: Tensor<2>| {
                    let [rows, weight] =
                        [flatten(features), weight].map(|matrix| Operand::Plain(matrix.unsqueeze()));
                    let product = matmul(rows, weight);
                    let [_, batch, outputs] = product.dims();
                    product.reshape([batch, 1, 1, outputs])
                };
                let middle = bias
                    .iter()
                    .fold(times(middle, weight.clone()), |sums, bias| sums + bias.clone().unsqueeze());
                Self { middle, radius: times(radius, weight.clone().abs()) }
            }
            Layer::Relu => Self::between(relu(self.low()), relu(self.high())),
            Layer::MaxPool { size } => {
                let pooled = |values| max_pool(values, *size, Window { stride: *size, padding: 0 });
                Self::between(pooled(self.low()), pooled(self.high()))
            }
        })
    }
}
