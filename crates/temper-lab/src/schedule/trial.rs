//! Running one trial.

use temper_cli::{Result, catching};

use crate::context::Setting;
use crate::folder::Outcome;
use crate::study::Study;
use crate::{Experiment, TrialContext};

/// Runs trial `index` unless it is finished, and stores its outcome. Returns the cause if it failed.
pub(super) fn run<E: Experiment>(
    study: &Study<E>,
    index: usize,
    progress: &mut dyn FnMut(f64),
) -> Result<Option<String>> {
    let trial = &study.trials[index];
    let folder = study.trial_folder(index);
    let common = &study.settings.common;
    // Another process may have been given the same trial.
    let _lock = folder.lock()?;
    if folder.is_finished()? {
        return Ok(None);
    }
    let outcome = catching(|| {
        let setting = Setting {
            device: &study.device,
            seed: common.seed,
            checkpoint_seconds: common.checkpoint_seconds,
            save_models: common.save_models,
        };
        let mut context = TrialContext::start(setting, E::coordinates(trial), &folder, progress)?;
        let rows = E::run(&study.settings.config, &study.data.data, trial, &mut context)?;
        context.finish(&rows, study.device_label())
    });
    let outcome = outcome.unwrap_or_else(|cause| Outcome::Failed { cause: cause.to_string() });
    folder.conclude(&outcome)?;
    Ok(if let Outcome::Failed { cause } = outcome { Some(cause) } else { None })
}
