//! 3 × 3 convolution by Winograd's F(4 × 4, 3 × 3), with a quarter of the multiplications.
//!
//! Each 4 × 4 tile of the output becomes 36 points, at each of which the convolution is a plain
//! matrix product over channels. Its rounding error is about 1e-5 of the largest output.

mod filters;
mod lines;
mod tiles;
mod weight_gradient;

use std::marker::PhantomData;
use std::ops::Range;

use lines::Input;
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Packed, Product};
use temper_kernels::simd::MAX_WIDTH;
use temper_kernels::{Buffer, threads};
use tiles::{Enter, Leave, Tiling};

use super::{Convolution, Window};
pub(super) use weight_gradient::weight_gradient;

const TILE: usize = 4;
const POINTS: usize = 36;

/// Whether the algorithm applies and pays. The batch has no say, so that it cannot change the result for an image.
pub(super) fn suits(conv: &Convolution) -> bool {
    let whole_vectors = conv.inputs.is_multiple_of(MAX_WIDTH) && conv.outputs.is_multiple_of(MAX_WIDTH);
    conv.taps == [3, 3]
        && conv.window == Window { stride: 1, padding: 1 }
        && !conv.biased
        && whole_vectors
        && conv.image[0].min(conv.image[1]) > 2
}

/// A matrix for each point. They lie an odd number of cache lines apart, because a transform touches all at once.
fn points_layout(rows: usize, cols: usize) -> Layout {
    Layout { dims: [POINTS, rows, cols], strides: [((rows * cols / MAX_WIDTH) | 1) * MAX_WIDTH, cols] }
}

/// One thread's room for the transformed tiles of a run of bands, on both sides of the product.
struct Room {
    tilings: [Tiling; 2],
    points: [Buffer; 2],
}

impl Room {
    fn new(tilings: [Tiling; 2], bands: usize) -> Self {
        Self {
            tilings,
            points: tilings.map(|tiling| Buffer::dirty(POINTS * tiling.layout(bands).strides[0])),
        }
    }
}

/// `bands` in even runs of at most `longest`.
fn runs(bands: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    threads::even_ranges(bands.len(), bands.len().div_ceil(longest))
        .map(move |run| bands.start + run.start..bands.start + run.end)
}

fn tilings(conv: &Convolution) -> [Tiling; 2] {
    [conv.inputs, conv.outputs].map(|channels| Tiling { image: conv.image, channels })
}

/// One direction of a convolution: the convolution itself, or its input's gradient from its output's.
struct Direction<'a> {
    conv: &'a Convolution,
    from: Tiling,
    to: Tiling,
}

impl<'a> Direction<'a> {
    fn new(conv: &'a Convolution, reversed: bool) -> Self {
        let [inputs, outputs] = tilings(conv);
        if reversed {
            Self { conv, from: outputs, to: inputs }
        } else {
            Self { conv, from: inputs, to: outputs }
        }
    }

    fn bands(&self) -> usize {
        self.conv.batch * self.from.bands_per_image()
    }

    fn filters<'f>(&self, transformed: &'f [f32]) -> Matrices<'f> {
        Matrices::new(transformed, points_layout(self.from.channels, self.to.channels))
    }

    /// Fills `output`, which is the `share` of the bands. `multiply` applies the filters to transformed tiles, and
    /// `finish` is given each run of pixels while it is in the cache.
    fn run(
        &self,
        images: &[f32],
        share: Range<usize>,
        output: &mut [f32],
        multiply: impl Fn(MatricesMut<'_>, Matrices<'_>),
        finish: impl Fn(&mut [f32]),
    ) {
        let Self { conv, from, to } = *self;
        // Small filters share the second-level cache with the tiles. Large ones must serve more of them.
        let tiles = if from.channels * to.channels <= 64 * 64 { 24 } else { 60 };
        let longest = (tiles / from.tiles_per_band()).max(1);
        let mut room = Room::new([from, to], longest);
        let place = |band: usize| to.start_of(band) - to.start_of(share.start);
        for bands in runs(share.clone(), longest) {
            let layouts = room.tilings.map(|tiling| tiling.layout(bands.len()));
            let [entered, product] = &mut room.points;
            conv.isa.run(Enter::<Input, 6> {
                tiling: from,
                bands: bands.clone(),
                images,
                points: entered,
                line: PhantomData,
            });
            multiply(MatricesMut::new(product, layouts[1]), Matrices::new(entered, layouts[0]));
            let pixels = &mut output[place(bands.start)..place(bands.end)];
            conv.isa.run(Leave { tiling: to, bands, points: product, pixels });
            finish(pixels);
        }
    }
}

/// The convolution or, if `reversed`, its input's gradient from its output's.
pub(super) fn convolve(conv: &Convolution, images: &[f32], weight: &[f32], reversed: bool) -> Buffer {
    let direction = Direction::new(conv, reversed);
    let transformed = filters::transform(conv, weight, reversed);
    let filters = direction.filters(&transformed);
    let bands = direction.bands();
    let start_of = |band: usize| direction.to.start_of(band);
    let mut output = Buffer::dirty(start_of(bands));
    let shares = threads::even_ranges(bands, conv.threads());
    let parts =
        threads::pieces(&mut output, shares.clone().map(|share| start_of(share.end) - start_of(share.start)));
    threads::for_each(shares.zip(parts), |(share, output)| {
        let first = share.start * POINTS / bands;
        let multiply = |product: MatricesMut<'_>, tiles: Matrices<'_>| {
            Product::new(product, tiles, filters).in_order(first, false).compute(conv.isa);
        };
        direction.run(images, share, output, multiply, |_| ());
    });
    output
}

/// The filters for [`convolve_packed`].
pub(super) fn pack(conv: &Convolution, weight: &[f32], reversed: bool) -> Packed {
    Packed::new(Direction::new(conv, reversed).filters(&filters::transform(conv, weight, reversed)), conv.isa)
}

/// [`convolve`] on this thread. `finish` is given each run of output pixels while it is in the cache.
pub(super) fn convolve_packed(
    conv: &Convolution,
    images: &[f32],
    filters: &Packed,
    reversed: bool,
    finish: impl Fn(&mut [f32]),
) -> Buffer {
    let direction = Direction::new(conv, reversed);
    let mut output = Buffer::dirty(direction.to.start_of(direction.bands()));
    direction.run(
        images,
        0..direction.bands(),
        &mut output,
        |product, tiles| filters.multiply(product, tiles),
        finish,
    );
    output
}
