//! Convolution: the choice of algorithm, and what the algorithms share.

mod frozen;
mod unfolded;
mod windows;
mod winograd;

use std::ops::Range;

use burn::tensor::activation::relu;
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Tensor, TensorData};
pub use frozen::{ConvShape, FrozenConv};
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
    convolve(features, weight, bias, window, false)
}

/// [`conv`] and then ReLU, as one operation.
pub fn conv_relu(
    features: Tensor<4>,
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
    window: Window,
) -> Tensor<4> {
    convolve(features, weight, bias, window, true)
}

fn convolve(
    features: Tensor<4>,
    weight: Tensor<4>,
    bias: Option<Tensor<1>>,
    window: Window,
    rectified: bool,
) -> Tensor<4> {
    let ([batch, height, width, channels], [outputs, inputs, rows, cols]) = (features.dims(), weight.dims());
    assert_eq!(channels, inputs, "the features and the weight differ in their number of channels");
    assert!(bias.as_ref().is_none_or(|bias| bias.dims() == [outputs]), "the bias needs one value per output");
    let output = [window.positions(height, rows), window.positions(width, cols)];
    let (weight, bias) = (weight.cast(features.dtype()), bias.map(|bias| bias.cast(features.dtype())));
    if !on_host(&features) {
        let options = ConvOptions::new([window.stride; 2], [window.padding; 2], [1; 2], 1);
        let sums = channels_last(conv2d(channels_first(features), weight, bias, options));
        return if rectified { relu(sums) } else { sums };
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
        rectified,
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
    rectified: bool,
}

impl Convolution {
    fn input_len(&self) -> usize {
        self.image[0] * self.image[1] * self.inputs
    }

    fn output_pixels(&self) -> usize {
        self.output[0] * self.output[1]
    }

    /// `gradient` where ReLU gave a positive `output`, and zero elsewhere.
    fn gated(&self, gradient: &[f32], output: &[f32]) -> Buffer {
        let (mut gated, share) = (Buffer::dirty(gradient.len()), threads::stream_chunk(gradient.len()));
        threads::for_each(
            gated.chunks_mut(share).zip(gradient.chunks(share).zip(output.chunks(share))),
            |(gated, (gradient, output))| {
                self.isa.vectorize(
                    #[inline(always)]
                    || {
                        for (gated, (slope, output)) in gated.iter_mut().zip(gradient.iter().zip(output)) {
                            *gated = if *output > 0.0 { *slope } else { 0.0 };
                        }
                    },
                );
            },
        );
        gated
    }

    fn threads(&self) -> usize {
        threads::worth(
            self.batch * self.output_pixels() * self.taps[0] * self.taps[1] * self.inputs * self.outputs,
        )
    }
}

impl Kernel for Convolution {
    /// The inputs, and after ReLU the output, which shares its memory with the tensor.
    type Saved = (Vec<HostTensor>, Option<TensorData>);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let mut output = if winograd::suits(self) {
            winograd::convolve(self, &inputs[0], &inputs[1], false)
        } else {
            unfolded::forward(self, &inputs[0], &inputs[1], inputs.get(2).map(|bias| &**bias))
        };
        if self.rectified {
            let share = threads::stream_chunk(output.len());
            threads::for_each(output.chunks_mut(share), |values| {
                // NaN passes, so that divergence shows.
                self.isa.vectorize(
                    #[inline(always)]
                    || values.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value }),
                );
            });
        }
        let output = output.into_data([self.batch, self.output[0], self.output[1], self.outputs]);
        let kept = self.rectified.then(|| output.clone());
        (output, (inputs, kept))
    }

    fn backward(
        &self,
        (saved, output): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let gated = output
            .as_ref()
            .map(|output| self.gated(&gradient, output.as_slice().expect("the output is f32")));
        let gradient = gated.as_deref().unwrap_or(&gradient);
        let gradients = if winograd::suits(self) {
            let of_weight = wanted[1].then(|| winograd::weight_gradient(self, &saved[0], gradient));
            [wanted[0].then(|| winograd::convolve(self, gradient, &saved[1], true)), of_weight, None]
        } else {
            unfolded::backward(self, &saved[0], &saved[1], gradient, [wanted[0], wanted[1..].contains(&true)])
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
    // Each group's sum must be added to the others, so beyond eight they are made only of many rows.
    let groups = (rows / 256).clamp(2, 8).max(rows / 2048).min(64);
    threads::even_ranges(count, 1 << groups.ilog2()).collect()
}
