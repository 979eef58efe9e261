//! CROWN's backward pass over intervals, as tensors with gradients.

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use temper_kernels::{Operand, matmul};
use temper_nets::Layer;
use temper_nets::ops::{Window, conv};

use super::boxes::Boxes;

/// For each sample and class, a linear function of one layer's values that is at most the margin.
#[derive(Clone)]
pub(super) struct Functions {
    /// `[batch, classes, values]`.
    pub coefficients: Tensor<3>,
    /// `[batch, classes, 1]`.
    pub constants: Tensor<3>,
}

/// `[batch, 1, values]`.
fn rows(values: Tensor<4>) -> Tensor<3> {
    values.flatten::<2>(1, 3).unsqueeze_dim(1)
}

fn dots(coefficients: Tensor<3>, values: Tensor<4>) -> Tensor<3> {
    matmul(Operand::Plain(coefficients), Operand::Transposed(rows(values)))
}

/// Each row of `coefficients`, in runs of the `matrix`'s width, times its transpose.
fn times_transposed(coefficients: Tensor<3>, matrix: Tensor<2>) -> Tensor<3> {
    let [batch, classes, len] = coefficients.dims();
    let [outputs, width] = matrix.dims();
    let runs = Operand::Plain(coefficients.reshape([1, batch * classes * len / width, width]));
    matmul(runs, Operand::Transposed(matrix.unsqueeze())).reshape([batch, classes, len / width * outputs])
}

impl Functions {
    /// `[batch, classes]`.
    pub fn least_in(self, boxes: &Boxes) -> Tensor<2> {
        let spread = dots(self.coefficients.clone().abs(), boxes.radius.clone());
        (self.constants + dots(self.coefficients, boxes.middle.clone()) - spread).squeeze_dim(2)
    }

    /// The functions of `layer`'s input, given the `boxes` of that and of its output. There are none before pooling
    /// or a normalisation, so the intervals after it are used.
    pub fn before(&self, layer: &Layer, boxes: &[Boxes]) -> Option<Self> {
        let Self { coefficients, constants } = self.clone();
        let with_bias = |bias: &Option<Tensor<1>>| {
            bias.iter().fold(constants.clone(), |constants, bias| {
                constants + times_transposed(coefficients.clone(), bias.clone().unsqueeze()).sum_dim(2)
            })
        };
        match layer {
            Layer::Linear { weight, bias } => Some(Self {
                constants: with_bias(bias),
                coefficients: times_transposed(coefficients, boxes[0].in_own_order(weight.clone())),
            }),
            Layer::Conv { weight, bias, window } => {
                let constants = with_bias(bias);
                let [batch, height, width, channels] = boxes[1].middle.dims();
                let [_, rows, cols, inputs] = boxes[0].middle.dims();
                let classes = coefficients.dims()[1];
                let features = coefficients.reshape([batch * classes, height, width, channels]);
                let spread = conv_transposed(features, weight.clone(), *window, [rows, cols]);
                Some(Self { coefficients: spread.reshape([batch, classes, rows * cols * inputs]), constants })
            }
            Layer::Relu => {
                let above_zero = relu(boxes[0].high());
                let below_zero = relu(-boxes[0].low());
                let lower_slope =
                    above_zero.clone().greater(below_zero.clone()).float().cast(above_zero.dtype());
                let upper_slope = above_zero.clone() / (above_zero + below_zero.clone() + 1e-12);
                let negative_part = relu(-coefficients.clone());
                Some(Self {
                    constants: constants - dots(negative_part.clone(), upper_slope.clone() * below_zero),
                    coefficients: coefficients * rows(lower_slope.clone())
                        + negative_part * rows(lower_slope - upper_slope),
                })
            }
            Layer::MaxPool { .. } | Layer::Normalize { .. } => None,
        }
    }
}

/// The transpose of a convolution of images of this `size`. It is a plain convolution, with outputs of its own for
/// each place within a stride, because that has a fast kernel.
fn conv_transposed(features: Tensor<4>, weight: Tensor<4>, window: Window, size: [usize; 2]) -> Tensor<4> {
    let Window { stride, padding } = window;
    let [outputs, inputs, rows, cols] = weight.dims();
    let taps = rows.max(cols).div_ceil(stride);
    let filters = lengthened(lengthened(weight, 2, taps * stride), 3, taps * stride)
        .reshape([outputs, inputs, taps, stride, taps, stride])
        .flip([2, 4])
        .permute([3, 5, 1, 0, 2, 4])
        .reshape([stride * stride * inputs, outputs, taps, taps]);
    let phases = conv(features, filters, None, Window { stride: 1, padding: taps - 1 });
    let [batch, height, width, _] = phases.dims();
    let padded = phases.reshape([batch * height, width, stride, stride * inputs]).swap_dims(1, 2).reshape([
        batch,
        height * stride,
        width * stride,
        inputs,
    ]);
    (1..).zip(size).fold(padded, |images, (axis, len)| {
        lengthened(images, axis, padding + len).narrow(axis, padding, len)
    })
}

/// With zeros at the end of `axis`, up to `len`.
fn lengthened(tensor: Tensor<4>, axis: usize, len: usize) -> Tensor<4> {
    let mut dims = tensor.dims();
    if dims[axis] >= len {
        return tensor;
    }
    dims[axis] = len - dims[axis];
    let zeros = Tensor::zeros(dims, (&tensor.device(), tensor.dtype()));
    Tensor::cat(vec![tensor, zeros], axis)
}
