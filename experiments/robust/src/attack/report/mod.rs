//! The report: a verdict, the worst case, the curves, the classes, the checks and some examples.

mod corruptions;
mod examples;
mod scores;
mod verdict;

use temper::audit::{AttackResult, Audit, unmarked};
use temper_lab::{Failure, Findings, Report, Row, SummaryTable, Table};

use super::{Config, Target};

/// What all parts of the report are made from.
struct Facts<'a> {
    config: &'a Config,
    target: &'a Target,
    details: &'a Table,
    /// The attacks that are finished.
    audit: Audit,
    /// A regression has none.
    classes: &'a [String],
    /// Each sample's class or amount, and the model's answer for it as it is.
    truths: Vec<f64>,
    answers: Vec<f64>,
}

impl<'a> Facts<'a> {
    fn gather(config: &'a Config, target: &'a Target, findings: Findings<'a>) -> Result<Self, Failure> {
        let (classes, truths, answers) = match target {
            Target::Images(subject) => {
                let truths = subject.images().labels().iter().map(|label| f64::from(*label)).collect();
                (
                    subject.model().network().classes(),
                    truths,
                    subject.answers()?.into_iter().map(|class| class as f64).collect(),
                )
            }
            Target::Table(subject) => {
                (subject.classes(), subject.truths().to_vec(), subject.answers().to_vec())
            }
        };
        let result = |row: &Row| {
            let detail =
                |column: &str| details_of(findings.details, row).find_map(|detail| detail.text(column));
            Some(AttackResult {
                attack: *config.attacks.iter().find(|name| row.text("attack") == Some(&name.to_string()))?,
                epsilon: row.number("epsilon")?,
                clean_correct: row.number("clean_correct").unwrap_or(0.0) as usize,
                robust: detail("robust").map(unmarked).unwrap_or_default(),
                shifts: detail("shifts").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
            })
        };
        let audit =
            Audit { results: findings.results.0.iter().filter_map(result).collect(), ..Audit::default() };
        Ok(Self { config, target, details: findings.details, audit, classes, truths, answers })
    }

    /// The sizes that some attack is finished at, in rising order.
    fn epsilons(&self) -> Vec<f64> {
        let mut epsilons = Vec::from_iter(self.audit.results.iter().map(|result| result.epsilon));
        epsilons.sort_by(f64::total_cmp);
        epsilons.dedup();
        epsilons
    }

    /// For each sample, whether it withstands all attacks up to `epsilon`. On a randomised model the worst of several
    /// lucky draws would be too low, so there it is the one attack that leaves fewest.
    fn worst_case(&self, epsilon: f64) -> Vec<bool> {
        if !self.config.is_randomised() {
            return self.audit.worst_case(epsilon);
        }
        let all =
            self.audit.results.iter().filter(|result| result.epsilon <= epsilon).map(|result| &result.robust);
        all.min_by_key(|robust| count(robust)).cloned().unwrap_or_default()
    }

    /// For each sample, whether the model is right on it as it is.
    fn clean(&self) -> Vec<bool> {
        self.truths.iter().zip(&self.answers).map(|(truth, answer)| truth == answer).collect()
    }

    fn noun(&self) -> &'static str {
        if matches!(self.target, Target::Images(_)) { "images" } else { "rows" }
    }

    fn signs(&self) -> impl Iterator<Item = String> {
        self.details
            .0
            .iter()
            .filter_map(|row| Some(format!("Of {} samples, {}.", row.text("samples")?, row.text("sign")?)))
    }

    fn gradient_checks(&self) -> SummaryTable {
        let checked = match self.target {
            Target::Images(subject) => subject.checked(),
            Target::Table(subject) => subject.checked(),
        };
        let is_done = self
            .audit
            .results
            .iter()
            .any(|result| Some((result.attack, result.epsilon)) == self.config.checked_trial());
        let mut lines = Vec::from_iter(self.signs());
        lines.push(match lines[..] {
            _ if !is_done || checked == 0 => "They were not checked.".into(),
            [] => format!(
                "Passed on {checked} {}: the gradients are not zero, and neither one step nor a random search does better than following them.",
                self.noun()
            ),
            _ => "The gradients may be masked, so trust only attacks that need none, such as square.".into(),
        });
        SummaryTable::of_lines("The checks of the gradients", "outcome", lines)
    }
}

/// The `details` of the trial that gave `result`.
fn details_of<'a>(details: &'a Table, result: &Row) -> impl Iterator<Item = &'a Row> {
    details
        .0
        .iter()
        .filter(|detail| ["attack", "epsilon"].iter().all(|key| detail.text(key) == result.text(key)))
}

fn count(marks: &[bool]) -> usize {
    marks.iter().filter(|mark| **mark).count()
}

pub(super) fn describe(config: &Config, target: &Target, findings: Findings<'_>) -> Result<Report, Failure> {
    let facts = Facts::gather(config, target, findings)?;
    let mut report = Report {
        title: "A model under attack".into(),
        introduction: facts.introduction(),
        ..Report::default()
    };
    if config.smallest {
        let metrics = [
            ("clean_correct", "clean correct", 0),
            ("robust_correct", "not broken", 0),
            ("median_distance", "median distance", 4),
        ];
        let title = "The smallest changes that were found";
        report.verdict = facts.verdict_on_smallest(findings.results);
        report.tables.push(SummaryTable::of_means(
            title,
            findings.results,
            &["attack", "norm", "samples"],
            &metrics,
        ));
    } else if let Some(largest) = facts.epsilons().last().copied() {
        report.verdict = Some(facts.verdict(largest));
        report.headline = Some(facts.headline());
        report.figures.push(facts.curves());
        report.tables.push(facts.by_attack());
        if !facts.classes.is_empty() {
            report.tables.extend([facts.by_class(largest), facts.gradient_checks()]);
            report.failure = facts.failure(largest);
        }
    }
    facts.add_corruptions(&mut report);
    facts.add_examples(&mut report)?;
    Ok(report)
}
