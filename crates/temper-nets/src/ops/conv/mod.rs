//! Convolution: the choice of algorithm, and what the algorithms share.

mod unfolded;
mod windows;
mod winograd;

use std::ops::Range;

use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host, threads};

use super::{Window, channels_first, channels_last};

/// The cross-correlation that PyTorch calls `conv2d`, computed in the features' precision.
///
/// # Shapes
/// `features`: `[batch, height, width, inputs]`, `weight`: `[outputs, inputs, rows, cols]`,
/// `bias`: `[outputs]`. Output: `[batch, height′, width′, outputs]`.
///
/// # Panics
/// If the shapes do not agree, or the window does not fit.
pub fn conv(features: Tensor<4>, weight: Tensor<4>, bias: Option<Tensor<1>>, window: Window) -> Tensor<4> {
    let ([batch, height, width, channels], [outputs, inputs, rows, cols]) = (features.dims(), weight.dims());
    assert_eq!(channels, inputs, "the features and the weight differ in their number of channels");
    assert!(bias.as_ref().is_none_or(|bias| bias.dims() == [outputs]), "the bias needs one value per output");
    let output = [window.positions(height, rows), window.positions(width, cols)];
    let (weight, bias) = (weight.cast(features.dtype()), bias.map(|bias| bias.cast(features.dtype())));
    if !on_host(&features) {
        let options = ConvOptions::new([window.stride; 2], [window.padding; 2], [1; 2], 1);
        return channels_last(conv2d(channels_first(features), weight, bias, options));
    }
    let kernel = Convolution {
        isa: Isa::current(),
        batch,
        image: [height, width],
        output,
        inputs,
        outputs,
        taps: [rows, cols],
        window,
        biased: bias.is_some(),
    };
    apply(kernel, [features, weight].map(Input::from).into_iter().chain(bias.map(Input::from)))
}

#[derive(Clone, Copy)]
struct Convolution {
    isa: Isa,
    batch: usize,
    /// Height and width, before and after.
    image: [usize; 2],
    output: [usize; 2],
    /// Channels, before and after.
    inputs: usize,
    outputs: usize,
    taps: [usize; 2],
    window: Window,
    biased: bool,
}

impl Convolution {
    fn input_len(&self) -> usize {
        self.image[0] * self.image[1] * self.inputs
    }

    fn output_pixels(&self) -> usize {
        self.output[0] * self.output[1]
    }

    fn threads(&self) -> usize {
        threads::worth(
            self.batch * self.output_pixels() * self.taps[0] * self.taps[1] * self.inputs * self.outputs,
        )
    }
}

impl Kernel for Convolution {
    type Saved = Vec<HostTensor>;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let output = if winograd::suits(self) {
            winograd::convolve(self, &inputs[0], &inputs[1], false)
        } else {
            unfolded::forward(self, &inputs[0], &inputs[1], inputs.get(2).map(|bias| &**bias))
        };
        (output.into_data([self.batch, self.output[0], self.output[1], self.outputs]), inputs)
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let gradients = if winograd::suits(self) {
            let of_weight = wanted[1].then(|| winograd::weight_gradient(self, &saved[0], &gradient));
            [wanted[0].then(|| winograd::convolve(self, &gradient, &saved[1], true)), of_weight, None]
        } else {
            unfolded::backward(
                self,
                &saved[0],
                &saved[1],
                &gradient,
                [wanted[0], wanted[1..].contains(&true)],
            )
        };
        let shaped = |((values, input), wanted): ((Option<Buffer>, &HostTensor), &bool)| {
            Some(values.filter(|_| *wanted)?.into_data(input.shape().clone()))
        };
        gradients.into_iter().zip(saved).zip(wanted).map(shaped).collect()
    }
}

/// Cuts `count` items, which make `rows` rows of a product, into groups that each sum a weight
/// gradient of their own. The groups do not depend on the threads, so neither does the rounding.
fn gradient_groups(count: usize, rows: usize) -> Vec<Range<usize>> {
    const MIN_ROWS: usize = 256;
    const MAX_GROUPS: usize = 8;
    threads::even_ranges(count, 1 << (rows / MIN_ROWS).clamp(2, MAX_GROUPS).ilog2()).collect()
}
