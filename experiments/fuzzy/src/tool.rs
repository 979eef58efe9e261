//! `fit` and `predict` on a user's table.

use std::path::Path;

use burn::tensor::Device;
use fuzzy_nn::RfnnConfig;
use serde::{Deserialize, Serialize};
use temper_data::dataset::{Dataset, Scaling, TargetColumn};
use temper_data::table::Options;
use temper_lab::tabular::{self, TableKeys, TaskName, Verdict, examples};
use temper_lab::{Auto, CountOr, Failure, Predictions, Tool, ToolContext};
use temper_models::{Predictor, TableModel};
use temper_train::in_batches;

use crate::config::fitting;
use crate::{Config, FuzzyStudy};

/// The settings of `fit`. They mean what a study's do.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitConfig {
    target: TargetColumn,
    task: TaskName,
    #[serde(flatten)]
    table: Options,
    rules: Vec<usize>,
    epochs: CountOr<Auto>,
    batch_size: usize,
    learning_rate: f64,
    validation_share: f64,
}

impl Default for FitConfig {
    fn default() -> Self {
        let Config { target, task, table, epochs, batch_size, learning_rate, validation_share, .. } =
            Config::default();
        Self {
            target,
            task,
            table,
            rules: vec![5, 10, 20],
            epochs,
            batch_size,
            learning_rate,
            validation_share,
        }
    }
}

impl Tool for FuzzyStudy {
    const DATA: &'static str = tabular::DATA;
    type FitConfig = FitConfig;
    type Model = TableModel;

    fn fit(settings: &FitConfig, path: &Path, seed: u64, context: &ToolContext) -> Result<Vec<u8>, Failure> {
        let FitConfig { rules, epochs, batch_size, learning_rate, validation_share, .. } = settings.clone();
        let config =
            Config { rules, epochs, batch_size, learning_rate, validation_share, ..Config::default() };
        config.check()?;
        let keys = TableKeys { options: &settings.table, target: &settings.target, task: settings.task };
        let dataset = keys.read_and_tell(path, context)?;
        let (rows, training) = (dataset.rows(), config.training());
        let first = fitting("rules", &config.rules, rows.len())?[0];
        let (rules, done) = search(&config, &dataset, seed, context)?.unwrap_or((first, 0.0));

        let encoder = dataset.encoder(rows, Scaling::Range);
        let (inputs, targets) = examples(&dataset, &encoder, rows, context.device())?;
        let rfnn = RfnnConfig::new(encoder.inputs(), targets.outputs()).with_rules(rules).with_seed(seed);
        let epochs = training.epochs_on(rows.len()) as f64;
        let mut watch = tabular::loss_watch(&dataset);
        let network = training.fit(&rfnn, (&inputs, &targets), |epoch| {
            watch.see(epoch.loss);
            context.reached(done + (1.0 - done) * epoch.number as f64 / epochs);
        })?;
        watch.check(targets.loss(in_batches(&inputs, |batch| network.forward(batch)))?.into_scalar())?;
        context.note(format_args!(
            "Trained {rules} rules on all {} rows. `rules --model FILE` prints them.",
            rows.len()
        ));
        let rules = network.rules(&inputs, &targets)?;
        Ok(TableModel::new(encoder, Predictor::Rfnn(rfnn, network.into(), rules))?.to_bytes())
    }

    fn load_model(bytes: &[u8], device: &Device) -> Result<TableModel, Failure> {
        Ok(TableModel::from_bytes(bytes, device)?)
    }

    fn predict(
        model: &TableModel,
        path: &Path,
        context: &ToolContext,
        out: &mut Predictions<'_>,
    ) -> Result<(), Failure> {
        tabular::predict(model, path, context, out)
    }
}

/// The best number of rules, and the share of all the work that finding it took. `None` if there are too
/// few rows to hold some out.
fn search(
    config: &Config,
    dataset: &Dataset,
    seed: u64,
    context: &ToolContext,
) -> Result<Option<(usize, f64)>, Failure> {
    let (kept, held) = dataset.validation_split(dataset.rows(), config.validation_share, seed);
    let Some(rules) = fitting("rules", &config.rules, kept.len()).ok().filter(|_| !held.is_empty()) else {
        return Ok(None);
    };
    let (encoder, training) = (dataset.encoder(&kept, Scaling::Range), config.training());
    let [train, validation] = [&kept, &held].map(|rows| examples(dataset, &encoder, rows, context.device()));
    let (train, validation, searched) = (train?, validation?, rules.iter().sum::<usize>() as f64);
    let (share, mut done) = (rules.len() as f64 / (rules.len() + 1) as f64, 0.0);
    let rfnn = RfnnConfig::new(encoder.inputs(), train.1.outputs()).with_seed(seed);
    let found = training.search(
        (&rfnn, &rules),
        (&train.0, &train.1),
        (&validation.0, &validation.1),
        |rules, _| {
            done += share * rules as f64 / searched / training.epochs_on(kept.len()) as f64;
            context.reached(done);
        },
    )?;
    let verdict = Verdict::new(
        dataset,
        encoder.outcome(),
        &held,
        in_batches(&validation.0, |batch| found.network.forward(batch)),
    )?;
    let best = if rules.len() > 1 { format!(", the best of {rules:?}") } else { String::new() };
    context.note(format_args!(
        "On {} validation rows, with {} rules{best}: {verdict}",
        held.len(),
        found.config.rules
    ));
    Ok(Some((found.config.rules, share)))
}
