//! Sums over all rows, for each channel.

use temper_kernels::simd::{Isa, Lanes, Vectorized};
use temper_kernels::{Buffer, threads};

/// Sums are taken over blocks of about this many floats, and the blocks' sums added in order and in
/// `f64`. That keeps them precise, and independent of the threads.
const BLOCK_LEN: usize = 8192;

pub(super) fn block_len(channels: usize) -> usize {
    (BLOCK_LEN / channels).max(8) * channels
}

/// Each channel's mean and biased variance.
pub(crate) fn statistics(isa: Isa, values: &[f32], channels: usize) -> [Vec<f32>; 2] {
    // Each block is measured from its own first row, so a large mean does not swallow the variance.
    let blocks =
        per_block(values.len(), channels, |range, sums| isa.run(Moments { block: &values[range], sums }));
    let (mut mean, mut squares, origin) = (vec![0.0; channels], vec![0.0; channels], &values[..channels]);
    for (sums, block) in blocks.chunks(2 * channels).zip(values.chunks(block_len(channels))) {
        let rows = (block.len() / channels) as f64;
        for channel in 0..channels {
            let (offset, sum) =
                (f64::from(block[channel]) - f64::from(origin[channel]), f64::from(sums[channel]));
            mean[channel] += sum + rows * offset;
            squares[channel] += f64::from(sums[channels + channel]) + offset * (2.0 * sum + rows * offset);
        }
    }
    let rows = (values.len() / channels) as f64;
    let variance = squares
        .iter()
        .zip(&mean)
        .map(|(squares, sum)| (squares / rows - (sum / rows).powi(2)).abs() as f32)
        .collect();
    [
        mean.iter().zip(origin).map(|(sum, origin)| (sum / rows + f64::from(*origin)) as f32).collect(),
        variance,
    ]
}

/// Two numbers per channel for each block, which `fill` is given the range of.
pub(crate) fn per_block(
    len: usize,
    channels: usize,
    fill: impl Fn(std::ops::Range<usize>, &mut [f32]) + Sync,
) -> Buffer {
    let block = block_len(channels);
    let (mut sums, share) =
        (Buffer::dirty(len.div_ceil(block) * 2 * channels), threads::stream_chunk(len).div_ceil(block));
    threads::for_each(sums.chunks_mut(share * 2 * channels).enumerate(), |(part, sums)| {
        (part * share..)
            .zip(sums.chunks_mut(2 * channels))
            .for_each(|(index, sums)| fill(index * block..len.min((index + 1) * block), sums));
    });
    sums
}

struct Moments<'a> {
    block: &'a [f32],
    sums: &'a mut [f32],
}

impl Vectorized for Moments<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let channels = self.sums.len() / 2;
        for lanes in lanes::<S>(channels) {
            let (origin, mut sum, mut squares) =
                (simd.load_some(&self.block[lanes.clone()]), simd.splat(0.0), simd.splat(0.0));
            for row in self.block.chunks_exact(channels) {
                let offset = simd.sub(simd.load_some(&row[lanes.clone()]), origin);
                (sum, squares) = (simd.add(sum, offset), simd.mul_add(offset, offset, squares));
            }
            simd.store_some(&mut self.sums[lanes.clone()], sum);
            simd.store_some(&mut self.sums[channels..][lanes], squares);
        }
    }
}

/// The channels, a vector at a time.
#[inline(always)]
pub(super) fn lanes<S: Lanes>(channels: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..channels.div_ceil(S::WIDTH))
        .map(move |vector| vector * S::WIDTH..channels.min((vector + 1) * S::WIDTH))
}
