//! One trial: a cascade or a baseline, with a row of results for each finished stage.

use sumaug::Archive;
use temper::images::Recipe;
use temper_data::Split;
use temper_lab::{Failure, Row, TrialContext};

use crate::config::{ScheduleName, supply};
use crate::{Config, Trial};

pub(crate) fn run(
    config: &Config,
    data: &Split,
    trial: &Trial,
    context: &mut TrialContext<'_>,
) -> Result<Vec<Row>, Failure> {
    // Within a repeat, all methods see the same images and start from the same weights.
    let chosen = data
        .train
        .per_class(trial.per_class.count().unwrap_or(usize::MAX), context.seed("images", &["repeat"]));
    let share = if config.schedule == ScheduleName::Plateau { config.validation_share } else { 0.0 };
    let (train, validation) = chosen.hold_out(share, context.seed("validation", &["repeat"]));
    drop(chosen);
    let architecture = trial.network.architecture(
        train.shape(),
        data.classes.len(),
        context.seed("weights", &["repeat"]),
    )?;
    let device = context.device().clone();
    let training = config.recipe(trial.start_k, supply(trial.per_class.count(), data));
    let recipe = Recipe::new(training, architecture, &data.classes, &train, &device);

    let (mut cascade, mut rows) = (recipe.cascade(context.seed("order", &["repeat"]))?, Vec::new());
    if let Some(checkpoint) = context.take_checkpoint() {
        let archive = Archive::from_bytes(&checkpoint)?;
        cascade.restore(&archive)?;
        rows = serde_json::from_str(&archive.note::<String>("rows")?)?;
    }
    let or_blank = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
    while let Some(progress) = recipe.next_epoch(&mut cascade, &validation)? {
        if progress.ended_stage || progress.epoch % config.record_every == 0 {
            // The test error is only reported. Nothing is chosen by it.
            let test_error = recipe.error(cascade.model(), &data.test)?;
            let row =
                Row::new().with("epoch", progress.epoch).with("k", progress.k).with("steps", progress.steps);
            let row = row.with("learning_rate", progress.learning_rate).with("train_loss", progress.loss);
            let row = row
                .with("validation_error", or_blank(progress.validation_error))
                .with("test_error", test_error);
            context.record(&row.with("train_seconds", format_args!("{:.4}", progress.train_seconds)))?;
            if progress.ended_stage {
                let mixes =
                    config.tta_draws > 0 && progress.k > 1 && (progress.k == 2 || progress.k == trial.stop_k);
                let tta_error = mixes.then(|| recipe.mixed_error(cascade.model(), &data.test)).transpose()?;
                let row = Row::new()
                    .with("stop_k", progress.k)
                    .with("steps", progress.steps)
                    .with("test_error", test_error);
                rows.push(
                    row.with("tta_error", or_blank(tta_error))
                        .with("seconds", format_args!("{:.3}", context.seconds())),
                );
            }
        }
        let finished = serde_json::to_string(&rows)?;
        context.reached(recipe.share_done(&progress), || {
            let mut archive = cascade.checkpoint();
            archive.put_note("rows", finished);
            archive.to_bytes()
        })?;
    }
    context.offer_model(|| Ok(recipe.model(cascade.model())?.to_bytes()))?;
    Ok(rows)
}
