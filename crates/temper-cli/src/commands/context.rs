//! A running command's device, and its line to the user.

use std::fmt::Display;

use indicatif::ProgressBar;
use temper::evaluation::significant;
use temper::images::{HeadScores, RobustScores, TuningScores};
use temper::settings::Fraction;
use temper::table::{MemberScore, StarScores};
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
            Event::Wild(columns) => {
                let counts = Vec::from_iter(
                    columns.iter().take(10).map(|(column, count)| format!("{count} in `{column}`")),
                );
                let more = if columns.len() > counts.len() { ", and more" } else { "" };
                self.note(format_args!(
                    "Values far from all others, not taken at their word: {}{more}",
                    counts.join(", ")
                ));
            }
            Event::Validated(validation) => self.note(validation),
            Event::RulesChosen { rules, candidates } if candidates.len() > 1 => {
                self.note(format_args!("Networks of {rules} fuzzy rules are the best of {candidates:?}."));
            }
            Event::Star(scores) => self.show_star(scores),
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
            Event::Resumed(path) => self.note(format_args!("Resuming from {}", path.display())),
            Event::Normalisation(name) => self.note(format_args!(
                "The backbone's file gives no normalisation. Of the usual ones, it gets {name}; `mean` and `deviation` set another."
            )),
            Event::Head(scores) => self.show_head(scores),
            Event::Tuned(TuningScores { images, start_k, accuracies, losses, .. }) => self.note(format_args!(
                "On {images} training images that it did not see, fine-tuning from K = {start_k} takes the accuracy from {} to {}, and the log loss from {:.3} to {:.3}.",
                accuracies[0].in_per_cent(),
                accuracies[1].in_per_cent(),
                losses[0],
                losses[1]
            )),
            Event::Attacked(RobustScores { part, images, norm, epsilon, clean, attacked, certified, .. }) => {
                self.note(format_args!(
                    "Accuracy on {images} {part} images: {} clean, and {} under APGD-CE at ε = {} in {norm}",
                    clean.in_per_cent(),
                    attacked.in_per_cent(),
                    Fraction(*epsilon).short()
                ));
                if let Some(certified) = certified {
                    self.note(format_args!("Interval bounds prove {} at that ε.", certified.in_per_cent()));
                }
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

    fn show_head(&self, scores: &HeadScores) {
        let HeadScores { images, folds, accuracy, plain_loss, .. } = scores;
        self.note(format_args!(
            "Cross-validated accuracy: {} on {images} images in {folds} folds",
            accuracy.in_per_cent()
        ));
        if let Some(cascade_loss) = scores.cascade_loss {
            let verdict = if cascade_loss < *plain_loss { "kept" } else { "left out" };
            self.note(format_args!(
                "The log loss is {plain_loss:.4} without the cascade and {cascade_loss:.4} with it, so the cascade is {verdict}."
            ));
        }
    }

    fn show_star(&self, scores: &StarScores) {
        let row = |member: &MemberScore| {
            vec![member.kind.to_owned(), format!("{:.3}", member.weight), significant(member.loss, 4)]
        };
        self.note(SummaryTable {
            title: "The members, out of fold".into(),
            header: ["kind", "weight", "loss"].map(String::from).into(),
            rows: scores.members.iter().map(row).collect(),
        });
        let [without, with] = [scores.without_star, scores.with_star].map(|loss| significant(loss, 4));
        let verdict =
            if scores.keeps_star { "so it is kept" } else { "which is too little, so it is left out" };
        // Rounded down, so that a gain just short of the least one does not read as if it reached it.
        let gain = (1000.0 * (1.0 - scores.with_star / scores.without_star)).max(0.0).floor() / 10.0;
        self.note(format_args!(
            "The star takes the blend's loss from {without} to {with}, a gain of {gain:.1} %, {verdict}."
        ));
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
