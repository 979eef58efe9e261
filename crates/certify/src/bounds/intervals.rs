//! Intervals, from the input to the output.

use temper_kernels::simd::Isa;

use super::product::Product;
use super::steps::{Kind, Step};
use super::sum::Sum;
use crate::Region;

/// The most that one rounding in `f32` changes a value by, as a share of it.
const UNIT: f64 = f32::EPSILON as f64 / 2.0;
/// The roundings that a value is allowed beyond those of its own sum.
const SPARE_ROUNDINGS: usize = 8;

/// What is known of one value.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
    /// How far it may be from what its step's inputs give in exact arithmetic.
    pub slack: f64,
}

impl Interval {
    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.low == 0.0 && self.high == 0.0
    }

    #[inline(always)]
    fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    #[inline(always)]
    fn middle(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    #[inline(always)]
    fn radius(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Of a sum of so many `terms`, whose sizes add up to `size`.
    #[inline(always)]
    fn of_sum(middle: f64, radius: f64, size: f64, terms: usize) -> Self {
        let slack = slack(size, terms);
        Self { low: middle - radius - slack, high: middle + radius + slack, slack }
    }
}

/// The most that a sum in `f32` is off by in any order (Higham 2002, section 3.1), also if it flushes to zero. It is
/// infinite if the sum could overflow.
#[inline(always)]
fn slack(size: f64, terms: usize) -> f64 {
    let roundings = (terms + SPARE_ROUNDINGS) as f64;
    let share = roundings * UNIT;
    match size {
        0.0 => 0.0,
        _ if share < 0.5 && size < f64::from(f32::MAX) / 2.0 => {
            share / (1.0 - share) * size + 2.0 * roundings * f64::from(f32::MIN_POSITIVE)
        }
        _ => f64::INFINITY,
    }
}

/// If the graph takes `len` values for several samples at once, the others are `centre` itself.
pub(super) fn of_input(centre: &[f64], len: usize, region: Region) -> Vec<Interval> {
    let around = |value: f64, epsilon: f64| {
        let Interval { low, high, slack } = Interval::of_sum(value, epsilon, value.abs() + epsilon, 0);
        Interval { low: low.max(region.low), high: high.min(region.high), slack }
    };
    let others = centre.iter().cycle().map(|value| around(*value, 0.0));
    centre.iter().map(|value| around(*value, region.epsilon)).chain(others).take(len).collect()
}

/// The intervals of `step`, from those of all `earlier` steps, unless one is not finite.
pub(super) fn of_step(step: &Step, earlier: &[Vec<Interval>], isa: Isa) -> Option<Vec<Interval>> {
    let first = || &earlier[step.inputs[0]];
    let intervals = match &step.kind {
        Kind::Input => unreachable!("only the first step is the input"),
        Kind::Constant(values) => {
            let point = |value: f64| Interval { low: value, high: value, slack: slack(value.abs(), 0) };
            values.iter().map(|value| point(f64::from(*value))).collect()
        }
        Kind::Product(product) => isa.vectorize(
            #[inline(always)]
            || of_product(product, step.len, first()),
        ),
        Kind::Sum(sum) => of_sum(sum, step, earlier),
        Kind::Relu => {
            let rectified = |input: &Interval| Interval {
                low: input.low.max(0.0),
                high: input.high.max(0.0),
                slack: slack(input.size(), 0),
            };
            first().iter().map(rectified).collect()
        }
        Kind::Max(pooling) => Vec::from_iter((0..step.len).map(|place| {
            let largest = |of: fn(Interval) -> f64| {
                pooling.sources(place).map(|source| of(first()[source])).fold(f64::NEG_INFINITY, f64::max)
            };
            let slack = slack(largest(Interval::size), 0);
            Interval { low: largest(|source| source.low), high: largest(|source| source.high), slack }
        })),
    };
    let is_finite = |interval: &Interval| (interval.low + interval.high + interval.slack).is_finite();
    intervals.iter().all(is_finite).then_some(intervals)
}

fn of_sum(sum: &Sum, step: &Step, earlier: &[Vec<Interval>]) -> Vec<Interval> {
    let mut terms = Vec::new();
    let of_place = |place: usize| {
        terms.clear();
        let mut middle = sum.terms(place, &mut terms);
        let mut radius = 0.0;
        let mut size = middle.abs();
        for term in &terms {
            let source = earlier[step.inputs[term.input]][term.place];
            middle += term.weight * source.middle();
            radius += term.weight.abs() * source.radius();
            size += term.weight.abs() * source.size();
        }
        Interval::of_sum(middle, radius, size, terms.len())
    };
    (0..step.len).map(of_place).collect()
}

#[inline(always)]
fn of_product(product: &Product, len: usize, input: &[Interval]) -> Vec<Interval> {
    let width = product.bias.len();
    let mut intervals = Vec::with_capacity(len);
    let mut sources = Vec::new();
    let [mut middles, mut radii, mut sizes] = [(); 3].map(|()| vec![0.0; width]);
    for group in 0..len / width {
        product.sources(group, input, &mut sources);
        middles.copy_from_slice(&product.bias);
        radii.fill(0.0);
        sizes.iter_mut().zip(&product.bias).for_each(|(size, bias)| *size = bias.abs());
        for (place, weights) in &sources {
            let source = input[*place];
            for (((middle, radius), size), weight) in
                middles.iter_mut().zip(&mut radii).zip(&mut sizes).zip(*weights)
            {
                *middle += weight * source.middle();
                *radius += weight.abs() * source.radius();
                *size += weight.abs() * source.size();
            }
        }
        let sum = |value: usize| Interval::of_sum(middles[value], radii[value], sizes[value], sources.len());
        intervals.extend((0..width).map(sum));
    }
    intervals
}
