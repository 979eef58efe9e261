//! Any convolution as a matrix product. A few output pixels at a time have their windows unfolded
//! into the rows of a matrix that stays in the cache. A last column of ones brings in the bias.

use std::ops::Range;

use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Packed, Product};
use temper_kernels::simd::MAX_WIDTH;
use temper_kernels::{Buffer, threads};

use super::windows::Unfold;
use super::{Convolution, gradient_groups};

const PIXELS_AT_A_TIME: usize = 144;

impl Convolution {
    pub(super) fn window_len(&self) -> usize {
        self.taps[0] * self.taps[1] * self.inputs
    }

    /// Floats per unfolded row or filter, and per such row with its padding to an odd number of cache lines.
    pub(super) fn row_len(&self) -> (usize, usize) {
        let len = self.window_len() + usize::from(self.biased);
        (len, if len <= 2 * MAX_WIDTH { 2 * MAX_WIDTH } else { (len.div_ceil(MAX_WIDTH) | 1) * MAX_WIDTH })
    }

    fn rows_layout(&self, rows: usize) -> Layout {
        Layout { dims: [1, rows, self.row_len().0], strides: [0, self.row_len().1] }
    }

    fn pixels_layout(&self, pixels: usize) -> Layout {
        Layout::contiguous([1, pixels, self.outputs])
    }

    /// The output pixels of `images` images, in runs that are unfolded together.
    fn runs(&self, images: usize) -> impl Iterator<Item = Range<usize>> {
        let pixels = images * self.output_pixels();
        threads::even_ranges(pixels, pixels.div_ceil(PIXELS_AT_A_TIME))
    }

    /// Room for the unfolded rows of a run, for each task.
    fn rooms(&self) -> impl Iterator<Item = Buffer> {
        std::iter::repeat_with(|| Buffer::dirty(PIXELS_AT_A_TIME * self.row_len().1))
    }

    /// The part of the output's `gradient` that belongs to a run of `pixels` within `images`.
    fn slopes<'a>(&self, gradient: &'a [f32], images: &Range<usize>, pixels: &Range<usize>) -> Matrices<'a> {
        let first = images.start * self.output_pixels() + pixels.start;
        Matrices::new(&gradient[first * self.outputs..], self.pixels_layout(pixels.len()))
    }

    /// Each filter as a row of `[tap][input]`, then its bias.
    fn filters(&self, weight: &[f32], bias: Option<&[f32]>) -> Buffer {
        let (taps, stride) = (self.taps[0] * self.taps[1], self.row_len().1);
        let mut filters = Buffer::dirty(self.outputs * stride);
        let share = threads::stream_chunk(filters.len()).div_ceil(stride);
        threads::for_each(filters.chunks_mut(share * stride).enumerate(), |(part, rows)| {
            for (output, row) in (part * share..).zip(rows.chunks_mut(stride)) {
                let filter = &weight[output * self.window_len()..][..self.window_len()];
                for (tap, inputs) in row.chunks_mut(self.inputs).take(taps).enumerate() {
                    inputs
                        .iter_mut()
                        .zip(filter[tap..].iter().step_by(taps))
                        .for_each(|(to, from)| *to = *from);
                }
                if let Some(bias) = bias {
                    row[self.window_len()] = bias[output];
                }
            }
        });
        filters
    }
}

pub(super) fn forward(conv: &Convolution, features: &[f32], weight: &[f32], bias: Option<&[f32]>) -> Buffer {
    let (filters, per_image) = (conv.filters(weight, bias), conv.output_pixels() * conv.outputs);
    let filters = Matrices::new(&filters, conv.rows_layout(conv.outputs)).t();
    let (mut output, groups) =
        (Buffer::dirty(conv.batch * per_image), threads::even_ranges(conv.batch, conv.threads()));
    let parts = threads::pieces(&mut output, groups.clone().map(|images| images.len() * per_image));
    threads::for_each(groups.zip(parts).zip(conv.rooms()), |((images, output), mut rows)| {
        for pixels in conv.runs(images.len()) {
            let target = MatricesMut::new(
                &mut output[pixels.start * conv.outputs..],
                conv.pixels_layout(pixels.len()),
            );
            let layout = conv.rows_layout(pixels.len());
            conv.isa.run(Unfold::<false> {
                conv,
                pixels,
                from: &features[images.start * conv.input_len()..],
                to: &mut rows,
            });
            Product::new(target, Matrices::new(&rows, layout), filters).compute(conv.isa);
        }
    });
    output
}

/// The gradients of the features if `wanted[0]`, and of the weight and the bias if `wanted[1]`.
pub(super) fn backward(
    conv: &Convolution,
    features: &[f32],
    weight: &[f32],
    gradient: &[f32],
    wanted: [bool; 2],
) -> [Option<Buffer>; 3] {
    let (window_len, stride) = (conv.window_len(), conv.row_len().1);
    let of_features = wanted[0].then(|| features_gradient(conv, weight, gradient));
    let partial_sums = if wanted[1] { partial_sums(conv, features, gradient) } else { Vec::new() };
    let of_bias = (wanted[1] && conv.biased).then(|| {
        let mut of_bias = Buffer::dirty(conv.outputs);
        (0..conv.outputs).for_each(|output| {
            of_bias[output] = partial_sums.iter().map(|sum| sum[output * stride + window_len]).sum()
        });
        of_bias
    });
    [of_features, wanted[1].then(|| weight_gradient(conv, &partial_sums)), of_bias]
}

