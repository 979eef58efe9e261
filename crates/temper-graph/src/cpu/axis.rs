//! Operations that move, sum or compare values along one axis.

use temper_kernels::Buffer;
use temper_kernels::math::sum;
use temper_kernels::simd::{Isa, MAX_WIDTH, transpose_with};

use super::Values;
use crate::program::Taps;

pub(super) fn along(isa: Isa, input: &[f32], taps: &Taps, inner: usize) -> Buffer {
    let mut output = Buffer::dirty(input.len() / taps.sources * taps.places());
    let blocks = output.chunks_exact_mut(taps.places() * inner).zip(input.chunks_exact(taps.sources * inner));
    if let Some(run) = taps.run() {
        blocks.for_each(|(output, input)| output.copy_from_slice(&input[run.start * inner..run.end * inner]));
        return output;
    }
    let common_weight = taps.common_weight();
    let repeats = taps.sources == 1
        && (0..taps.places()).all(|place| taps.of(place) == taps.of(0) && taps.of(0).len() == 1);
    isa.vectorize(
        #[inline(always)]
        || {
            for (output, input) in blocks {
                match (inner, common_weight) {
                    (1, Some(weight)) => output[0] = weight * sum(input),
                    (1, None) if repeats => output.fill(taps.of(0)[0].1 * input[0]),
                    _ => weighted_sums(output, input, taps, inner),
                }
            }
        },
    );
    output
}

#[inline(always)]
fn weighted_sums(output: &mut [f32], input: &[f32], taps: &Taps, inner: usize) {
    for (place, sums) in output.chunks_exact_mut(inner).enumerate() {
        let Some(((source, weight), others)) = taps.of(place).split_first() else {
            sums.fill(0.0);
            continue;
        };
        for (sum, value) in sums.iter_mut().zip(&input[source * inner..]) {
            *sum = weight * value;
        }
        for (source, weight) in others {
            for (sum, value) in sums.iter_mut().zip(&input[source * inner..]) {
                *sum += weight * value;
            }
        }
    }
}

/// The largest values, and the source of each. Every place has a tap.
pub(super) fn max_along(isa: Isa, input: &[f32], taps: &Taps, inner: usize) -> (Buffer, Vec<u32>) {
    let mut output = Buffer::dirty(input.len() / taps.sources * taps.places());
    let mut winners = vec![0; output.len()];
    let mut runs = output.chunks_exact_mut(inner).zip(winners.chunks_exact_mut(inner));
    isa.vectorize(
        #[inline(always)]
        || {
            for input in input.chunks_exact(taps.sources * inner) {
                for (place, (largest, winners)) in (0..taps.places()).zip(&mut runs) {
                    let (first, _) = taps.of(place)[0];
                    largest.copy_from_slice(&input[first * inner..][..inner]);
                    winners.fill(first as u32);
                    for (source, _) in &taps.of(place)[1..] {
                        let rivals = largest.iter_mut().zip(winners.iter_mut()).zip(&input[source * inner..]);
                        for ((largest, winner), value) in rivals {
                            let wins = *value > *largest;
                            *largest = if wins { *value } else { *largest };
                            *winner = if wins { *source as u32 } else { *winner };
                        }
                    }
                }
            }
        },
    );
    (output, winners)
}

pub(super) fn max_back(isa: Isa, gradient: &[f32], winners: &[u32], taps: &Taps, inner: usize) -> Buffer {
    let mut of_input = Buffer::zeroed(gradient.len() / taps.places() * taps.sources);
    let mut runs = gradient.chunks_exact(inner).zip(winners.chunks_exact(inner));
    isa.vectorize(
        #[inline(always)]
        || {
            for block in of_input.chunks_exact_mut(taps.sources * inner) {
                for (place, (slopes, winners)) in (0..taps.places()).zip(&mut runs) {
                    for (source, _) in taps.of(place) {
                        for (sum, (slope, winner)) in
                            block[source * inner..].iter_mut().zip(slopes.iter().zip(winners))
                        {
                            *sum += if *winner == *source as u32 { *slope } else { 0.0 };
                        }
                    }
                }
            }
        },
    );
    of_input
}

/// `[…, rows, cols, inner]` to `[…, cols, rows, inner]`.
pub(super) fn swap(isa: Isa, input: &[f32], [rows, cols]: [usize; 2], inner: usize) -> Buffer {
    let mut output = Buffer::dirty(input.len());
    let len = rows * cols * inner;
    for (to, from) in output.chunks_exact_mut(len).zip(input.chunks_exact(len)) {
        if inner > 1 {
            for (col, to) in to.chunks_exact_mut(rows * inner).enumerate() {
                for (to, row) in to.chunks_exact_mut(inner).zip(from.chunks_exact(cols * inner)) {
                    to.copy_from_slice(&row[col * inner..][..inner]);
                }
            }
        } else if rows.min(cols) >= MAX_WIDTH {
            transpose_with(isa, [rows, cols], (from, cols), (to, rows));
        } else if rows < cols {
            for (row, from) in from.chunks_exact(cols).enumerate() {
                to.chunks_exact_mut(rows).zip(from).for_each(|(to, value)| to[row] = *value);
            }
        } else {
            for (col, to) in to.chunks_exact_mut(rows).enumerate() {
                to.iter_mut().zip(from.chunks_exact(cols)).for_each(|(to, row)| *to = row[col]);
            }
        }
    }
    output
}

pub(super) fn concat(inputs: &[Values], runs: &[usize]) -> Buffer {
    let mut output = Buffer::dirty(inputs.iter().map(|input| input.len()).sum());
    let len = runs.iter().sum();
    let mut start = 0;
    for (input, run) in inputs.iter().zip(runs) {
        for (joined, own) in output.chunks_exact_mut(len).zip(input.chunks_exact(*run)) {
            joined[start..start + run].copy_from_slice(own);
        }
        start += run;
    }
    output
}

/// The inverse of [`concat`].
pub(super) fn split(joined: &[f32], runs: &[usize]) -> Vec<Buffer> {
    let len = runs.iter().sum();
    let mut start = 0;
    let part = |run: &usize| {
        let mut part = Buffer::dirty(joined.len() / len * run);
        for (own, joined) in part.chunks_exact_mut(*run).zip(joined.chunks_exact(len)) {
            own.copy_from_slice(&joined[start..start + run]);
        }
        start += run;
        part
    };
    runs.iter().map(part).collect()
}
