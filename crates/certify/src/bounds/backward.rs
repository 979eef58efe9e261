//! Lower bounds on linear functions of a step's values, by putting in earlier steps until only the input is left.
//!
//! A few functions go back together, as the lanes of a vector. Only the values that they depend on are visited, so a
//! unit of a convolution costs its receptive field, and a dead unit nothing.

use temper_kernels::simd::Isa;

use super::intervals::Interval;
use super::product::Product;
use super::steps::{Kind, Pooling, Step};
use super::{Difference, Method};
use crate::{Norm, Region};

/// The number of functions at a time.
pub(super) const LANES: usize = 16;
/// Coefficients are marked as in use in runs of this many.
const RUN: usize = 16;

/// A number for each function.
type Lanes = [f64; LANES];

#[inline(always)]
fn add(sums: &mut Lanes, lanes: &Lanes, of: impl Fn(f64) -> f64) {
    for lane in 0..LANES {
        sums[lane] += of(lanes[lane]);
    }
}

/// The coefficients of one step's values. They are all 0 between runs.
#[derive(Default)]
struct Coefficients {
    all: Vec<Lanes>,
    is_used: Vec<bool>,
    used: Vec<usize>,
}

impl Coefficients {
    #[inline(always)]
    fn at(&mut self, place: usize) -> &mut Lanes {
        if !std::mem::replace(&mut self.is_used[place / RUN], true) {
            self.used.push(place / RUN);
        }
        &mut self.all[place]
    }

    /// Moves those that are not 0 to `taken`, in order.
    #[inline(always)]
    fn take(&mut self, taken: &mut Vec<(usize, Lanes)>) {
        taken.clear();
        self.used.sort_unstable();
        for run in self.used.drain(..) {
            self.is_used[run] = false;
            for place in run * RUN..self.all.len().min((run + 1) * RUN) {
                let lanes = &mut self.all[place];
                if lanes.iter().fold(0, |bits, lane| bits | lane.to_bits()) << 1 != 0 {
                    taken.push((place, std::mem::replace(lanes, [0.0; LANES])));
                }
            }
        }
    }
}

/// `slope · source + intercept`.
#[derive(Clone, Copy)]
struct Line {
    source: usize,
    slope: f64,
    intercept: f64,
}

impl Line {
    /// The chord above the larger of a `source` and `floor`.
    #[inline(always)]
    fn above(source: usize, Interval { low, high, .. }: Interval, floor: f64) -> Self {
        let (slope, intercept) = match () {
            () if low >= floor => (1.0, 0.0),
            () if high <= floor => (0.0, floor),
            () => {
                let slope = (high - floor) / (high - low);
                (slope, floor - slope * low)
            }
        };
        Self { source, slope, intercept }
    }
}

/// The lines below and above ReLU. That below has the slope, 0 or 1, that leaves the smaller area.
#[inline(always)]
fn around_relu(source: usize, input: Interval) -> [Line; 2] {
    let slope = f64::from(input.high > -input.low);
    [Line { source, slope, intercept: 0.0 }, Line::above(source, input, 0.0)]
}

fn around_max(pooling: &Pooling, place: usize, input: &[Interval]) -> [Line; 2] {
    let best_by = |score: fn(Interval) -> f64| {
        let best = pooling.sources(place).max_by(|a, b| score(input[*a]).total_cmp(&score(input[*b])));
        best.expect("a window has a source")
    };
    let likeliest = best_by(|source| source.low + source.high);
    let highest = best_by(|source| source.high);
    let others = pooling.sources(place).filter(|source| *source != highest);
    let floor = others.map(|source| input[source].high).fold(f64::NEG_INFINITY, f64::max);
    [Line { source: likeliest, slope: 1.0, intercept: 0.0 }, Line::above(highest, input[highest], floor)]
}

/// One thread's memory for backward runs.
pub(super) struct Backward<'a> {
    steps: &'a [Step],
    pub region: Region,
    pub isa: Isa,
    coefficients: Vec<Coefficients>,
    taken: Vec<(usize, Lanes)>,
}

impl<'a> Backward<'a> {
    pub fn new(steps: &'a [Step], region: Region, isa: Isa) -> Self {
        let of_step = |step: &Step| Coefficients {
            all: vec![[0.0; LANES]; step.len],
            is_used: vec![false; step.len.div_ceil(RUN)],
            used: Vec::new(),
        };
        Self { steps, region, isa, coefficients: steps.iter().map(of_step).collect(), taken: Vec::new() }
    }

    /// Lower bounds on up to [`LANES`] `differences` of step `last`'s values. With [`Method::Ibp`], a relaxed step is
    /// replaced by its intervals.
    pub fn run(
        &mut self,
        last: usize,
        differences: &[Difference],
        method: Method,
        centre: &[f64],
        intervals: &[Vec<Interval>],
    ) -> Lanes {
        for (lane, Difference { plus, minus }) in differences.iter().enumerate() {
            plus.iter().for_each(|place| self.coefficients[last].at(*place)[lane] += 1.0);
            minus.iter().for_each(|place| self.coefficients[last].at(*place)[lane] -= 1.0);
        }
        let bounds = self.isa.vectorize(
            #[inline(always)]
            || {
                let mut bounds = [0.0; LANES];
                for step in (0..=last).rev() {
                    self.coefficients[step].take(&mut self.taken);
                    self.put_in(step, method, centre, intervals, &mut bounds);
                }
                bounds
            },
        );
        bounds.map(|bound| if bound.is_finite() { bound } else { f64::NEG_INFINITY })
    }

