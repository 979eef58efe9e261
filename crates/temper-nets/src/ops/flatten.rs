//! From channels-last features to the rows that a linear layer takes.

use burn::tensor::{Tensor, TensorData};
use temper_kernels::simd::{Isa, transpose_with};
use temper_kernels::{Buffer, HostTensor, Kernel, apply, on_host, threads};

use super::channels_first;

/// Each image's features in PyTorch's order, channel by channel.
///
/// # Shapes
/// `features`: `[batch, height, width, channels]`. Output: `[batch, channels · height · width]`.
pub fn flatten(features: Tensor<4>) -> Tensor<2> {
    if on_host(&features) {
        return apply(Flatten(Isa::current(), features.dims()), [features]);
    }
    channels_first(features).flatten(1, 3)
}

struct Flatten(Isa, [usize; 4]);

impl Flatten {
    /// Transposes each image, which is a matrix of this `size`.
    fn transposed(&self, values: &[f32], size: [usize; 2]) -> Buffer {
        let [rows, cols] = size;
        let mut output = Buffer::dirty(values.len());
        let share = threads::row_chunk(values.len(), rows * cols);
        threads::for_each(values.chunks(share).zip(output.chunks_mut(share)), |(from, to)| {
            for (from, to) in from.chunks_exact(rows * cols).zip(to.chunks_exact_mut(rows * cols)) {
                transpose_with(self.0, size, (from, cols), (to, rows));
            }
        });
        output
    }
}

impl Kernel for Flatten {
    type Saved = ();

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, ()) {
        let [batch, height, width, channels] = self.1;
        (
            self.transposed(&inputs[0], [height * width, channels])
                .into_data([batch, channels * height * width]),
            (),
        )
    }

    fn backward(&self, (): &(), gradient: HostTensor, _: &[bool]) -> Vec<Option<TensorData>> {
        let [_, height, width, channels] = self.1;
        vec![Some(self.transposed(&gradient, [channels, height * width]).into_data(self.1))]
    }
}
