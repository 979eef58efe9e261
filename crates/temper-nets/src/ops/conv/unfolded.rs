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
    let rooms = std::iter::repeat_with(|| Buffer::dirty(PIXELS_AT_A_TIME * conv.row_len().1));
    threads::for_each(groups.zip(parts).zip(rooms), |((images, output), mut rows)| {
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
    let filters = wanted[0].then(|| conv.filters(weight, None));
    let mut of_features = wanted[0].then(|| Buffer::dirty(features.len()));
    let groups = gradient_groups(conv.batch, conv.batch * conv.output_pixels());
    let partial_sums = {
        let lens = || groups.iter().map(|images| images.len() * conv.input_len());
        let mut parts = of_features.iter_mut().flat_map(|all| threads::pieces(all, lens()));
        threads::map(groups.iter().map(|images| (images, parts.next())), |(images, mut of_features)| {
            let (mut rows, mut sum) = (
                Buffer::dirty(PIXELS_AT_A_TIME * stride),
                wanted[1].then(|| Buffer::dirty(conv.outputs * stride)),
            );
            of_features.iter_mut().for_each(|part| part.fill(0.0));
            for pixels in conv.runs(images.len()) {
                let (layout, first) =
                    (conv.rows_layout(pixels.len()), images.start * conv.output_pixels() + pixels.start);
                let gradient =
                    Matrices::new(&gradient[first * conv.outputs..], conv.pixels_layout(pixels.len()));
                if let Some(sum) = &mut sum {
                    conv.isa.run(Unfold::<false> {
                        conv,
                        pixels: pixels.clone(),
                        from: &features[images.start * conv.input_len()..],
                        to: &mut rows,
                    });
                    let product = Product::new(
                        MatricesMut::new(sum, conv.rows_layout(conv.outputs)),
                        gradient.t(),
                        Matrices::new(&rows, layout),
                    );
                    product.accumulating(pixels.start > 0).compute(conv.isa);
                }
                if let Some((filters, of_features)) = filters.as_ref().zip(of_features.as_mut()) {
                    let without_bias =
                        |layout: Layout| Layout { dims: [1, layout.dims[1], window_len], ..layout };
                    let filters = Matrices::new(filters, without_bias(conv.rows_layout(conv.outputs)));
                    Product::new(MatricesMut::new(&mut rows, without_bias(layout)), gradient, filters)
                        .compute(conv.isa);
                    conv.isa.run(Unfold::<true> { conv, pixels, from: &rows, to: of_features });
                }
            }
            sum
        })
    };
    let partial_sums: Vec<Buffer> = partial_sums.into_iter().flatten().collect();
    let of_bias = (wanted[1] && conv.biased).then(|| {
        let mut of_bias = Buffer::dirty(conv.outputs);
        (0..conv.outputs).for_each(|output| {
            of_bias[output] = partial_sums.iter().map(|sum| sum[output * stride + window_len]).sum()
        });
        of_bias
    });
    [of_features, wanted[1].then(|| weight_gradient(conv, &partial_sums)), of_bias]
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