fn features_gradient(conv: &Convolution, weight: &[f32], gradient: &[f32]) -> Buffer {
    let without_bias = |rows: usize| Layout { dims: [1, rows, conv.window_len()], ..conv.rows_layout(rows) };
    let filters = conv.filters(weight, None);
    let filters = Matrices::new(&filters, without_bias(conv.outputs));
    let mut of_features = Buffer::dirty(conv.batch * conv.input_len());
    let groups = threads::even_ranges(conv.batch, conv.threads());
    let parts =
        threads::pieces(&mut of_features, groups.clone().map(|images| images.len() * conv.input_len()));
    threads::for_each(groups.zip(parts).zip(conv.rooms()), |((images, of_features), mut rows)| {
        of_features.fill(0.0);
        for pixels in conv.runs(images.len()) {
            let target = MatricesMut::new(&mut rows, without_bias(pixels.len()));
            Product::new(target, conv.slopes(gradient, &images, &pixels), filters).compute(conv.isa);
            conv.isa.run(Unfold::<true> { conv, pixels, from: &rows, to: of_features });
        }
    });
    of_features
}

/// The gradient of [`Convolution::filters`] for each group of images. Where there are more threads than groups, they
/// share out a group's filters, which changes no sum.
fn partial_sums(conv: &Convolution, features: &[f32], gradient: &[f32]) -> Vec<Buffer> {
    let stride = conv.row_len().1;
    let groups = gradient_groups(conv.batch, conv.batch * conv.output_pixels());
    let share = conv.outputs.div_ceil(conv.threads().div_ceil(groups.len()));
    let mut sums = Vec::from_iter(groups.iter().map(|_| Buffer::dirty(conv.outputs * stride)));
    let tasks = groups.iter().zip(&mut sums).flat_map(|(images, sum)| {
        sum.chunks_mut(share * stride).enumerate().map(move |(part, sum)| (images, part * share, sum))
    });
    threads::for_each(tasks, |(images, first, sum)| {
        let filters = first..first + sum.len() / stride;
        let from = &features[images.start * conv.input_len()..];
        let mut rows = Buffer::dirty(PIXELS_AT_A_TIME * stride);
        for pixels in conv.runs(images.len()) {
            conv.isa.run(Unfold::<false> { conv, pixels: pixels.clone(), from, to: &mut rows });
            let product = Product::new(
                MatricesMut::new(sum, conv.rows_layout(filters.len())),
                conv.slopes(gradient, images, &pixels).t().part([0..1, filters.clone(), 0..pixels.len()]),
                Matrices::new(&rows, conv.rows_layout(pixels.len())),
            );
            product.accumulating(pixels.start > 0).compute(conv.isa);
        }
    });
    sums
}

/// The filters for [`forward_packed`] or, if `reversed`, for [`backward_packed`]. There is no bias.
pub(super) fn pack(conv: &Convolution, weight: &[f32], reversed: bool) -> Packed {
    let filters = conv.filters(weight, None);
    Packed::new(Matrices::new(&filters, conv.rows_layout(conv.outputs)).t_if(!reversed), conv.isa)
}

/// [`forward`] on this thread. `finish` is given each run of output pixels while it is in the cache.
pub(super) fn forward_packed(
    conv: &Convolution,
    features: &[f32],
    filters: &Packed,
    finish: impl Fn(&mut [f32]),
) -> Buffer {
    let mut output = Buffer::dirty(conv.batch * conv.output_pixels() * conv.outputs);
    let mut rows = Buffer::dirty(PIXELS_AT_A_TIME * conv.row_len().1);
    for pixels in conv.runs(conv.batch) {
        let sums = &mut output[pixels.start * conv.outputs..pixels.end * conv.outputs];
        let layout = conv.rows_layout(pixels.len());
        conv.isa.run(Unfold::<false> { conv, pixels, from: features, to: &mut rows });
        filters.multiply(MatricesMut::one(sums, conv.outputs), Matrices::new(&rows, layout));
        finish(sums);
    }
    output
}

/// The features' gradient, on this thread.
pub(super) fn backward_packed(conv: &Convolution, gradient: &[f32], filters: &Packed) -> Buffer {
    let mut of_features = Buffer::zeroed(conv.batch * conv.input_len());
    let mut rows = Buffer::dirty(PIXELS_AT_A_TIME * conv.row_len().1);
    for pixels in conv.runs(conv.batch) {
        let slopes =
            Matrices::one(&gradient[pixels.start * conv.outputs..pixels.end * conv.outputs], conv.outputs);
        filters.multiply(MatricesMut::new(&mut rows, conv.rows_layout(pixels.len())), slopes);
        conv.isa.run(Unfold::<true> { conv, pixels, from: &rows, to: &mut of_features });
    }
    of_features
}

/// Adds up the groups' sums, in the weight's own layout.
fn weight_gradient(conv: &Convolution, partial_sums: &[Buffer]) -> Buffer {
    let (len, stride, taps) = (conv.window_len(), conv.row_len().1, conv.taps[0] * conv.taps[1]);
    let mut gradient = Buffer::dirty(conv.outputs * len);
    let share = threads::stream_chunk(gradient.len()).div_ceil(len);
    threads::for_each(gradient.chunks_mut(share * len).enumerate(), |(part, filters)| {
        let mut total = vec![0.0; len];
        for (output, filter) in (part * share..).zip(filters.chunks_mut(len)) {
            total.fill(0.0);
            partial_sums.iter().for_each(|sum| {
                total.iter_mut().zip(&sum[output * stride..]).for_each(|(total, term)| *total += term)
            });
            for (tap, inputs) in total.chunks(conv.inputs).enumerate() {
                filter[tap..].iter_mut().step_by(taps).zip(inputs).for_each(|(to, from)| *to = *from);
            }
        }
    });
    gradient
}
