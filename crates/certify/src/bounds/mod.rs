//! Bounds on a graph's outputs, by intervals (Gowal et al. 2018) and by CROWN (Zhang et al. 2018).
//!
//! All of it is computed in `f64` on the host. Each value of the network may be off by its *slack*, which is the worst
//! rounding of its sum in `f32`, and a few units more. Those units are 2²⁹ times the rounding here, and so cover it.

mod backward;
mod intervals;
mod product;
mod steps;
mod sum;

use std::fmt;
use std::sync::Arc;

use backward::{Backward, LANES};
use burn::tensor::{Int, Tensor};
use intervals::Interval;
use steps::{Kind, Step};
use temper_graph::Graph;
use temper_kernels::simd::Isa;
use temper_kernels::threads;

use crate::error::check_shape;
use crate::{Error, Norm, Region, Result};

/// The most multiply-adds that CROWN may need for one sample, if no unit is stable: about ten minutes.
const MAX_CROWN_WORK: f64 = 1e13;

/// How bounds pass through a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// An interval for each value, with the last linear layers folded into the margins. It costs a few forward
    /// passes, and is tight only on networks that were trained for it.
    Ibp,
    /// Linear bounds, taken back to the input from the margins and from each unit that intervals leave open. It is
    /// never looser than intervals.
    Crown,
}

/// For each class, a lower bound on how far one sample's label leads it anywhere in the region.
#[derive(Clone, Debug, PartialEq)]
pub struct Margins {
    /// The sample's class.
    pub label: usize,
    /// The bounds. That of the label itself is infinite.
    pub leads: Vec<f64>,
}

impl Margins {
    /// Whether the label is proved to be the answer in all of the region.
    pub fn is_certified(&self) -> bool {
        self.leads.iter().all(|lead| *lead > 0.0)
    }
}

/// A network, ready to have its outputs bounded. Clones share the weights.
#[derive(Clone)]
pub struct Prover {
    steps: Arc<[Step]>,
    sample_shape: Vec<usize>,
    outputs: usize,
}

impl fmt::Debug for Prover {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Prover of {} steps on {:?}", self.steps.len(), self.sample_shape)
    }
}

impl Prover {
    /// For a `graph` whose outputs are logits. A single logit means two classes, and is positive for the second.
    ///
    /// # Errors
    /// If it has an operator that is neither linear nor ReLU or max-pooling.
    pub fn new(graph: &Graph) -> Result<Self> {
        Self::normalized(graph, &[0.0], &[1.0])
    }

    /// As [`new`](Self::new), for a graph that is given `(x − mean) / deviation`. Both repeat along a sample's values.
    pub fn normalized(graph: &Graph, mean: &[f32], deviation: &[f32]) -> Result<Self> {
        let sample_shape = graph.sample_shape().to_vec();
        let len = sample_shape.iter().product::<usize>();
        check_shape(
            mean.len() == deviation.len() && len.is_multiple_of(mean.len()),
            format_args!("{} means and {} deviations do not fit {len} values", mean.len(), deviation.len()),
        )?;
        Ok(Self { steps: steps::of(graph, mean, deviation)?.into(), sample_shape, outputs: graph.outputs() })
    }

    /// Refuses a network that is too large for `method`.
    pub fn check(&self, method: Method) -> Result<()> {
        let mut pass = 0.0;
        let mut work = 0.0;
        for step in self.steps.iter() {
            pass += step.len as f64 * step.terms() as f64;
            work += if step.is_relaxed() { 2.0 * pass * step.len as f64 } else { 0.0 };
        }
        // A file's own batch is bounded for one of its samples.
        work /= (self.steps[0].len as f64 / self.sample_len() as f64).powi(2);
        if method == Method::Crown && work > MAX_CROWN_WORK { Err(Error::TooLarge(work)) } else { Ok(()) }
    }

    /// How far each sample's label is proved to lead the other classes, within `region` of it.
    ///
    /// # Shapes
    /// `inputs`: `[batch, …]`, with as many values in a sample as the graph takes. `labels`: `[batch]`.
    ///
    /// # Errors
    /// If the shapes disagree, an input is out of bounds, a label is no class, or the network is too large.
    pub fn margins<const D: usize>(
        &self,
        method: Method,
        region: Region,
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
    ) -> Result<Vec<Margins>> {
        let classes = self.outputs.max(2);
        let labels = Vec::from_iter(labels.into_data().iter::<i64>());
        let samples = inputs.dims()[0];
        check_shape(labels.len() == samples, format_args!("{samples} samples have {} labels", labels.len()))?;
        if let Some(label) = labels.iter().find(|label| !(0..classes as i64).contains(label)) {
            return Err(Error::Shape(format!("the label {label} is none of the model's {classes} classes")));
        }
        // The first of two classes may have no logit.
        let output_of = |class: usize| (class + self.outputs).checked_sub(classes);
        let differences = |sample: usize| {
            let label = labels[sample] as usize;
            let others = (0..classes).filter(|class| *class != label);
            others.map(|class| Difference { plus: output_of(label), minus: output_of(class) }).collect()
        };
        let found = self.lower_bounds(method, region, inputs, differences)?;
        let margins = found.into_iter().zip(&labels).map(|(mut leads, label)| {
            leads.insert(*label as usize, f64::INFINITY);
            Margins { label: *label as usize, leads }
        });
        Ok(margins.collect())
    }

