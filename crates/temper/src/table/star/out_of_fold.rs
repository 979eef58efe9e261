//! The default: several kinds of member, and a star on top of their out-of-fold outputs.

use std::ops::Range;

use temper_models::{Members, MembersConfig};
use temper_nets::{TableInputs, TableMlpsConfig};

use super::StarParams;
use crate::fit::Observer;
use crate::table::stacking::{
    Blend, Folded, Job, REACH, RampCounts, Schedule, Thresholds, Trained, WEIGHT_DECAY,
};
use crate::table::{TableModel, loss_unit};
use crate::{Dataset, Device, Event, Result};

/// What each kind of member and the star are worth, out of fold. A loss is the log loss, or the MSE in the
/// target's units.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StarScores {
    /// Each kind, and last the star's own network.
    pub members: Vec<MemberScore>,
    /// The loss of the kinds' best blend.
    pub without_star: f64,
    /// The loss with the star.
    pub with_star: f64,
    /// Whether that is enough of a gain to keep it.
    pub keeps_star: bool,
}

/// One kind of member.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MemberScore {
    /// Its name.
    pub kind: &'static str,
    /// Its share of the model's answers.
    pub weight: f64,
    /// Its loss alone.
    pub loss: f64,
}

const HIDDEN: [usize; 2] = [128, 128];
const LEARNING_RATE: f64 = 0.003;
/// The star is kept if it lowers the loss by this share. Less would be the luck of choosing its best step.
const LEAST_STAR_GAIN: f64 = 0.002;

/// A kind of member. Smooth targets suit the plain one, and sharp thresholds the steps.
struct Kind {
    name: &'static str,
    ramps: RampCounts,
    /// Its hidden layers' widths are the usual ones divided by this. Without a divisor it has none.
    width_divisor: Option<usize>,
    reach: f32,
    /// A feature's starting scale follows its trees' gain to this power.
    gain_power: f64,
    /// What the ramps' starting scales are multiplied by.
    ramp_scale: f64,
    /// What the learning rate is multiplied by.
    rate_factor: f64,
    /// Its part of all the work.
    stretch: Range<f64>,
}

const PLAIN: Kind = Kind {
    name: "plain",
    ramps: RampCounts { steps: 0, edges: 0 },
    width_divisor: Some(1),
    reach: REACH,
    gain_power: 0.1,
    ramp_scale: 0.5,
    rate_factor: 1.0,
    stretch: 0.0..0.35,
};
const RAMPS: Kind = Kind {
    name: "ramps",
    ramps: RampCounts { steps: 24, edges: 96 },
    gain_power: 0.2,
    stretch: 0.35..0.7,
    ..PLAIN
};
const STEPS: Kind = Kind {
    name: "steps",
    ramps: RampCounts { steps: 64, edges: 0 },
    width_divisor: Some(2),
    gain_power: 0.5,
    ramp_scale: 1.0,
    rate_factor: 1.7,
    stretch: 0.7..0.85,
    ..PLAIN
};
const LINEAR: Kind = Kind {
    name: "linear",
    width_divisor: None,
    reach: 50.0,
    gain_power: 0.0,
    rate_factor: 3.0,
    stretch: 0.85..0.9,
    ..PLAIN
};
const KINDS: [Kind; 4] = [PLAIN, RAMPS, STEPS, LINEAR];
const STAR: Kind = Kind { name: "star", width_divisor: Some(2), stretch: 0.9..0.96, ..RAMPS };

/// One call of `fit`.
struct Run<'a> {
    params: &'a StarParams,
    folded: Folded<'a>,
    thresholds: Thresholds,
    priors: Vec<f64>,
}

/// The frozen kinds and the star's own network, blended.
struct Star {
    correction: Trained,
    blend: Blend,
    /// The loss of its own network alone.
    loss: f64,
}

pub(super) fn fit(
    params: &StarParams,
    dataset: &Dataset,
    device: Device,
    observer: &mut Observer<'_>,
) -> Result<TableModel> {
    let folded = Folded::new(dataset, params.d.max(2), params.seed, device)?;
    folded.tell_wild(observer)?;
    let run = Run { params, thresholds: Thresholds::new(&folded), priors: folded.priors(), folded };
    let kinds = KINDS.iter().enumerate().map(|(number, kind)| run.train(kind, number, &run.priors, observer));
    let mut members = kinds.collect::<Result<Vec<_>>>()?;
    let frozen = Vec::from_iter(members.iter().map(|kind| &kind.outputs[..]));
    let mut blend = Blend::fit(&run.priors, &frozen, &run.folded.truths);
    let star = run.star(&frozen, &blend, observer)?;
    let scores = run.scores(&frozen, &blend, &star);
    observer.tell(Event::Star(&scores))?;

    if scores.keeps_star {
        // The star's network is the first blend plus a correction, so its weight goes to all of them.
        let own = star.blend.weights[KINDS.len()];
        let weights =
            star.blend.weights.iter().zip(&blend.weights).map(|(weight, first)| weight + own * first);
        blend = Blend { weights: weights.chain([own]).collect(), ..star.blend };
        members.push(star.correction);
    }
    let folded = run.folded;
    folded.tell_score(&blend.outputs, observer)?;
    let interval = folded.interval(&blend.outputs, params.coverage, STAR.stretch.end..1.0, observer)?;
    let weighted = members.into_iter().zip(blend.weights).filter(|(_, weight)| *weight > 0.0);
    folded.model(folded.stack(weighted.map(|(kind, weight)| kind.weighted(weight)).collect(), interval))
}

