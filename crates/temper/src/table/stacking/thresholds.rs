//! Ramps at the thresholds that trees find in each member's own training rows.

use std::collections::BTreeMap;

use burn::tensor::{Tensor, TensorData};
use temper_data::dataset::Meaning;
use temper_kernels::threads;
use temper_nets::{Ramp, TableInputs};
use temper_train::shuffled;

use super::{Folded, REACH};
use crate::Device;
use crate::table::tree::{Cut, Limits, Ordered, Rows};

/// What trees found for each fold's member.
pub(crate) struct Thresholds {
    inputs: usize,
    folds: Vec<Found>,
}

struct Found {
    /// The cuts of numbers, the best first.
    cuts: Vec<Cut>,
    /// The least and the greatest value of each input that has one.
    ranges: BTreeMap<usize, [f32; 2]>,
    /// The gain of all cuts of each input.
    gains: Vec<f64>,
}

/// How many of the best cuts become ramps.
#[derive(Clone, Copy)]
pub(crate) struct RampCounts {
    /// So many get a step.
    pub steps: usize,
    /// So many are the edges of their column's piecewise-linear encoding.
    pub edges: usize,
}

/// Features with ramps, and how much each is likely to matter.
pub(crate) struct Ramped {
    pub inputs: TableInputs,
    /// For each member, the gain of each feature's cuts.
    gains: Vec<Vec<f64>>,
}

impl Ramped {
    /// Starting scales, `[members, 1, features]`, which follow the features' gains to this `power`. Those of the
    /// ramps are multiplied by `ramp_scale`.
    pub fn scales(&self, power: f64, ramp_scale: f64, device: &Device) -> Tensor<3> {
        /// A feature that no tree cuts counts as if it had this share of the mean gain.
        const LEAST_SHARE: f64 = 0.01;
        let of_member = |gains: &Vec<f64>| {
            let count = gains.len() as f64;
            let mean = (gains.iter().sum::<f64>() / count).max(f64::MIN_POSITIVE);
            let scales = Vec::from_iter(gains.iter().map(|gain| (gain / mean + LEAST_SHARE).powf(power)));
            let norm = (scales.iter().map(|scale| scale * scale).sum::<f64>() / count).sqrt();
            let factor = |feature: usize| if feature < self.inputs.inputs { 1.0 } else { ramp_scale };
            scales
                .into_iter()
                .enumerate()
                .map(move |(feature, scale)| (factor(feature) * scale / norm) as f32)
        };
        let shape = [self.inputs.members(), 1, self.inputs.features()];
        Tensor::from_data(TensorData::new(self.gains.iter().flat_map(of_member).collect(), shape), device)
    }
}

impl Thresholds {
    pub fn new(folded: &Folded<'_>) -> Self {
        let inputs = folded.input_rows();
        let is_amount =
            Vec::from_iter(folded.encoder.meanings().iter().map(|it| matches!(it, Meaning::Amount { .. })));
        let ordered =
            Ordered::new(inputs, &shuffled(folded.rows(), folded.seed), &Vec::from_iter(0..inputs.width));
        let targets = folded.truths.dense();
        let width = folded.outputs();
        let folds = &folded.folds;
        let found = threads::map(0..folds.count(), |fold| {
            let mut is_own = vec![true; folds.samples()];
            folds.held(fold).iter().for_each(|row| is_own[*row] = false);
            let own = ordered.only(|row| is_own[row]);
            let mut cuts = boosted_cuts(&own, Rows { values: &targets, width });
            let mut gains = vec![0.0; inputs.width];
            cuts.iter().for_each(|cut| gains[cut.input] += cut.gain);
            cuts.retain(|cut| is_amount[cut.input]);
            let range = |input: usize| Some((input, own.range(input)?));
            Found { ranges: cuts.iter().filter_map(|cut| range(cut.input)).collect(), cuts, gains }
        });
        Self { inputs: inputs.width, folds: found }
    }

    /// Each member's own ramps. One that has fewer than the others gets flat ones.
    pub fn ramps(&self, counts: RampCounts) -> Ramped {
        let all = Vec::from_iter(self.folds.iter().map(|found| found.ramps(counts)));
        let count = all.iter().map(Vec::len).fold(0, usize::max);
        let padded = all.into_iter().zip(&self.folds).map(|(mut own, found)| {
            own.resize(count, (Ramp::default(), 0.0));
            let (ramps, gains): (Vec<_>, Vec<_>) = own.into_iter().unzip();
            (ramps, [&found.gains[..], &gains].concat())
        });
        let (ramps, gains) = padded.unzip();
        Ramped { inputs: TableInputs { inputs: self.inputs, reach: REACH, ramps }, gains }
    }
}

impl Found {
    /// Each with its gain.
    fn ramps(&self, RampCounts { steps, edges }: RampCounts) -> Vec<(Ramp, f64)> {
        /// A steeper one would magnify the rounding of its input.
        const STEEPEST: f32 = 1e4;
        let ramp = |input: usize, from: f32, to: f32| Ramp {
            input,
            centre: f32::midpoint(from, to),
            slope: (2.0 / (to - from)).min(STEEPEST),
        };
        let step = |cut: &Cut| {
            // Clear of the training values on either side, so that their rounding does not show.
            let margin = (cut.above - cut.below) / 4.0;
            (ramp(cut.input, cut.below + margin, cut.above - margin), cut.gain)
        };
        let mut ramps = Vec::from_iter(self.cuts.iter().take(steps).map(step));
        for (input, [low, high]) in &self.ranges {
            let own = self.cuts.iter().take(edges).filter(|cut| cut.input == *input);
            let mut own = Vec::from_iter(own.map(|cut| (f32::midpoint(cut.below, cut.above), cut.gain)));
            if own.is_empty() {
                continue;
            }
            own.extend([(*low, 0.0), (*high, 0.0)]);
            own.sort_by(|a, b| a.0.total_cmp(&b.0));
            let stretches = own.windows(2).filter(|pair| pair[0].0 < pair[1].0);
            ramps.extend(
                stretches
                    .map(|pair| (ramp(*input, pair[0].0, pair[1].0), f64::midpoint(pair[0].1, pair[1].1))),
            );
        }
        ramps
    }
}

/// The cuts of a few trees, each of which fits what the earlier ones left. The best come first, and none twice.
fn boosted_cuts(ordered: &Ordered<'_>, targets: Rows<'_>) -> Vec<Cut> {
    const TREES: usize = 4;
    const SHRINKAGE: f64 = 0.5;
    const LIMITS: Limits = Limits { leaves: 32, depth: 8, leaf_rows: 4, gain_share: 1e-6 };
    let mut residuals = targets.values.to_vec();
    let mut cuts = Vec::<Cut>::new();
    for _ in 0..TREES {
        let tree = ordered.grow(Rows { values: &residuals, ..targets }, LIMITS);
        for leaf in &tree.leaves {
            let mean = Rows { values: &residuals, ..targets }.mean(&leaf.rows);
            for row in &leaf.rows {
                let own = residuals[row * targets.width..].iter_mut().zip(&mean);
                own.for_each(|(residual, mean)| *residual -= (SHRINKAGE * mean) as f32);
            }
        }
        for cut in tree.cuts {
            let overlaps =
                |old: &&mut Cut| old.input == cut.input && old.below < cut.above && cut.below < old.above;
            match cuts.iter_mut().find(overlaps) {
                Some(old) => {
                    old.below = old.below.max(cut.below);
                    old.above = old.above.min(cut.above);
                    old.gain += cut.gain;
                }
                None => cuts.push(cut),
            }
        }
    }
    cuts.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    cuts
}
