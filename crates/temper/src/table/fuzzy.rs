//! The robust fuzzy network on a table.

use fuzzy_nn::{RfnnConfig, Training};
use serde::{Deserialize, Serialize};
use temper_data::dataset::Scaling;
use temper_models::Predictor;
use temper_train::in_batches;

use super::{Examples, TableModel, Verdict};
use crate::divergence::LossWatch;
use crate::fit::Observer;
use crate::settings::{Auto, CountOr, Invalid};
use crate::{Dataset, Device, Event, Fit, Flow, Result};

/// The parameters of a robust fuzzy network, whose rules can be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FuzzyParams {
    /// The numbers of rules to try. The one with the lowest validation loss is trained again on all rows.
    pub rules: Vec<usize>,
    /// By default as many as make 3,000 steps, or 800 under 3,000 rows.
    pub epochs: CountOr<Auto>,
    /// Rows per step.
    pub batch_size: usize,
    /// Adam's starting rate, which falls along a cosine.
    pub learning_rate: f64,
    /// The share of the rows that the number of rules is chosen on.
    pub validation_share: f64,
    /// The seed of the starting weights, the split and the training.
    #[serde(skip)]
    pub seed: u64,
    /// Where to train; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for FuzzyParams {
    fn default() -> Self {
        let Training { learning_rate, batch_size, .. } = Training::default();
        Self {
            rules: vec![5, 10, 20],
            epochs: CountOr::new(None),
            batch_size,
            learning_rate,
            validation_share: 0.2,
            seed: 0,
            device: None,
        }
    }
}

/// Those numbers of `rules`, the value of `key`, that so many `rows` can support.
///
/// # Errors
/// If there is none.
pub fn fitting_rules(
    key: &'static str,
    rules: &[usize],
    rows: usize,
) -> std::result::Result<Vec<usize>, Invalid> {
    let fitting = Vec::from_iter(rules.iter().copied().filter(|rules| *rules <= rows));
    let problem = format_args!("asks for more rules than the {rows} rows that there are to train on");
    Invalid::unless(!fitting.is_empty(), key, problem)?;
    Ok(fitting)
}

/// The outcome of the search for the number of rules.
struct Choice {
    rules: usize,
    /// The share of all the work that it took.
    work: f64,
}

impl FuzzyParams {
    fn training(&self) -> Training {
        Training::default()
            .with_learning_rate(self.learning_rate)
            .with_batch_size(self.batch_size)
            .with_epochs(self.epochs.count())
    }

    /// `None` if there are too few rows to hold some out.
    fn choose(
        &self,
        dataset: &Dataset,
        device: &Device,
        observer: &mut Observer<'_>,
    ) -> Result<Option<Choice>> {
        let (kept, held) = dataset.validation_split(dataset.rows(), self.validation_share, self.seed);
        let Some(candidates) =
            fitting_rules("rules", &self.rules, kept.len()).ok().filter(|_| !held.is_empty())
        else {
            return Ok(None);
        };
        let encoder = dataset.encoder(&kept, Scaling::Range);
        let train = Examples::new(dataset, &encoder, &kept, device)?;
        let validation = Examples::new(dataset, &encoder, &held, device)?;
        let config = RfnnConfig::new(encoder.inputs(), train.targets.outputs()).with_seed(self.seed);

        let training = self.training();
        let work = candidates.len() as f64 / (candidates.len() + 1) as f64;
        let work_per_rule = work / (candidates.iter().sum::<usize>() * training.epochs_on(kept.len())) as f64;
        let mut done = 0.0;
        let found =
            training.search((&config, &candidates), train.pair(), validation.pair(), |rules, _| {
                done += work_per_rule * rules as f64;
                observer.flow(Event::Progress(done))
            })?;
        observer.check()?;
        let outputs = in_batches(&validation.inputs, |batch| found.network.forward(batch));
        let verdict = Verdict::new(dataset, encoder.outcome(), &held, outputs)?;
        let rules = found.config.rules;
        observer.tell(Event::RulesChosen {
            rules,
            candidates: &candidates,
            rows: held.len(),
            verdict: &verdict,
        })?;
        Ok(Some(Choice { rules, work }))
    }
}

impl Fit for FuzzyParams {
    type Data = Dataset;
    type Model = TableModel;

    fn check(&self) -> Result<()> {
        Invalid::axis("rules", &self.rules)?;
        self.rules.iter().try_for_each(|rules| Invalid::within("rules", *rules, 1..=10_000))?;
        Invalid::count("epochs", self.epochs.count().unwrap_or(1))?;
        Invalid::count("batch_size", self.batch_size)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Ok(Invalid::share("validation_share", self.validation_share)?)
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
        let mut observer = Observer::new(observer);
        let rows = dataset.rows();
        let first = Choice { rules: fitting_rules("rules", &self.rules, rows.len())?[0], work: 0.0 };
        let choice = self.choose(dataset, &device, &mut observer)?.unwrap_or(first);

        let encoder = dataset.encoder(rows, Scaling::Range);
        let examples = Examples::new(dataset, &encoder, rows, &device)?;
        let config = RfnnConfig::new(encoder.inputs(), examples.targets.outputs())
            .with_rules(choice.rules)
            .with_seed(self.seed);
        let training = self.training();
        let work_per_epoch = (1.0 - choice.work) / training.epochs_on(rows.len()) as f64;
        let mut watch = LossWatch::of_table(dataset);
        let network = training.fit(&config, examples.pair(), |epoch| {
            watch.see(epoch.loss);
            observer.flow(Event::Progress(choice.work + work_per_epoch * epoch.number as f64))
        })?;
        observer.check()?;
        watch.check(
            examples
                .targets
                .loss(in_batches(&examples.inputs, |batch| network.forward(batch)))?
                .into_scalar(),
        )?;

        let rules = network.rules(&examples.inputs, &examples.targets)?;
        let predictor = Predictor::Rfnn(config, network.into(), rules);
        Ok(TableModel { stored: temper_models::TableModel::new(encoder, predictor)?, device })
    }
}
