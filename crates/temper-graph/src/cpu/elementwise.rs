//! Operations on each value alone.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use temper_kernels::Buffer;
use temper_kernels::math::exp;
use temper_kernels::simd::Isa;

use super::copied;
use crate::program::{Binary, Unary};

/// Sets each of `values` to `join` of itself and the same place of `others`.
fn combine<T: Copy>(isa: Isa, values: &mut [f32], others: &[T], join: impl Fn(f32, T) -> f32) {
    isa.vectorize(
        #[inline(always)]
        || {
            for (value, other) in values.iter_mut().zip(others) {
                *value = join(*value, *other);
            }
        },
    );
}

pub(super) fn add(isa: Isa, sums: &mut [f32], terms: &[f32]) {
    combine(isa, sums, terms, |sum, term| sum + term);
}

pub(super) fn binary(isa: Isa, binary: Binary, mut first: Buffer, second: &[f32]) -> Buffer {
    match binary {
        Binary::Add => add(isa, &mut first, second),
        Binary::Sub => combine(isa, &mut first, second, |a, b| a - b),
        Binary::Mul => combine(isa, &mut first, second, |a, b| a * b),
        Binary::Div => combine(isa, &mut first, second, |a, b| a / b),
        Binary::Max => combine(isa, &mut first, second, |a, b| if a < b { b } else { a }),
        Binary::Less => combine(isa, &mut first, second, |a, b| f32::from(a < b)),
        Binary::Equal => combine(isa, &mut first, second, |a, b| f32::from(a == b)),
        Binary::Keep => combine(isa, &mut first, second, |a, b| if b == 0.0 { 0.0 } else { a }),
    }
    first
}

/// The gradients of a sum's or a difference's two terms.
pub(super) fn sum_back(isa: Isa, gradient: Buffer, is_difference: bool) -> [Buffer; 2] {
    let mut of_second = Buffer::dirty(gradient.len());
    let sign = if is_difference { -1.0 } else { 1.0 };
    combine(isa, &mut of_second, &gradient, |_, slope| sign * slope);
    [gradient, of_second]
}

/// The gradients of the two operands.
pub(super) fn binary_back(
    isa: Isa,
    op: Binary,
    gradient: Buffer,
    [first, second]: [&[f32]; 2],
) -> [Buffer; 2] {
    let zeros = || Buffer::zeroed(first.len());
    match op {
        Binary::Add | Binary::Sub => sum_back(isa, gradient, op == Binary::Sub),
        Binary::Mul => [binary(isa, op, copied(&gradient), second), binary(isa, op, gradient, first)],
        Binary::Div => {
            let of_first = binary(isa, op, gradient, second);
            let mut of_second = binary(isa, Binary::Mul, copied(&of_first), first);
            combine(isa, &mut of_second, second, |product, divisor| -product / divisor);
            [of_first, of_second]
        }
        Binary::Max => {
            let second_wins = binary(isa, Binary::Less, copied(first), second);
            let of_second = binary(isa, Binary::Keep, copied(&gradient), &second_wins);
            [binary(isa, Binary::Sub, gradient, &of_second), of_second]
        }
        Binary::Less | Binary::Equal => [zeros(), zeros()],
        Binary::Keep => [binary(isa, op, gradient, second), zeros()],
    }
}

pub(super) fn scale_shift(isa: Isa, mut values: Buffer, scale: &[f32], shift: &[f32]) -> Buffer {
    // Few channels are repeated, to fill the vectors.
    const LEAST_RUN: usize = 128;
    let [scale, shift] = [scale, shift].map(|channels| channels.repeat(LEAST_RUN.div_ceil(channels.len())));
    isa.vectorize(
        #[inline(always)]
        || {
            for run in values.chunks_mut(scale.len()) {
                for ((value, scale), shift) in run.iter_mut().zip(&scale).zip(&shift) {
                    *value = *value * scale + shift;
                }
            }
        },
    );
    values
}

/// Clips in place, and returns 1 for each value that lay strictly between the ends. NaN passes.
pub(super) fn clip(isa: Isa, values: &mut [f32], low: f32, high: f32) -> Vec<u8> {
    let mut gates = vec![0; values.len()];
    isa.vectorize(
        #[inline(always)]
        || {
            for (value, gate) in values.iter_mut().zip(&mut gates) {
                *gate = u8::from((*value > low) & (*value < high));
                let raised = if *value < low { low } else { *value };
                *value = if raised > high { high } else { raised };
            }
        },
    );
    gates
}

