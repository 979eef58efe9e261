//! Getting through a list of trials, in this process or in several.

mod pool;
mod progress;
mod trial;
mod worker;

pub(crate) use pool::in_workers;
pub(crate) use worker::serve;

use crate::study::Study;
use crate::{Experiment, Row};
use progress::Progress;
use temper_cli::Result;

/// Runs `pending` one by one, and returns how many failed.
pub(crate) fn in_process<E: Experiment>(study: &Study<E>, pending: &[usize]) -> Result<usize> {
    let (progress, mut failed) = (Progress::new(pending.len(), 1), 0);
    for index in pending {
        let failure = trial::run(study, *index, &mut |share| progress.advance(0, share))?;
        failed += announce(&progress, 0, &E::coordinates(&study.trials[*index]), failure);
    }
    Ok(failed)
}

/// Shows that a trial has ended, and returns 1 if it failed.
fn announce(progress: &Progress, job: usize, coordinates: &Row, failure: Option<String>) -> usize {
    progress.end_trial(job);
    failure.map_or(0, |cause| {
        progress.note(format_args!("Trial failed ({coordinates}): {cause}"));
        1
    })
}