    /// For each sample and output, the least and the most that it can be within `region`.
    ///
    /// # Shapes
    /// `inputs`: as for [`margins`](Self::margins).
    ///
    /// # Errors
    /// If they have another shape or are out of bounds, or the network is too large.
    pub fn output_bounds<const D: usize>(
        &self,
        method: Method,
        region: Region,
        inputs: Tensor<D>,
    ) -> Result<Vec<Vec<[f64; 2]>>> {
        let sides = |_| (0..self.outputs).flat_map(Difference::both_sides).collect();
        let found = self.lower_bounds(method, region, inputs, sides)?;
        Ok(found.iter().map(|sides| sides.chunks(2).map(|side| [side[0], -side[1]]).collect()).collect())
    }

    fn sample_len(&self) -> usize {
        self.sample_shape.iter().product()
    }

    fn lower_bounds<const D: usize>(
        &self,
        method: Method,
        region: Region,
        inputs: Tensor<D>,
        differences: impl Fn(usize) -> Vec<Difference> + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        self.check(method)?;
        let dims = inputs.dims();
        let len = self.sample_len();
        check_shape(
            dims[0] > 0 && dims[1..].iter().product::<usize>() == len,
            format_args!(
                "the inputs have shape {dims:?}, but the graph takes one or more of {:?}",
                self.sample_shape
            ),
        )?;
        let values = Vec::from_iter(inputs.into_data().iter::<f64>());
        let is_outside = |value: &f64| !(value.is_finite() && (region.low..=region.high).contains(value));
        if let Some(place) = values.iter().position(is_outside) {
            return Err(Error::OutOfBounds { sample: place / len, value: values[place] });
        }
        let isa = Isa::current();
        let found = threads::map(threads::even_ranges(dims[0], 4 * threads::count()), |samples| {
            let mut backward = Backward::new(&self.steps, region, isa);
            Vec::from_iter(samples.map(|sample| {
                let centre = &values[sample * len..][..len];
                let wanted = differences(sample);
                let bounds = self.bound_sample(method, centre, &wanted, &mut backward);
                bounds.unwrap_or_else(|| vec![f64::NEG_INFINITY; wanted.len()])
            }))
        });
        Ok(found.concat())
    }

    /// There are no bounds if a value could overflow.
    fn bound_sample(
        &self,
        method: Method,
        centre: &[f64],
        wanted: &[Difference],
        backward: &mut Backward<'_>,
    ) -> Option<Vec<f64>> {
        let is_box = backward.region.norm == Norm::Linf;
        let mut intervals = vec![intervals::of_input(centre, self.steps[0].len, backward.region)];
        for step in &self.steps[1..] {
            if step.is_relaxed() {
                let source = step.inputs[0];
                let may_gain = match &self.steps[source] {
                    before if before.is_relaxed() => false,
                    before if before.is_linear && !is_box => true,
                    before => method == Method::Crown && !before.has_exact_intervals,
                };
                if may_gain {
                    tighten(source, matches!(step.kind, Kind::Relu), centre, &mut intervals, backward);
                }
            }
            intervals.push(intervals::of_step(step, &intervals, backward.isa)?);
        }
        let last = self.steps.len() - 1;
        let mut bounds = Vec::new();
        for block in wanted.chunks(LANES) {
            let mut best = backward.run(last, block, Method::Ibp, centre, &intervals);
            if method == Method::Crown {
                let linear = backward.run(last, block, Method::Crown, centre, &intervals);
                best.iter_mut().zip(linear).for_each(|(best, linear)| *best = best.max(linear));
            }
            bounds.extend(&best[..block.len()]);
        }
        Some(bounds)
    }
}

/// One value of a step, less another. Either may be left out.
#[derive(Clone, Copy)]
struct Difference {
    plus: Option<usize>,
    minus: Option<usize>,
}

impl Difference {
    /// The lower bound of the second is the negated upper bound of the value.
    fn both_sides(place: usize) -> [Self; 2] {
        [Self { plus: Some(place), minus: None }, Self { plus: None, minus: Some(place) }]
    }
}

/// Narrows the intervals of step `source` by linear bounds. Before ReLU, only those that hold 0 matter.
fn tighten(
    source: usize,
    is_before_relu: bool,
    centre: &[f64],
    intervals: &mut [Vec<Interval>],
    backward: &mut Backward<'_>,
) {
    let matters = |place: &usize| {
        let Interval { low, high, .. } = intervals[source][*place];
        !is_before_relu || low < 0.0 && high > 0.0
    };
    let open = Vec::from_iter((0..intervals[source].len()).filter(matters));
    for places in open.chunks(LANES / 2) {
        let sides = Vec::from_iter(places.iter().copied().flat_map(Difference::both_sides));
        let bounds = backward.run(source, &sides, Method::Crown, centre, intervals);
        for (place, sides) in places.iter().zip(bounds.chunks(2)) {
            let interval = &mut intervals[source][*place];
            interval.low = interval.low.max(sides[0]);
            interval.high = interval.high.min(-sides[1]);
        }
    }
}
