//! What follows the product in a dense layer, on rows of units: batch norm, ReLU and dropout, in both directions.

use temper_kernels::math::{add_rows, random_bits};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, threads};

use super::norm::per_block;

/// The factors of a batch norm, for each unit.
pub(super) struct Scaling<'a> {
    /// One over the standard deviation.
    pub precision: &'a [f32],
    pub gamma: &'a [f32],
}

impl Scaling<'_> {
    /// Applies batch norm in place, and returns the values before `gamma` and `beta`.
    pub fn normalize(&self, isa: Isa, sums: &mut [f32], mean: &[f32], beta: &[f32]) -> Buffer {
        let mut standardized = Buffer::dirty(sums.len());
        let chunk = threads::row_chunk(sums.len(), mean.len());
        threads::for_each(sums.chunks_mut(chunk).zip(standardized.chunks_mut(chunk)), |(sums, kept)| {
            isa.vectorize(
                #[inline(always)]
                || {
                    let units = mean.len();
                    let [precision, gamma, beta] =
                        [&self.precision[..units], &self.gamma[..units], &beta[..units]];
                    for (sums, kept) in sums.chunks_exact_mut(units).zip(kept.chunks_exact_mut(units)) {
                        for unit in 0..units {
                            kept[unit] = (sums[unit] - mean[unit]) * precision[unit];
                            sums[unit] = kept[unit] * gamma[unit] + beta[unit];
                        }
                    }
                },
            );
        });
        standardized
    }

    /// Takes `gradient` back through batch norm in place, and returns those of `gamma` and `beta`.
    pub fn normalize_back(
        &self,
        isa: Isa,
        gradient: &mut [f32],
        standardized: &[f32],
        training: bool,
    ) -> [Vec<f32>; 2] {
        let units = self.precision.len();
        let [of_gamma, of_beta] = totals(gradient.len(), units, |range, [of_gamma, of_beta]| {
            let rows =
                gradient[range.clone()].chunks_exact(units).zip(standardized[range].chunks_exact(units));
            isa.vectorize(
                #[inline(always)]
                || {
                    for (gradient, kept) in rows {
                        add_rows(of_beta, gradient);
                        for ((sum, slope), kept) in of_gamma.iter_mut().zip(gradient).zip(kept) {
                            *sum += slope * kept;
                        }
                    }
                },
            );
        });
        // In training, every value also moves the mean and the variance.
        let share = if training { units as f32 / gradient.len() as f32 } else { 0.0 };
        let chunk = threads::row_chunk(gradient.len(), units);
        threads::for_each(gradient.chunks_mut(chunk).zip(standardized.chunks(chunk)), |(gradient, kept)| {
            isa.vectorize(
                #[inline(always)]
                || {
                    let units = self.precision.len();
                    let [gamma, of_gamma, of_beta] =
                        [&self.gamma[..units], &of_gamma[..units], &of_beta[..units]];
                    for (gradient, kept) in gradient.chunks_exact_mut(units).zip(kept.chunks_exact(units)) {
                        for unit in 0..units {
                            let indirect = share * (of_beta[unit] + kept[unit] * of_gamma[unit]);
                            gradient[unit] = gamma[unit] * self.precision[unit] * (gradient[unit] - indirect);
                        }
                    }
                },
            );
        });
        [of_gamma, of_beta]
    }
}

/// Each unit's sum over the rows of `values`.
pub(super) fn column_sums(isa: Isa, values: &[f32], units: usize) -> Vec<f32> {
    let [sums, _] = totals(values.len(), units, |range, [sums, _]| {
        isa.vectorize(
            #[inline(always)]
            || add_rows(sums, &values[range]),
        );
    });
    sums
}

/// Two sums for each unit over `len` floats. `add` adds the terms of a range of rows to them.
fn totals(
    len: usize,
    units: usize,
    add: impl Fn(std::ops::Range<usize>, [&mut [f32]; 2]) + Sync,
) -> [Vec<f32>; 2] {
    let blocks = per_block(len, units, |range, sums| {
        sums.fill(0.0);
        add(range, sums.split_at_mut(units).into());
    });
    let mut first = vec![0.0; 2 * units];
    add_rows(&mut first, &blocks);
    let second = first.split_off(units);
    [first, second]
}

/// Applies ReLU and dropout in place, and returns the factors. NaN passes, so that divergence shows.
pub(super) fn gate(isa: Isa, values: &mut [f32], dropout: Option<(f64, [u32; 2])>) -> Buffer {
    let (share, seed) = dropout.unwrap_or_default();
    let threshold = (share * 2f64.powi(32)) as u32;
    let scale = (1.0 - share).recip() as f32;
    let mut gates = Buffer::dirty(values.len());
    let chunk = threads::stream_chunk(values.len());
    let parts = values.chunks_mut(chunk).zip(gates.chunks_mut(chunk));
    threads::for_each(parts.enumerate(), |(part, (values, gates))| {
        isa.vectorize(
            #[inline(always)]
            move || {
                for (index, (value, gate)) in values.iter_mut().zip(gates).enumerate() {
                    let dropped =
                        threshold > 0 && random_bits(seed, (part * chunk + index) as u32) < threshold;
                    *gate = if dropped | (*value <= 0.0) { 0.0 } else { scale };
                    *value *= *gate;
                }
            },
        );
    });
    gates
}

/// `gradient`, times the `gates` if there are any.
pub(super) fn gated(isa: Isa, gradient: &[f32], gates: Option<&[f32]>) -> Buffer {
    let mut gated = Buffer::dirty(gradient.len());
    let chunk = threads::stream_chunk(gradient.len());
    threads::for_each(
        gated.chunks_mut(chunk).zip(gradient.chunks(chunk)).enumerate(),
        |(part, (gated, slopes))| {
            gated.copy_from_slice(slopes);
            let gates = gates.map_or(&[][..], |gates| &gates[part * chunk..]);
            isa.vectorize(
                #[inline(always)]
                || gated.iter_mut().zip(gates).for_each(|(slope, gate)| *slope *= gate),
            );
        },
    );
    gated
}
