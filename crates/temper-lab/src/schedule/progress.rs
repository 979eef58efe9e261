//! The progress bar of a study.

use std::fmt::Display;
use std::sync::Mutex;

use indicatif::ProgressBar;
use temper_cli::console::{bar, note};

/// The progress of several trials, some of them under way.
pub(super) struct Progress {
    bar: ProgressBar,
    /// Trials ended, and each job's thousandths of its current trial.
    state: Mutex<(u64, Vec<u64>)>,
    trials: usize,
}

impl Progress {
    pub fn new(trials: usize, jobs: usize) -> Self {
        let bar = bar(1000 * trials as u64, "{msg} [{wide_bar}] {elapsed}, {eta} left");
        let progress = Self { bar, state: Mutex::new((0, vec![0; jobs])), trials };
        progress.update(0, 0.0, 0);
        progress
    }

    /// Job `job` has done `share` of its current trial.
    pub fn advance(&self, job: usize, share: f64) {
        self.update(job, share, 0);
    }

    pub fn end_trial(&self, job: usize) {
        self.update(job, 0.0, 1);
    }

    fn update(&self, job: usize, share: f64, ended: u64) {
        let Ok(mut state) = self.state.lock() else { return };
        state.0 += ended;
        state.1[job] = (1000.0 * share.clamp(0.0, 1.0)) as u64;
        self.bar.set_message(format!("{} of {} trials", state.0, self.trials));
        self.bar.set_position(1000 * state.0 + state.1.iter().sum::<u64>());
    }

    pub fn note(&self, line: impl Display) {
        self.bar.suspend(|| note(line));
    }
}