/// It grows with the `rows`, but slowly enough that ten times as many take at most about ten times as long.
fn batch_size(rows: usize) -> usize {
    (rows / 48).clamp(32, 128).max(rows / 400).min(256)
}

impl Run<'_> {
    /// Trains members of `kind` that correct `offsets`. Its `number` sets their seed apart.
    fn train(
        &self,
        kind: &Kind,
        number: usize,
        offsets: &[f64],
        observer: &mut Observer<'_>,
    ) -> Result<Trained> {
        let Self { params, folded, .. } = self;
        let ramped = self.thresholds.ramps(kind.ramps);
        let widths = params.hidden.as_deref().unwrap_or(&HIDDEN);
        let config = TableMlpsConfig {
            inputs: TableInputs { reach: kind.reach, ..ramped.inputs.clone() },
            hidden: kind
                .width_divisor
                .iter()
                .flat_map(|divisor| widths.iter().map(|width| width.div_ceil(*divisor)))
                .collect(),
            outputs: folded.outputs(),
            dropout: params.dropout,
            seed: params.seed.wrapping_add(number as u64),
        };
        let scales = ramped.scales(kind.gain_power, kind.ramp_scale, &folded.device);
        let job = Job {
            members: Members::Mlps(config.init(&folded.device)?.with_scales(scales)),
            config: MembersConfig::Mlps(config),
            schedule: Schedule {
                learning_rate: kind.rate_factor * params.learning_rate.unwrap_or(LEARNING_RATE),
                weight_decay: params.weight_decay.unwrap_or(WEIGHT_DECAY),
                batch_size: params.batch_size.count().unwrap_or(batch_size(folded.rows())),
                epochs: params.epochs.count(),
            },
            offsets,
            stretch: kind.stretch.clone(),
        };
        folded.train(job, observer)
    }

    /// Trains one more network, which starts as the `blend` of the `frozen` kinds' out-of-fold outputs, and blends again.
    fn star(&self, frozen: &[&[f64]], blend: &Blend, observer: &mut Observer<'_>) -> Result<Star> {
        let correction = self.train(&STAR, KINDS.len(), &blend.outputs, observer)?;
        let terms = blend.outputs.iter().zip(&self.priors).zip(&correction.outputs);
        let own = Vec::from_iter(terms.map(|((blended, prior), correction)| blended - prior + correction));
        let blend = Blend::fit(&self.priors, &[frozen, &[&own]].concat(), &self.folded.truths);
        Ok(Star { loss: self.loss_alone(&own), correction, blend })
    }

    fn loss_alone(&self, outputs: &[f64]) -> f64 {
        self.folded
            .truths
            .loss(&Vec::from_iter(outputs.iter().zip(&self.priors).map(|(output, prior)| output + prior)))
    }

    fn scores(&self, frozen: &[&[f64]], blend: &Blend, star: &Star) -> StarScores {
        let unit = loss_unit(self.folded.encoder.outcome());
        // Without a correction, any gain would only be that of searching the weights again.
        let with_star = if star.correction.outputs.iter().any(|output| *output != 0.0) {
            star.blend.loss
        } else {
            blend.loss
        };
        let keeps_star = with_star < (1.0 - LEAST_STAR_GAIN) * blend.loss;
        let weights = if keeps_star { &star.blend.weights } else { &blend.weights };
        let total: f64 = weights.iter().sum();
        let losses = frozen.iter().map(|outputs| self.loss_alone(outputs)).chain([star.loss]);
        let members =
            KINDS.iter().chain([&STAR]).zip(losses).enumerate().map(|(place, (kind, loss))| MemberScore {
                kind: kind.name,
                weight: weights.get(place).map_or(0.0, |weight| weight / total),
                loss: unit * loss,
            });
        StarScores {
            members: members.collect(),
            without_star: unit * blend.loss,
            with_star: unit * with_star,
            keeps_star,
        }
    }
}
