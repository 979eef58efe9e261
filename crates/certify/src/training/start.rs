//! The starting weights and the early penalties, after Shi et al. (2021).

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use temper_nets::Layer;

use super::boxes::Boxes;

/// Where the penalties on ratios begin.
const TOLERANCE: f64 = 0.5;
const TINY: f64 = 1e-12;

/// Scales a fresh module's linear and convolution weights, so that intervals keep their width from layer to layer.
/// Its vectors, which are taken to be biases, become 0.
pub fn initialize<M: Module>(module: M) -> M {
    module.map(&mut Narrowing)
}

struct Narrowing;

impl ModuleMapper for Narrowing {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|old| {
            let factor = |fan_in: usize| {
                2.0 / fan_in as f64 / (f64::from(old.clone().abs().mean().into_scalar::<f32>()) + TINY)
            };
            let factor = match old.dims()[..] {
                [_] => 0.0,
                [inputs, _] => factor(inputs),
                [_, inputs, rows, cols] => factor(inputs * rows * cols),
                _ => return old,
            };
            let is_trained = old.is_require_grad();
            (old * factor).detach().set_require_grad(is_trained)
        })
    }
}

/// `[1]`: the penalties for the time in which ε is at this `share` of its size. `boxes` are the inputs of the `layers`.
/// There are none without ReLU, or for a single sample.
///
/// The first is Shi et al.'s, on intervals that are wider than the input's. They also balance each layer's active and
/// inactive units, but rely on batch norm to keep single channels alive. Without it most of those die, so here each
/// channel is kept near the middle of ReLU, and surely active somewhere in the batch.
pub(super) fn penalty(layers: &[Layer], boxes: &[Boxes], share: f64) -> Option<Tensor<1>> {
    let first = layers.iter().take_while(|layer| matches!(layer, Layer::Normalize { .. })).count();
    let input_width = boxes[first].radius.clone().mean();
    let of_layer = |boxes: &Boxes| {
        let too_wide = relu(TOLERANCE - input_width.clone() / (boxes.radius.clone().mean() + TINY));
        let middles = boxes.middle.clone().flatten::<2>(0, 2);
        let mean = middles.clone().mean_dim(0);
        let deviation = ((middles - mean.clone()).square().mean_dim(0) + 1e-8).sqrt();
        let off_centre = relu(mean.abs() / deviation.clone() - TOLERANCE).mean();
        let dying = relu(TOLERANCE - boxes.low().flatten::<2>(0, 2).max_dim(0) / deviation).mean();
        (too_wide / 3.0 + off_centre) * (1.0 - share) + dying
    };
    let rectified = layers.iter().zip(boxes).filter(|(layer, _)| matches!(layer, Layer::Relu));
    let measurable = rectified.filter(|(_, boxes)| boxes.middle.dims()[0] > 1);
    measurable.map(|(_, boxes)| of_layer(boxes)).reduce(|sum, penalty| sum + penalty)
}
