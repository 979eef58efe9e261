//! A convolution whose weights do not change, so that they are transformed and packed only once.

use std::sync::{Arc, OnceLock};

use temper_kernels::Buffer;
use temper_kernels::gemm::Packed;
use temper_kernels::math::add_rows;
use temper_kernels::simd::Isa;

use super::{Convolution, Window, unfolded, winograd};

/// The sizes of a convolution of one image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvShape {
    /// The input's height and width.
    pub image: [usize; 2],
    /// The input's channels.
    pub inputs: usize,
    /// The output's channels.
    pub outputs: usize,
    /// A filter's rows and columns.
    pub taps: [usize; 2],
    /// How the filter moves.
    pub window: Window,
}

impl ConvShape {
    /// The output's height and width.
    ///
    /// # Panics
    /// If the window does not fit.
    pub fn output(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.window.positions(self.image[axis], self.taps[axis]))
    }
}

/// [`conv`](super::conv) on plain slices and on the caller's thread, with a gradient for the features alone.
pub struct FrozenConv {
    conv: Convolution,
    weight: Arc<[f32]>,
    forward: Packed,
    /// Packed when a gradient is first asked for.
    backward: OnceLock<Packed>,
}

impl FrozenConv {
    /// `weight` is `[outputs, inputs, rows, cols]`.
    ///
    /// # Panics
    /// If it has another size or is empty, or the window does not fit.
    pub fn new(shape: ConvShape, weight: Arc<[f32]>, isa: Isa) -> Self {
        let ConvShape { image, inputs, outputs, taps, window } = shape;
        assert_eq!(
            weight.len(),
            outputs * inputs * taps[0] * taps[1],
            "the weight does not have the convolution's shape"
        );
        let output = shape.output();
        let conv = Convolution {
            isa,
            batch: 1,
            image,
            output,
            inputs,
            outputs,
            taps,
            window,
            biased: false,
            rectified: false,
        };
        Self { forward: pack(&conv, &weight, false), conv, weight, backward: OnceLock::new() }
    }

    /// `images` is `[batch, height, width, inputs]`, and the result `[batch, height′, width′, outputs]`.
    ///
    /// # Panics
    /// If there is not a `bias` for each output.
    pub fn forward(&self, images: &[f32], bias: &[f32]) -> Buffer {
        assert_eq!(bias.len(), self.conv.outputs, "the bias needs one value per output");
        let conv = Convolution { batch: images.len() / self.conv.input_len(), ..self.conv };
        let add_bias = |pixels: &mut [f32]| {
            conv.isa.vectorize(
                #[inline(always)]
                || {
                    for pixel in pixels.chunks_exact_mut(bias.len()) {
                        add_rows(pixel, bias);
                    }
                },
            );
        };
        if winograd::suits(&conv) {
            winograd::convolve_packed(&conv, images, &self.forward, false, add_bias)
        } else {
            unfolded::forward_packed(&conv, images, &self.forward, add_bias)
        }
    }

    /// The images' gradient, from that of [`forward`](Self::forward)'s result.
    pub fn backward(&self, gradient: &[f32]) -> Buffer {
        let conv = Convolution {
            batch: gradient.len() / (self.conv.output_pixels() * self.conv.outputs),
            ..self.conv
        };
        let filters = self.backward.get_or_init(|| pack(&conv, &self.weight, true));
        if winograd::suits(&conv) {
            winograd::convolve_packed(&conv, gradient, filters, true, |_| ())
        } else {
            unfolded::backward_packed(&conv, gradient, filters)
        }
    }
}

fn pack(conv: &Convolution, weight: &[f32], reversed: bool) -> Packed {
    if winograd::suits(conv) {
        winograd::pack(conv, weight, reversed)
    } else {
        unfolded::pack(conv, weight, reversed)
    }
}