    /// Hands the coefficients that were taken from step number `index` to its inputs, and its constants to `bounds`.
    #[inline(always)]
    fn put_in(
        &mut self,
        index: usize,
        method: Method,
        centre: &[f64],
        intervals: &[Vec<Interval>],
        bounds: &mut Lanes,
    ) {
        let step = &self.steps[index];
        let own = &intervals[index];
        for (place, lanes) in &self.taken {
            add(bounds, lanes, |lane| -lane.abs() * own[*place].slack);
        }
        match &step.kind {
            Kind::Product(product) => {
                let input = step.inputs[0];
                through_product(
                    product,
                    &mut self.taken,
                    &intervals[input],
                    &mut self.coefficients[input],
                    bounds,
                );
            }
            Kind::Sum(sum) => {
                let mut terms = Vec::new();
                for (place, lanes) in &self.taken {
                    let constant = sum.terms(*place, &mut terms);
                    add(bounds, lanes, |lane| lane * constant);
                    for term in terms.drain(..) {
                        add(self.coefficients[step.inputs[term.input]].at(term.place), lanes, |lane| {
                            lane * term.weight
                        });
                    }
                }
            }
            Kind::Relu | Kind::Max(_) if method == Method::Crown => {
                let input = &intervals[step.inputs[0]];
                let coefficients = &mut self.coefficients[step.inputs[0]];
                for (place, lanes) in &self.taken {
                    let [below, above] = match &step.kind {
                        Kind::Max(pooling) => around_max(pooling, *place, input),
                        _ => around_relu(*place, input[*place]),
                    };
                    let positive = |lane: f64| if lane > 0.0 { lane } else { 0.0 };
                    add(coefficients.at(below.source), lanes, |lane| positive(lane) * below.slope);
                    add(coefficients.at(above.source), lanes, |lane| (lane - positive(lane)) * above.slope);
                    add(bounds, lanes, |lane| (lane - positive(lane)) * above.intercept);
                }
            }
            _ => {
                let mut least = [0.0; LANES];
                for (place, lanes) in &self.taken {
                    let Interval { low, high, .. } = own[*place];
                    add(&mut least, lanes, |lane| lane * if lane > 0.0 { low } else { high });
                }
                if index == 0 && self.region.norm != Norm::Linf {
                    let in_ball = self.least_in_ball(centre, own);
                    least.iter_mut().zip(in_ball).for_each(|(least, in_ball)| *least = least.max(in_ball));
                }
                add(bounds, &least, |lane| lane);
            }
        }
    }

    /// By the dual norm of the coefficients, without those whose value lies at the bound that it would move to.
    #[inline(always)]
    fn least_in_ball(&self, centre: &[f64], input: &[Interval]) -> Lanes {
        let is_l2 = self.region.norm == Norm::L2;
        let mut at_centre = [0.0; LANES];
        let mut dual = [0.0_f64; LANES];
        for (place, lanes) in &self.taken {
            let value = centre[place % centre.len()];
            let Interval { low, high, .. } = input[*place];
            add(&mut at_centre, lanes, |lane| lane * value);
            for (dual, lane) in dual.iter_mut().zip(lanes) {
                let has_room = if *lane > 0.0 { low < value } else { high > value };
                let size = if has_room { lane.abs() } else { 0.0 };
                *dual = if is_l2 { *dual + size * size } else { dual.max(size) };
            }
        }
        add(&mut at_centre, &dual, |dual| -self.region.epsilon * if is_l2 { dual.sqrt() } else { dual });
        at_centre
    }
}

/// The places in `taken` are lost.
#[inline(always)]
fn through_product(
    product: &Product,
    taken: &mut [(usize, Lanes)],
    input: &[Interval],
    coefficients: &mut Coefficients,
    bounds: &mut Lanes,
) {
    let width = product.bias.len();
    let mut sources = Vec::new();
    let mut rest = taken;
    while let Some((first, _)) = rest.first() {
        let group = first / width;
        let count = rest.iter().take_while(|(place, _)| *place < (group + 1) * width).count();
        let (members, later) = rest.split_at_mut(count);
        rest = later;
        for (place, lanes) in members.iter_mut() {
            *place -= group * width;
            add(bounds, lanes, |lane| lane * product.bias[*place]);
        }
        product.sources(group, input, &mut sources);
        // Two sums at a time fill the registers, and hide each other's latency.
        let (pairs, odd) = sources.as_chunks::<2>();
        for pair in pairs {
            add_products(pair, members, coefficients);
        }
        for source in odd {
            add_products(&[*source], members, coefficients);
        }
    }
}

#[inline(always)]
fn add_products<const N: usize>(
    sources: &[(usize, &[f64]); N],
    members: &[(usize, Lanes)],
    coefficients: &mut Coefficients,
) {
    let mut sums = [[0.0; LANES]; N];
    for (member, lanes) in members {
        for source in 0..N {
            let weight = sources[source].1[*member];
            add(&mut sums[source], lanes, |lane| lane * weight);
        }
    }
    for source in 0..N {
        add(coefficients.at(sources[source].0), &sums[source], |sum| sum);
    }
}