pub(super) fn gated(isa: Isa, mut gradient: Buffer, gates: &[u8]) -> Buffer {
    combine(isa, &mut gradient, gates, |slope, gate| if gate == 0 { 0.0 } else { slope });
    gradient
}

/// `eˣ` for `x ≤ 0`, but 0 where its products would be subnormal, which some processors are very slow on.
#[inline(always)]
pub(super) fn decay(x: f32) -> f32 {
    if x < -40.0 { 0.0 } else { exp(x) }
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    let small = decay(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// The error function and its slope, to 1.5e-7 (Abramowitz and Stegun, 7.1.26).
#[inline(always)]
fn erf(x: f32) -> (f32, f32) {
    let t = 1.0 / (1.0 + 0.327_591_1 * x.abs());
    let series =
        t * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
    let bell = decay(-x * x);
    ((1.0 - series * bell).copysign(x), FRAC_2_SQRT_PI * bell)
}

/// Applies `unary` in place, and if `keeps` returns its slope at each value.
pub(super) fn unary(isa: Isa, unary: Unary, values: &mut [f32], keeps: bool) -> Option<Buffer> {
    let mut slopes = keeps.then(|| Buffer::dirty(values.len()));
    // A macro, since a closure this large might not be inlined into the vector code.
    macro_rules! each {
        ($x:ident => $value_and_slope:expr) => {
            isa.vectorize(
                #[inline(always)]
                || match &mut slopes {
                    Some(slopes) => {
                        for (value, slope) in values.iter_mut().zip(slopes.iter_mut()) {
                            let $x = *value;
                            (*value, *slope) = $value_and_slope;
                        }
                    }
                    None => {
                        for value in values.iter_mut() {
                            let $x = *value;
                            *value = $value_and_slope.0;
                        }
                    }
                },
            )
        };
    }
    match unary {
        Unary::Clip { low, high } => each!(x => (x.max(low).min(high), f32::from(low < x && x < high))),
        Unary::LeakyRelu(leak) => each!(x => if x > 0.0 { (x, 1.0) } else { (leak * x, leak) }),
        Unary::Elu(alpha) => each!(x => {
            let grown = alpha * decay(-x.abs());
            if x > 0.0 { (x, 1.0) } else { (grown - alpha, grown) }
        }),
        Unary::Sigmoid => each!(x => {
            let open = sigmoid(x);
            (open, open * (1.0 - open))
        }),
        Unary::Silu => each!(x => {
            let open = sigmoid(x);
            (x * open, open * (1.0 + x * (1.0 - open)))
        }),
        Unary::HardSwish => each!(x => {
            let open = (x * (1.0 / 6.0) + 0.5).clamp(0.0, 1.0);
            (x * open, if x.abs() < 3.0 { x * (1.0 / 3.0) + 0.5 } else { open })
        }),
        Unary::Tanh => each!(x => {
            let value = 2.0 * sigmoid(2.0 * x) - 1.0;
            (value, 1.0 - value * value)
        }),
        Unary::Erf => each!(x => erf(x)),
        Unary::Gelu => each!(x => {
            let (erf, slope) = erf(x * FRAC_1_SQRT_2);
            let open = 0.5 + 0.5 * erf;
            (x * open, open + x * slope * (0.5 * FRAC_1_SQRT_2))
        }),
        Unary::Softplus => each!(x => (x.max(0.0) + decay(-x.abs()).ln_1p(), sigmoid(x))),
        Unary::Exp => each!(x => (exp(x), exp(x))),
        Unary::Log => each!(x => (x.ln(), x.recip())),
        Unary::Sin => each!(x => x.sin_cos()),
        Unary::Power(0.5) => each!(x => (x.sqrt(), 0.5 / x.sqrt())),
        Unary::Power(2.0) => each!(x => (x * x, 2.0 * x)),
        Unary::Power(3.0) => each!(x => (x * x * x, 3.0 * x * x)),
        Unary::Power(power) => each!(x => (x.powf(power), power * x.powf(power - 1.0))),
        Unary::Floor => each!(x => (x.floor(), 0.0)),
        Unary::Round => each!(x => (x.round_ties_even(), 0.0)),
    }
    slopes
}
