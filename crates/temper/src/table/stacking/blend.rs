//! The weights of members, by their out-of-fold outputs.

use temper_train::Targets;

use super::matrix;
use crate::{Device, Result};

/// Each weight is searched so many times in turn.
const ROUNDS: usize = 3;
/// The most that calibration multiplies logits by in one round.
const MAX_SHARPENING: f64 = 2.0;
/// A smaller weight does not pay for its members' time in `predict`.
const LEAST_WEIGHT: f64 = 0.02;

/// The rows' targets, on the host.
pub(crate) enum Truths {
    Classes {
        labels: Vec<u32>,
        classes: usize,
    },
    /// Scaled.
    Amounts(Vec<f64>),
}

impl Truths {
    pub fn targets(&self, device: &Device) -> Result<Targets> {
        Ok(match self {
            Self::Classes { labels, classes } => Targets::classes(labels, *classes, device)?,
            Self::Amounts(amounts) => Targets::values(matrix(amounts, amounts.len(), device)),
        })
    }

    /// The amounts, or a 1 for each row's class among zeros: `[rows, outputs]`.
    pub fn dense(&self) -> Vec<f32> {
        match self {
            Self::Classes { labels, classes } => {
                let row = |label: u32| (0..*classes).map(move |class| f32::from(class == label as usize));
                labels.iter().copied().flat_map(row).collect()
            }
            Self::Amounts(amounts) => amounts.iter().map(|amount| *amount as f32).collect(),
        }
    }

    /// The probabilities or the values that `outputs` stand for.
    pub fn answers(&self, outputs: &[f64]) -> Vec<f64> {
        let Self::Classes { classes, .. } = self else { return outputs.to_vec() };
        let rows = outputs.chunks(*classes).flat_map(|logits| {
            let total = log_sum_exp(logits);
            logits.iter().map(move |logit| (logit - total).exp())
        });
        rows.collect()
    }

    /// The mean cross-entropy or squared error of `outputs`, `[rows, outputs]`.
    pub fn loss(&self, outputs: &[f64]) -> f64 {
        self.doubting_loss(outputs, 0.0)
    }

    /// The loss if so many of the labels were drawn at random instead.
    fn doubting_loss(&self, outputs: &[f64], doubted: f64) -> f64 {
        match self {
            Self::Classes { labels, classes } => {
                let doubt = doubted / (labels.len() as f64 + doubted);
                let losses = outputs.chunks(*classes).zip(labels).map(|(logits, label)| {
                    let mean = logits.iter().sum::<f64>() / *classes as f64;
                    log_sum_exp(logits) - (1.0 - doubt) * logits[*label as usize] - doubt * mean
                });
                losses.sum::<f64>() / labels.len() as f64
            }
            Self::Amounts(amounts) => {
                let errors = outputs.iter().zip(amounts).map(|(output, amount)| (output - amount).powi(2));
                errors.sum::<f64>() / amounts.len() as f64
            }
        }
    }
}

fn log_sum_exp(logits: &[f64]) -> f64 {
    let largest = logits.iter().copied().fold(f64::MIN, f64::max);
    largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f64>().ln()
}

/// `priors + Σ weight · outputs`, with the weights of the lowest loss. They are not negative. For a regression
/// they sum to 1, and for classes their sum is one over the temperature that calibrates the probabilities.
pub(crate) struct Blend {
    pub weights: Vec<f64>,
    /// `[rows, outputs]`.
    pub outputs: Vec<f64>,
    pub loss: f64,
}

impl Blend {
    /// `priors` and each of `members` are `[rows, outputs]`.
    pub fn fit(priors: &[f64], members: &[&[f64]], truths: &Truths) -> Self {
        let outputs_of = |weights: &[f64]| {
            let mut sums = priors.to_vec();
            for (weight, outputs) in weights.iter().zip(members) {
                sums.iter_mut().zip(*outputs).for_each(|(sum, output)| *sum += weight * output);
            }
            sums
        };
        // Were no label in doubt, rows that are all answered right would drive the probabilities to 0 and 1.
        let loss_of = |weights: &[f64]| truths.doubting_loss(&outputs_of(weights), 1.0);
        let mut weights = vec![(members.len() as f64).recip(); members.len()];
        for _ in 0..ROUNDS {
            for member in (0..members.len()).filter(|_| members.len() > 1) {
                let share = least(0.0, 1.0, |share| loss_of(&with_share(&weights, member, share)));
                weights = with_share(&weights, member, if share < LEAST_WEIGHT { 0.0 } else { share });
            }
            if matches!(truths, Truths::Classes { .. }) {
                let times = |factor: f64| Vec::from_iter(weights.iter().map(|weight| weight * factor));
                weights =
                    times(least(MAX_SHARPENING.recip(), MAX_SHARPENING, |factor| loss_of(&times(factor))));
            }
        }
        let outputs = outputs_of(&weights);
        Self { loss: truths.loss(&outputs), weights, outputs }
    }
}

/// `weights`, of whose sum `member` has this `share`. The others keep their proportions.
fn with_share(weights: &[f64], member: usize, share: f64) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let others = total - weights[member];
    let part =
        |weight: f64| if others > 0.0 { weight / others } else { ((weights.len() - 1) as f64).recip() };
    let shares = weights
        .iter()
        .enumerate()
        .map(|(place, weight)| if place == member { share } else { (1.0 - share) * part(*weight) });
    shares.map(|share| share * total).collect()
}

/// Where between `low` and `high` the convex `loss` is least, by golden sections, to a 300th of the way.
fn least(mut low: f64, mut high: f64, loss: impl Fn(f64) -> f64) -> f64 {
    const SECTIONS: usize = 12;
    let golden = (5f64.sqrt() - 1.0) / 2.0;
    let mut inner = low + golden * (high - low);
    let mut inner_loss = loss(inner);
    for _ in 0..SECTIONS {
        let mirrored = low + high - inner;
        let mirrored_loss = loss(mirrored);
        let worse = if mirrored_loss < inner_loss {
            inner_loss = mirrored_loss;
            std::mem::replace(&mut inner, mirrored)
        } else {
            mirrored
        };
        if worse < inner { low = worse } else { high = worse }
    }
    inner
}
