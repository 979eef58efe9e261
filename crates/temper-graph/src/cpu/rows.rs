//! Layer norm and softmax, which work on whole rows.

use temper_kernels::Buffer;
use temper_kernels::math::{dot, exp, sum};
use temper_kernels::simd::Isa;

use super::elementwise::decay;

/// Standardises each row in place, and returns one over each one's standard deviation.
pub(super) fn standardise(isa: Isa, values: &mut [f32], len: usize, epsilon: f32) -> Vec<f32> {
    let mut precisions = Vec::with_capacity(values.len() / len);
    isa.vectorize(
        #[inline(always)]
        || {
            for row in values.chunks_exact_mut(len) {
                let mean = sum(row) / len as f32;
                row.iter_mut().for_each(|value| *value -= mean);
                let precision = (dot(row, row) / len as f32 + epsilon).sqrt().recip();
                row.iter_mut().for_each(|value| *value *= precision);
                precisions.push(precision);
            }
        },
    );
    precisions
}

pub(super) fn standardise_back(isa: Isa, mut gradient: Buffer, output: &[f32], precisions: &[f32]) -> Buffer {
    let len = output.len() / precisions.len();
    isa.vectorize(
        #[inline(always)]
        || {
            for ((row, output), precision) in
                gradient.chunks_exact_mut(len).zip(output.chunks_exact(len)).zip(precisions)
            {
                let of_mean = sum(row) / len as f32;
                let of_variance = dot(row, output) / len as f32;
                for (slope, value) in row.iter_mut().zip(output) {
                    *slope = precision * (*slope - of_mean - value * of_variance);
                }
            }
        },
    );
    gradient
}

#[inline(always)]
fn largest(row: &[f32]) -> f32 {
    let mut lanes = [f32::MIN; 8];
    let (whole, rest) = row.as_chunks::<8>();
    for values in whole {
        for (lane, value) in lanes.iter_mut().zip(values) {
            *lane = if *value > *lane { *value } else { *lane };
        }
    }
    lanes.iter().chain(rest).copied().fold(f32::MIN, f32::max)
}

pub(super) fn softmax(isa: Isa, mut values: Buffer, len: usize, is_log: bool) -> Buffer {
    let mut powers = vec![0.0; len];
    isa.vectorize(
        #[inline(always)]
        || {
            for row in values.chunks_exact_mut(len) {
                let largest = largest(row);
                for (power, value) in powers.iter_mut().zip(&*row) {
                    *power = decay(value - largest);
                }
                let total = sum(&powers);
                if is_log {
                    let log_total = total.ln();
                    row.iter_mut().for_each(|value| *value = *value - largest - log_total);
                } else {
                    let share = total.recip();
                    row.iter_mut().zip(&powers).for_each(|(value, power)| *value = power * share);
                }
            }
        },
    );
    values
}

pub(super) fn softmax_back(
    isa: Isa,
    mut gradient: Buffer,
    output: &[f32],
    len: usize,
    is_log: bool,
) -> Buffer {
    isa.vectorize(
        #[inline(always)]
        || {
            for (row, output) in gradient.chunks_exact_mut(len).zip(output.chunks_exact(len)) {
                if is_log {
                    let total = sum(row);
                    row.iter_mut().zip(output).for_each(|(slope, value)| *slope -= total * exp(*value));
                } else {
                    let mean = dot(row, output);
                    row.iter_mut().zip(output).for_each(|(slope, share)| *slope = share * (*slope - mean));
                }
            }
        },
    );
    gradient
}
