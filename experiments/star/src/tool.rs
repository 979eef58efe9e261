//! `fit` and `predict` on a user's table.

use std::path::Path;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use star_ensemble::{Ensemble, Method};
use temper_data::dataset::{Dataset, Encoder, Scaling, TargetColumn};
use temper_data::table::Options;
use temper_lab::tabular::{self, TableKeys, TaskName, Verdict, examples, significant};
use temper_lab::{Auto, CountOr, Failure, Predictions, SummaryTable, Tool, ToolContext};
use temper_models::{Predictor, TableModel};

use crate::trial::{loss_unit, of_mlps};
use crate::{Config, StarStudy};

/// The settings of `fit`. Those that a study has too mean the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitConfig {
    target: TargetColumn,
    task: TaskName,
    #[serde(flatten)]
    table: Options,
    method: Method,
    d: usize,
    hidden: Vec<usize>,
    dropout: f64,
    epochs: CountOr<Auto>,
    batch_size: CountOr<Auto>,
    learning_rate: f64,
    weight_decay: f64,
    warmup_share: f64,
    /// The share of the rows that a first fit leaves out, to measure the error on.
    validation_share: f64,
}

impl Default for FitConfig {
    fn default() -> Self {
        let Config {
            target, task, table, hidden, dropout, learning_rate, weight_decay, warmup_share, ..
        } = Config::default();
        let (method, epochs, batch_size) = (Method::SnapStarShot, CountOr::new(None), CountOr::new(None));
        Self {
            target,
            task,
            table,
            method,
            d: 5,
            hidden,
            dropout,
            epochs,
            batch_size,
            learning_rate,
            weight_decay,
            warmup_share,
            validation_share: 0.2,
        }
    }
}

impl FitConfig {
    /// The study that trains this way on a table of `rows`.
    fn as_study(&self, rows: usize) -> Config {
        let Self { method, d, dropout, learning_rate, weight_decay, warmup_share, .. } = *self;
        let batch_size = self.batch_size.count().unwrap_or((rows / 64).clamp(32, 256));
        // Thirty epochs, but at least 300 steps and, unless that is under 5 epochs, at most 10,000.
        let steps = rows.div_ceil(batch_size.max(1)).max(1);
        let epochs = self.epochs.count().unwrap_or((300 / steps).max(30).min((10_000 / steps).max(5)));
        let (methods, d, hidden) = (vec![method], vec![d], self.hidden.clone());
        Config {
            methods,
            d,
            hidden,
            dropout,
            epochs,
            batch_size,
            learning_rate,
            weight_decay,
            warmup_share,
            ..Config::default()
        }
    }
}

impl Tool for StarStudy {
    const DATA: &'static str = tabular::DATA;
    type FitConfig = FitConfig;
    type Model = TableModel;

    fn fit(settings: &FitConfig, path: &Path, seed: u64, context: &ToolContext) -> Result<Vec<u8>, Failure> {
        settings.as_study(1).check()?;
        temper_lab::Invalid::share("validation_share", settings.validation_share)?;
        let keys = TableKeys { options: &settings.table, target: &settings.target, task: settings.task };
        let dataset = keys.read_and_tell(path, context)?;
        let (all, config) = (dataset.rows(), settings.as_study(dataset.rows().len()));
        let (kept, held) = dataset.validation_split(all, settings.validation_share, seed);
        let first_share = if held.is_empty() || kept.len() < 2 {
            0.0
        } else {
            kept.len() as f64 / (kept.len() + all.len()) as f64
        };
        if first_share > 0.0 {
            let (encoder, ensemble) = train(&config, &dataset, &kept, seed, context, [0.0, first_share])?;
            let predictions =
                ensemble.predict_values(&examples(&dataset, &encoder, &held, context.device())?.0)?.mean;
            let verdict = Verdict::new(&dataset, encoder.outcome(), &held, predictions)?;
            context.note(format_args!("On {} rows that a first fit did not see: {verdict}", held.len()));
        }
        let (encoder, ensemble) = train(&config, &dataset, all, seed, context, [first_share, 1.0])?;
        context.note(members(&dataset, &encoder, &ensemble, context)?);
        let predictor = Predictor::Ensemble(config.mlp(&encoder)?, ensemble);
        Ok(TableModel::new(encoder, predictor)?.to_bytes())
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

/// Trains on `rows`, while the progress bar goes `from` one share `to` another.
fn train(
    config: &Config,
    dataset: &Dataset,
    rows: &[usize],
    seed: u64,
    context: &ToolContext,
    [from, to]: [f64; 2],
) -> Result<(Encoder, Ensemble<2>), Failure> {
    let encoder = dataset.encoder(rows, Scaling::Standard);
    let data = examples(dataset, &encoder, rows, context.device())?;
    let mut comparison = of_mlps(config.training(seed), &config.mlp(&encoder)?, &data)?;
    let work = comparison.work(config.grid()) as f64;
    let mut watch = tabular::loss_watch(dataset);
    let fitted = comparison.fit_observed(config.methods[0], config.d[0], |progress| {
        context.reached(from + (to - from) * progress.work_done as f64 / work);
        watch.see(progress.epoch.loss);
        Ok::<_, Failure>(())
    })?;
    watch.check(fitted.ensemble.score(&data.0, &data.1)?.ensemble.loss)?;
    Ok((encoder, fitted.ensemble))
}

fn members(
    dataset: &Dataset,
    encoder: &Encoder,
    ensemble: &Ensemble<2>,
    context: &ToolContext,
) -> Result<SummaryTable, Failure> {
    let (inputs, targets) = examples(dataset, encoder, dataset.rows(), context.device())?;
    let (scores, unit) = (ensemble.score(&inputs, &targets)?, loss_unit(encoder.outcome()));
    let weights =
        (1..).zip(ensemble.weights()).map(|(member, weight)| [format!("{member}"), format!("{weight:.3}")]);
    let rows =
        weights.chain([["all".into(), String::new()]]).zip(scores.members.iter().chain([&scores.ensemble]));
    Ok(SummaryTable {
        title: format!("The saved model, on the {} rows that it was trained on", dataset.rows().len()),
        header: ["member", "weight", if targets.are_classes() { "accuracy" } else { "MSE" }]
            .map(String::from)
            .into(),
        rows: rows
            .map(|([member, weight], score)| {
                vec![member, weight, significant(score.accuracy.unwrap_or(unit * score.loss), 4)]
            })
            .collect(),
    })
}
