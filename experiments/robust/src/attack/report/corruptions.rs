//! The corruptions' file, table and curves.

use temper::audit::{Benchmark, CorruptionName};
use temper::evaluation::significant;
use temper_lab::{Figure, Report, Row, Series, SummaryTable, Table};

use super::{Facts, Target};
use crate::rows::per_cent;

impl Facts<'_> {
    pub(super) fn add_corruptions(&self, report: &mut Report) {
        let found =
            Table(self.details.0.iter().filter(|row| row.text("corruption").is_some()).cloned().collect());
        if found.0.is_empty() {
            return;
        }
        let score = |row: &Row| row.number("rmse").unwrap_or_else(|| per_cent(row, "correct"));
        let label = if self.classes.is_empty() { "RMSE" } else { "accuracy, %" };
        let source = match self.target {
            Target::Images(subject) if subject.benchmark() == Benchmark::Cifar => " of CIFAR-10-C",
            Target::Images(_) => " of ImageNet-C",
            Target::Table(_) => "",
        };
        let text =
            |score: f64| if self.classes.is_empty() { significant(score, 4) } else { format!("{score:.1}") };
        let groups = found.group_by(&["corruption"]);
        let name = |key: &Row| key.text("corruption").unwrap_or_default().to_owned();
        let line = |(key, rows): &(Row, Table)| {
            [name(key)].into_iter().chain(rows.0.iter().map(score).map(text)).collect()
        };
        let severities = (1..=CorruptionName::SEVERITIES).map(|severity| severity.to_string());
        report.tables.push(SummaryTable {
            title: format!("Without an attacker: {label} at the five severities{source}"),
            header: ["corruption".to_owned()].into_iter().chain(severities).collect(),
            rows: groups.iter().map(line).collect(),
        });
        let curve = |(key, rows): &(Row, Table)| {
            let scored = Table(rows.0.iter().map(|row| row.clone().with("score", score(row))).collect());
            Series { label: name(key), points: scored.curve("severity", "score") }
        };
        report.figures.push(Figure {
            name: "corruptions".into(),
            caption: format!("The model under each corruption, at the five severities{source}."),
            x_label: "severity".into(),
            y_label: label.into(),
            allow_log_y: false,
            shaded: None,
            series: groups.iter().map(curve).collect(),
        });
        if report.verdict.is_none() {
            let worse = if self.classes.is_empty() { f64::max } else { f64::min };
            let worst = found.0.iter().map(score).reduce(worse).map(text).unwrap_or_default();
            let score = if self.classes.is_empty() {
                format!("has an RMSE of {worst}")
            } else {
                format!("is right on {worst} % of the {}", self.noun())
            };
            report.verdict = Some(format!("Under the worst of the corruptions, this model {score}."));
        }
        report.files.push(("corruptions.csv", found));
    }
}
