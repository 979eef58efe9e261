//! A star of MLPs on a table.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use star_ensemble::{Comparison, Ensemble, Method, Optimizer, StarConfig};
use temper_data::dataset::{Encoder, Scaling};
use temper_models::Predictor;
use temper_nets::{Mlp, MlpConfig};

use super::{Examples, TableModel, Verdict, loss_unit};
use crate::divergence::LossWatch;
use crate::fit::Observer;
use crate::settings::{Auto, CountOr, Invalid};
use crate::{Dataset, Device, Event, Fit, Flow, Result};

/// The parameters of an ensemble of MLPs with batch norm, trained by Adam.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StarParams {
    /// How the members are trained and joined.
    pub method: Method,
    /// The number of frozen members, beside the last network.
    pub d: usize,
    /// The widths of a member's hidden layers.
    pub hidden: Vec<usize>,
    /// The share of units that is dropped in training.
    pub dropout: f64,
    /// Of each member. By default 30, but at least 300 steps and, unless that is under 5 epochs, at most 10,000.
    pub epochs: CountOr<Auto>,
    /// By default a 64th of the rows, but from 32 to 256.
    pub batch_size: CountOr<Auto>,
    /// Adam's rate.
    pub learning_rate: f64,
    /// Adam's weight decay.
    pub weight_decay: f64,
    /// The share of its epochs that a warm method's last network trains alone.
    pub warmup_share: f64,
    /// The share of the rows that a first fit leaves out, to measure the error on. The model is then trained on all.
    pub validation_share: f64,
    /// The seed of the starting weights, the split and the training.
    #[serde(skip)]
    pub seed: u64,
    /// Where to train; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for StarParams {
    fn default() -> Self {
        Self {
            method: Method::SnapStarShot,
            d: 5,
            hidden: vec![128, 64, 32, 16],
            dropout: 0.1,
            epochs: CountOr::new(None),
            batch_size: CountOr::new(None),
            learning_rate: 0.01,
            weight_decay: 0.0,
            warmup_share: 0.4,
            validation_share: 0.2,
            seed: 0,
            device: None,
        }
    }
}

impl StarParams {
    /// A member with so many `inputs` and `outputs`.
    ///
    /// # Errors
    /// If [`hidden`](Self::hidden) gives no network.
    pub fn member(&self, inputs: usize, outputs: usize) -> std::result::Result<MlpConfig, Invalid> {
        let widths = [&[inputs], &self.hidden[..], &[outputs]].concat();
        let member = MlpConfig::new(widths).with_batch_norm(true).with_dropout(self.dropout);
        member
            .check()
            .map_err(|error| Invalid { key: "hidden", problem: format!("gives no network: {error}") })?;
        Ok(member)
    }

    /// How each member is trained on a table of so many `rows`.
    pub fn training(&self, rows: usize) -> StarConfig {
        let batch_size = self.batch_size.count().unwrap_or((rows / 64).clamp(32, 256));
        let steps = rows.div_ceil(batch_size.max(1)).max(1);
        let epochs = self.epochs.count().unwrap_or((300 / steps).max(30).min((10_000 / steps).max(5)));
        StarConfig::new(Optimizer::adam().with_weight_decay(self.weight_decay), self.learning_rate)
            .with_epochs(epochs)
            .with_batch_size(batch_size)
            .with_warmup_share(self.warmup_share)
            .with_seed(self.seed)
    }

    /// [`Fit::check`], as the key at fault.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        Invalid::within("d", self.d, 1..=1000)?;
        Invalid::count("epochs", self.epochs.count().unwrap_or(1))?;
        // Batch norm has nothing to go on in a single row.
        Invalid::within("batch_size", self.batch_size.count().unwrap_or(2), 2..=i32::MAX as usize)?;
        Invalid::share("dropout", self.dropout)?;
        Invalid::share("warmup_share", self.warmup_share)?;
        Invalid::share("validation_share", self.validation_share)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::amount("weight_decay", self.weight_decay)?;
        self.member(1, 1).map(drop)
    }
}

impl Fit for StarParams {
    type Data = Dataset;
    type Model = TableModel;

    fn check(&self) -> Result<()> {
        Ok(self.check_keys()?)
    }

    fn fit_observed(
        &self,
        dataset: &Dataset,
        observer: &mut dyn FnMut(Event<'_>) -> Flow,
    ) -> Result<TableModel> {
        self.check()?;
        dataset.check_features_vary()?;
        let device = self.device.clone().unwrap_or_default();
        device.seed(self.seed);
        let mut run = Run { params: self, dataset, device: &device, observer: Observer::new(observer) };

        let all = dataset.rows();
        let (kept, held) = dataset.validation_split(all, self.validation_share, self.seed);
        let mut done = 0.0;
        if !held.is_empty() && kept.len() >= 2 {
            done = kept.len() as f64 / (kept.len() + all.len()) as f64;
            let first = run.train(&kept, 0.0..done)?;
            let unseen = Examples::new(dataset, &first.encoder, &held, &device)?;
            let outputs = first.ensemble.predict_values(&unseen.inputs)?.mean;
            let verdict = Verdict::new(dataset, first.encoder.outcome(), &held, outputs)?;
            run.observer.tell(Event::Validated { rows: held.len(), verdict: &verdict })?;
        }
        let Trained { encoder, member, ensemble, mut scores } = run.train(all, done..1.0)?;
        let unit = loss_unit(encoder.outcome());
        scores.members.iter_mut().chain([&mut scores.ensemble]).for_each(|score| score.loss *= unit);
        run.observer.tell(Event::Members { weights: ensemble.weights(), scores: &scores })?;
        Ok(TableModel {
            stored: temper_models::TableModel::new(encoder, Predictor::Ensemble(member, ensemble))?,
            device,
        })
    }
}

/// One call of `fit`.
struct Run<'a, 'o> {
    params: &'a StarParams,
    dataset: &'a Dataset,
    device: &'a Device,
    observer: Observer<'o>,
}

struct Trained {
    encoder: Encoder,
    member: MlpConfig,
    ensemble: Ensemble<2>,
    /// On its training rows.
    scores: star_ensemble::Scores,
}

impl Run<'_, '_> {
    /// Trains on `rows`, which is the `stretch` of all the work.
    fn train(&mut self, rows: &[usize], stretch: Range<f64>) -> Result<Trained> {
        let StarParams { method, d, .. } = *self.params;
        let encoder = self.dataset.encoder(rows, Scaling::Standard);
        let examples = Examples::new(self.dataset, &encoder, rows, self.device)?;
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
