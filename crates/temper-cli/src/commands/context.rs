//! A running command's device, and its line to the user.

use std::fmt::Display;

use indicatif::ProgressBar;
use temper::evaluation::significant;
use temper::{Device, Event, Options};

use super::arguments::Applied;
use crate::layers::{Layers, table_of};
use crate::report::SummaryTable;
use crate::{Machine, Result, console};

/// A running command's device, and its line to the user.
#[derive(Debug)]
pub struct ToolContext {
    device: Device,
    bar: ProgressBar,
}

impl ToolContext {
    pub(super) fn new(machine: &Machine) -> Result<Self> {
        machine.use_threads()?;
        Ok(Self { device: machine.backend.open()?.0, bar: console::work_bar() })
    }

    /// The device, without autodiff.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Tells the user something, on standard error.
    pub fn note(&self, line: impl Display) {
        self.bar.suspend(|| console::note(line));
    }

    /// Reports that `share` (0 to 1) of the work is done.
    pub fn reached(&self, share: f64) {
        self.bar.set_position((1000.0 * share) as u64);
    }

    /// Shows what a library's observer was told.
    pub fn show(&self, event: Event<'_>) {
        match event {
            Event::Progress(share) => self.reached(share),
            Event::Validated { rows, verdict } => {
                self.note(format_args!("On {rows} rows that a first fit did not see: {verdict}"))
            }
            Event::RulesChosen { rules, candidates, rows, verdict } => {
                let best = if candidates.len() > 1 {
                    format!(", the best of {candidates:?}")
                } else {
                    String::new()
                };
                self.note(format_args!("On {rows} validation rows, with {rules} rules{best}: {verdict}"));
            }
            Event::Members { weights, scores } => {
                let members =
                    (1..).zip(weights).map(|(member, weight)| [format!("{member}"), format!("{weight:.3}")]);
                let labels = members.chain([["all".into(), String::new()]]);
                let rows = labels.zip(scores.members.iter().chain([&scores.ensemble]));
                let score = if scores.ensemble.accuracy.is_some() { "accuracy" } else { "MSE" };
                self.note(SummaryTable {
                    title: "The model, on the rows that it was trained on".into(),
                    header: ["member", "weight", score].map(String::from).into(),
                    rows: rows
                        .map(|([member, weight], score)| {
                            vec![member, weight, significant(score.accuracy.unwrap_or(score.loss), 4)]
                        })
                        .collect(),
                });
            }
            Event::Stage(stage) => {
                self.note(format_args!("K = {}: loss {:.3} after {} steps", stage.k, stage.loss, stage.steps))
            }
            Event::Tested { part, images, error } => {
                self.note(format_args!("Error on {images} {part} images: {:.1} %", 100.0 * error))
            }
            _ => {}
        }
    }
}

impl Applied {
    /// What `--set` says of the table. The columns' roles and kinds are the model's.
    pub fn table_options(&self) -> Result<Options> {
        let mut keys = table_of(&Options::default());
        keys.retain(|key, _| !["ignore", "types"].contains(&key));
        let mut layers = Layers::new(&keys, &[]);
        self.set.iter().try_for_each(|assignment| layers.add_assignment(assignment))?;
        layers.typed(|_| true)
    }
}
