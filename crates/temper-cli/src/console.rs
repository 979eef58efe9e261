//! What the user sees while a program runs. A closed pipe is no reason to stop, so writes may fail.

use std::fmt::Display;
use std::io::{Write, stderr, stdout};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Writes a line of results to standard output.
pub fn print(line: impl Display) {
    writeln!(stdout(), "{line}").ok();
}

/// Writes a line about the run to standard error.
pub fn note(line: impl Display) {
    writeln!(stderr(), "{line}").ok();
}

/// A bar on standard error, which indicatif draws only on a terminal.
///
/// # Panics
/// If `template` is none of indicatif's.
pub fn bar(len: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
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
