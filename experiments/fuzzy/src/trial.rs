//! One trial: search the model's setting on a validation split, train on all training rows, and test.

use std::time::Instant;

use burn::tensor::Tensor;
use fuzzy_nn::Rule;
use temper::table::{self, Verdict};
use temper_data::dataset::{Encoder, Scaling};
use temper_data::split::hold_out;
use temper_lab::{Failure, Row, TrialContext};
use temper_models::{Predictor, TableModel};
use temper_train::Batch;
use temper_train::metrics::Confusion;

use crate::models::{Answer, Job};
use crate::{Config, Data, Trial};

/// The report's membership plots show this many features, and this many rules in each.
const PLOTTED: [usize; 2] = [4, 6];
/// About this many epochs of a training are recorded.
const RECORDED_EPOCHS: f64 = 50.0;

pub(crate) fn run(
    config: &Config,
    data: &Data,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Row, Failure> {
    // All models see the same folds and the same noise.
    let (dataset, device) = (&data.dataset, context.device().clone());
    let (train_rows, test_rows) = data.split(config, trial.fold, context.seed("folds", &[]));
    let encoder = dataset.encoder(&train_rows, Scaling::Range);
    let noisy = |rows: &[usize], share: f64, purpose: &str| {
        let mut encoded = encoder.encode(dataset.table(), rows)?;
        encoded.add_noise(share, config.noise_deviation, context.seed(purpose, &["noise", "fold"]));
        Ok::<_, Failure>(table::tensor(encoded, &device))
    };
    let inputs = noisy(&train_rows, trial.noise, "noise")?;
    let test = noisy(&test_rows, if config.noisy_test { trial.noise } else { 0.0 }, "test noise")?;
    let (targets, seed) =
        (table::targets(dataset, &encoder, &train_rows, &device)?, context.seed("model", &["fold"]));
    let confusion =
        |rows: &[usize], scores: Tensor<2>| match Verdict::new(dataset, encoder.outcome(), rows, scores)? {
            Verdict::Classes(confusion) => Ok::<_, Failure>(confusion),
            Verdict::Amounts(_) => Err("a study scores classifiers".into()),
        };

    let (places, labels) = (Vec::from_iter(0..train_rows.len()), dataset.labels(&train_rows));
    let (kept, held) =
        hold_out(&places, labels.as_deref(), config.validation_share, context.seed("validation", &["fold"]));
    let choice = config
        .candidates(trial.model, kept.len())
        .ok()
        .filter(|(_, values)| values.len() > 1 && !held.is_empty());
    let searches = choice.is_some();
    let (name, candidates) = choice.map_or_else(|| config.candidates(trial.model, places.len()), Ok)?;
    let accuracies = context.take_checkpoint().map(|bytes| serde_json::from_slice(&bytes)).transpose()?;
    let mut stages = Stages {
        context,
        accuracies: accuracies.unwrap_or_default(),
        count: if searches { candidates.len() + 1 } else { 1 },
    };
    for setting in candidates.iter().skip(stages.accuracies.len()).filter(|_| searches) {
        let [kept, held] = [&kept, &held].map(|samples| Batch { samples, seed });
        let job = Job {
            config,
            inputs: &kept.of(&inputs),
            targets: &targets.of(kept),
            unseen: &held.of(&inputs),
            seed,
        };
        let scores = stages.run(&format!("search, {name} {setting}"), &job, trial, *setting)?.scores;
        let rows = Vec::from_iter(held.samples.iter().map(|place| train_rows[*place]));
        stages.accuracies.push(confusion(&rows, scores)?.accuracy());
    }
    let best = stages
        .accuracies
        .iter()
        .enumerate()
        .rev()
        .max_by(|a, b| a.1.total_cmp(b.1))
        .map_or(0, |(best, _)| best);
    let job = Job { config, inputs: &inputs, targets: &targets, unseen: &test, seed };
    let Answer { scores, columns, rfnn } = stages.run("final", &job, trial, candidates[best])?;

    let (confusion, is_shown) = (confusion(&test_rows, scores)?, trial.noise == config.noise_levels[0]);
    if is_shown && trial.model == config.models[0] {
        add_confusion(&confusion, context);
    }
    if let Some((rfnn, network)) = rfnn {
        let rules = network.rules(&inputs, &targets)?;
        if is_shown && trial.fold == 0 {
            add_memberships(&rules, &encoder, context);
        }
        context.offer_model(|| {
            Ok(TableModel::new(encoder, Predictor::Rfnn(rfnn, network.into(), rules))?.to_bytes())
        })?;
    }
    let row = Row::new()
        .with("dataset", &data.name)
        .with("accuracy", confusion.accuracy())
        .with("macro_f1", confusion.macro_f1());
    Ok(row.with("setting", format_args!("{name} {}", candidates[best])).join(&columns))
}

/// A trial's trainings. A checkpoint holds the validation accuracies of those that are finished.
struct Stages<'a, 'b> {
    context: &'a mut TrialContext<'b>,
    accuracies: Vec<f64>,
    count: usize,
}

impl Stages<'_, '_> {
    fn run(&mut self, stage: &str, job: &Job<'_>, trial: &Trial, setting: f64) -> Result<Answer, Failure> {
        let (started, mut history, mut outcome) = (Instant::now(), Vec::new(), Ok(()));
        let state = serde_json::to_vec(&self.accuracies)?;
        let answer = job.run(trial.model, setting, &mut |share, epoch| {
            let seconds = started.elapsed().as_secs_f64();
            history.extend(epoch.map(|epoch| (epoch, seconds)));
            let done = (self.accuracies.len() as f64 + share) / self.count as f64;
            outcome = std::mem::replace(&mut outcome, Ok(()))
                .and_then(|()| self.context.reached(done, || state.clone()));
        });
        outcome?;
        // Only now, so that no checkpoint holds the history of half a training.
        let stride = (history.len() as f64 / RECORDED_EPOCHS).ceil() as usize;
        for (epoch, seconds) in history
            .iter()
            .filter(|(epoch, _)| epoch.number.is_multiple_of(stride) || epoch.number == history.len())
        {
            let row =
                Row::new().with("stage", stage).with("epoch", epoch.number).with("train_loss", epoch.loss);
            self.context.record(&row.with("train_seconds", format_args!("{seconds:.4}")))?;
        }
        answer
    }
}

fn add_confusion(confusion: &Confusion, context: &mut TrialContext<'_>) {
    for (truth, counts) in confusion.counts.iter().enumerate() {
        for (predicted, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            context.add_detail(
                &Row::new().with("truth", truth).with("predicted", predicted).with("count", count),
            );
        }
    }
}

/// The sets of the rules that fire most, in the features where their centres differ most.
fn add_memberships(rules: &[Rule], encoder: &Encoder, context: &mut TrialContext<'_>) {
    let (mut shown, units) = (Vec::from_iter((1..).zip(rules)), encoder.input_units());
    shown.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    shown.truncate(PLOTTED[1]);
    let spread = |feature: usize| {
        shown.iter().map(|(_, rule)| (rule.centres[feature] - shown[0].1.centres[feature]).abs()).sum::<f64>()
    };
    let mut features = Vec::from_iter((0..units.len()).filter(|feature| units[*feature].1[1] > 0.0));
    features.sort_by(|a, b| spread(*b).total_cmp(&spread(*a)));
    for feature in features.into_iter().take(PLOTTED[0]) {
        let (name, [centre, unit]) = &units[feature];
        for (number, rule) in &shown {
            let row = Row::new().with("feature", name).with("low", centre - unit).with("high", centre + unit);
            let row = row
                .with("rule", number)
                .with("share", rule.share)
                .with("centre", centre + unit * rule.centres[feature]);
            context.add_detail(&row.with("width", unit * rule.widths[feature]));
        }
    }
}
