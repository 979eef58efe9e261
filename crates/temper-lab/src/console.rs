//! What the user sees while a study runs. A closed pipe is no reason to stop, so writes may fail.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Writes a line of results to standard output.
pub(crate) fn print(line: impl Display) {
    writeln!(stdout(), "{line}").ok();
}

/// Writes a line about the run to standard error.
pub(crate) fn note(line: impl Display) {
    writeln!(stderr(), "{line}").ok();
}

/// A bar on standard error, which indicatif draws only on a terminal.
fn bar(len: u64, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).expect("the templates are constants").progress_chars("=> ");
    ProgressBar::new(len).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A progress callback for `temper_data`'s downloads, which shows a bar once one starts.
pub fn download_progress() -> impl FnMut(u64, u64) {
    let mut shown = None;
    move |done, total| {
        shown
            .get_or_insert_with(|| {
                bar(total, "downloading [{wide_bar}] {bytes} of {total_bytes}, {eta} left")
            })
            .set_position(done);
    }
}

/// A bar for one long piece of work, to be moved with `set_position` in thousandths.
pub(crate) fn work_bar() -> ProgressBar {
    bar(1000, "[{wide_bar}] {elapsed}, {eta} left")
}

/// The progress of several trials, some of them under way.
pub(crate) struct Progress {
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
