//! The paper's methods on a table.

use std::ops::Range;

use star_ensemble::{Comparison, Ensemble, Method, Optimizer, StarConfig};
use temper_data::dataset::{Encoder, Outcome, Scaling};
use temper_models::Predictor;
use temper_nets::{Mlp, MlpConfig};

use super::StarParams;
use crate::divergence::LossWatch;
use crate::fit::Observer;
use crate::predictions::finite;
use crate::settings::Invalid;
use crate::table::stacking::Truths;
use crate::table::{Examples, TableModel, Validation, loss_unit};
use crate::{Dataset, Device, Event, Result};

impl StarParams {
    /// The paper's widths of the hidden layers.
    pub const PAPER_HIDDEN: [usize; 4] = [128, 64, 32, 16];
    /// The paper's rate of Adam.
    pub const PAPER_RATE: f64 = 0.01;

    /// A member of the paper's methods, with so many `inputs` and `outputs`.
    ///
    /// # Errors
    /// If [`hidden`](Self::hidden) gives no network.
    pub fn member(&self, inputs: usize, outputs: usize) -> std::result::Result<MlpConfig, Invalid> {
        let widths = [&[inputs], self.hidden.as_deref().unwrap_or(&Self::PAPER_HIDDEN), &[outputs]].concat();
        let member = MlpConfig::new(widths).with_batch_norm(true).with_dropout(self.dropout);
        member
            .check()
            .map_err(|error| Invalid { key: "hidden", problem: format!("gives no network: {error}") })?;
        Ok(member)
    }

    /// How the paper's methods train each member on a table of so many `rows`.
    pub fn training(&self, rows: usize) -> StarConfig {
        let batch_size = self.batch_size.count().unwrap_or((rows / 64).clamp(32, 256));
        let steps = rows.div_ceil(batch_size.max(1)).max(1);
        let epochs = self.epochs.count().unwrap_or((300 / steps).max(30).min((10_000 / steps).max(5)));
        let optimizer = Optimizer::adam().with_weight_decay(self.weight_decay.unwrap_or(0.0));
        StarConfig::new(optimizer, self.learning_rate.unwrap_or(Self::PAPER_RATE))
            .with_epochs(epochs)
            .with_batch_size(batch_size)
            .with_warmup_share(self.warmup_share)
            .with_seed(self.seed)
    }
}

/// One call of `fit`.
pub(super) struct Run<'a, 'o> {
    pub params: &'a StarParams,
    pub method: Method,
    pub dataset: &'a Dataset,
    pub device: Device,
    pub observer: Observer<'o>,
}

struct Trained {
    encoder: Encoder,
    member: MlpConfig,
    ensemble: Ensemble<2>,
    /// On its training rows.
    scores: star_ensemble::Scores,
}

impl Run<'_, '_> {
    /// Scores a first fit on held-out rows, and then trains on all.
    pub fn fit(mut self) -> Result<TableModel> {
        let all = self.dataset.rows();
        let (kept, held) = self.dataset.validation_split(all, self.params.validation_share, self.params.seed);
        let mut done = 0.0;
        if !held.is_empty() && kept.len() >= 2 {
            done = kept.len() as f64 / (kept.len() + all.len()) as f64;
            let first = self.train(&kept, 0.0..done)?;
            let validation = self.validate(&first, &held)?;
            self.observer.tell(Event::Validated(&validation))?;
        }
        let Trained { encoder, member, ensemble, mut scores } = self.train(all, done..1.0)?;
        let unit = loss_unit(encoder.outcome());
        scores.members.iter_mut().chain([&mut scores.ensemble]).for_each(|score| score.loss *= unit);
        self.observer.tell(Event::Members { weights: ensemble.weights(), scores: &scores })?;
        let stored = temper_models::TableModel::new(encoder, Predictor::Ensemble(member, ensemble))?;
        Ok(TableModel { stored, device: self.device })
    }

    fn validate(&self, Trained { encoder, ensemble, .. }: &Trained, rows: &[usize]) -> Result<Validation> {
        let inputs = Examples::new(self.dataset, encoder, rows, &self.device)?.inputs;
        let (truths, prediction) = match encoder.outcome() {
            Outcome::Classes(names) => {
                let labels = self.dataset.labels(rows).unwrap_or_default();
                (Truths::Classes { labels, classes: names.len() }, ensemble.predict_probabilities(&inputs)?)
            }
            Outcome::Amount { mean, deviation } => {
                let scaled = self.dataset.amounts(rows).into_iter().map(|amount| (amount - mean) / deviation);
                (Truths::Amounts(scaled.collect()), ensemble.predict_values(&inputs)?)
            }
        };
        Validation::new(encoder, &truths, &finite(prediction.mean)?, None)
    }

    /// Trains on `rows`, which is the `stretch` of all the work.
    fn train(&mut self, rows: &[usize], stretch: Range<f64>) -> Result<Trained> {
        let method = self.method;
        let d = self.params.d;
        let encoder = self.dataset.encoder(rows, Scaling::Standard);
        let examples = Examples::new(self.dataset, &encoder, rows, &self.device)?;
        let member = self.params.member(encoder.inputs(), encoder.outcome().outputs())?;
        let make = {
            let member = member.clone();
            let device = self.device.clone();
            move |seed| member.clone().with_seed(seed).init(&device)
        };
        let training = self.params.training(self.dataset.rows().len());
        let mut comparison = Comparison::try_new(training, make, Mlp::forward, examples.pair())?;

        let work = comparison.work([(method, d)]) as f64;
        let mut watch = LossWatch::of_table(self.dataset);
        let fitted = comparison.fit_observed(method, d, |progress| {
            watch.see(progress.epoch.loss);
            let share = stretch.start + (stretch.end - stretch.start) * progress.work_done as f64 / work;
            self.observer.tell(Event::Progress(share))
        })?;
        let scores = fitted.ensemble.score(&examples.inputs, &examples.targets)?;
        watch.check(scores.ensemble.loss)?;
        Ok(Trained { encoder, member, ensemble: fitted.ensemble, scores })
    }
}
