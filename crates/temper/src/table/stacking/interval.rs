//! A regression's conformal interval, whose width follows the row.

use std::ops::Range;

use temper_models::{Members, MembersConfig, Term};
use temper_nets::TableMlpsConfig;

use super::{Folded, Job, REACH, Schedule, Truths, WEIGHT_DECAY};
use crate::Result;
use crate::divergence::LossWatch;
use crate::fit::Observer;

/// This share of the mean error is added to each, so that the logarithm of a lucky one stays near the others.
const ERROR_FLOOR: f64 = 0.2;
const HIDDEN: usize = 32;
const LEARNING_RATE: f64 = 0.005;

impl Folded<'_> {
    /// For a regression, members that predict the size of the errors of its out-of-fold `outputs`. Their weight
    /// makes the interval hold this share, `coverage`, of the targets.
    pub fn interval(
        &self,
        outputs: &[f64],
        coverage: f64,
        stretch: Range<f64>,
        observer: &mut Observer<'_>,
    ) -> Result<Option<Term>> {
        let Truths::Amounts(amounts) = &self.truths else { return Ok(None) };
        let errors =
            Vec::from_iter(amounts.iter().zip(outputs).map(|(amount, output)| (amount - output).abs()));
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let floor = (ERROR_FLOOR * mean(&errors)).max(f64::from(f32::EPSILON));
        let sizes = Vec::from_iter(errors.iter().map(|error| (error + floor).ln()));

        let inputs = self.plain_inputs(REACH);
        let config =
            TableMlpsConfig { inputs, hidden: vec![HIDDEN], outputs: 1, dropout: 0.0, seed: self.seed };
        let batch_size = (self.rows() / 32).clamp(32, 512);
        let job = Job {
            members: Members::Mlps(config.init(&self.device)?),
            config: MembersConfig::Mlps(config),
            schedule: Schedule {
                learning_rate: LEARNING_RATE,
                weight_decay: WEIGHT_DECAY,
                batch_size,
                epochs: None,
            },
            offsets: &vec![mean(&sizes); sizes.len()],
            stretch,
        };
        let targets = Truths::Amounts(sizes).targets(&self.device)?;
        let trained = self.train_on(&targets, LossWatch::of_scaled_amounts(), job, observer)?;
        let scores = errors.iter().zip(&trained.outputs).map(|(error, size)| error / size.exp());
        let weight = conformal_quantile(scores.collect(), coverage);
        Ok(Some(trained.weighted(weight)))
    }
}

/// The ⌈(n + 1) · coverage⌉-th smallest of the n `scores`, or the largest if there are too few.
fn conformal_quantile(mut scores: Vec<f64>, coverage: f64) -> f64 {
    let rank = (((scores.len() + 1) as f64 * coverage).ceil() as usize).clamp(1, scores.len());
    *scores.select_nth_unstable_by(rank - 1, f64::total_cmp).1
}
