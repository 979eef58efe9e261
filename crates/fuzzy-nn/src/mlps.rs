//! Several three-layer MLPs of one shape, run on the same rows.

use burn::module::{Module, Param};
use burn::tensor::{Device, Distribution, Tensor, TensorData};
use rand_chacha::ChaCha8Rng;

use crate::ops;

#[derive(Module, Debug)]
pub(crate) struct Mlps {
    /// Each `[count, inputs, outputs]`.
    weights: [Param<Tensor<3>>; 3],
    /// Each `[count, 1, outputs]`.
    biases: [Param<Tensor<3>>; 3],
}

impl Mlps {
    /// With PyTorch's default initialisation.
    pub fn new(count: usize, widths: [usize; 4], generator: &mut ChaCha8Rng, device: &Device) -> Self {
        let mut draw = |layer: usize, rows: usize| {
            let limit = (widths[layer] as f64).sqrt().recip();
            let values = TensorData::random::<f32, _, _>(
                [count, rows, widths[layer + 1]],
                Distribution::Uniform(-limit, limit),
                generator,
            );
            Param::from_tensor(Tensor::from_data(values, device))
        };
        Self {
            weights: [0, 1, 2].map(|layer| draw(layer, widths[layer])),
            biases: [0, 1, 2].map(|layer| draw(layer, 1)),
        }
    }

    /// `[rows, inputs]` to `[count, rows, outputs]`.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<3> {
        ops::mlps(inputs, [0, 1, 2].map(|layer| [self.weights[layer].val(), self.biases[layer].val()]))
    }
}
