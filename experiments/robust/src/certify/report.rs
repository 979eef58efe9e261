//! The report: what is proved, what is broken, and the open band between them.

use temper::audit::{Subject, unmarked};
use temper::evaluation::{Estimate, significant};
use temper::proof::MethodName;
use temper_lab::{Failure, Figure, Findings, Fraction, Report, Row, Series, Stat, SummaryTable, Table};

use super::Config;
use crate::rows::{freedom_on_images, per_cent, short_epsilon};

const SMOOTHED: &str = "smoothing, of the smoothed classifier";

/// The images that are proved safe at one ε, and those that no attack broke.
struct Bracket {
    epsilon: f64,
    proved: usize,
    unbroken: usize,
}

fn point(epsilon: f64, mean: f64) -> (f64, Stat) {
    (epsilon, Stat { mean, deviation: None })
}

fn is_smoothed(row: &Row) -> bool {
    row.text("method") == Some(&MethodName::Smoothing.to_string())
}

fn label(row: &Row) -> &str {
    if is_smoothed(row) { SMOOTHED } else { row.text("method").unwrap_or_default() }
}

/// A proof also holds for a smaller change, and an attack for a larger one.
fn bracket(epsilon: f64, clean: &[bool], details: &Table) -> Result<Bracket, Failure> {
    let mut proved = vec![false; clean.len()];
    let mut unbroken = clean.to_vec();
    for row in details.0.iter().filter(|row| !is_smoothed(row)) {
        let own = row.number("epsilon").unwrap_or(f64::NAN);
        let marks = |column: &str, counts: bool| {
            row.text(column).filter(|_| counts).map(unmarked).unwrap_or_default()
        };
        proved.iter_mut().zip(marks("certified", own >= epsilon)).for_each(|(any, next)| *any |= next);
        unbroken.iter_mut().zip(marks("robust", own <= epsilon)).for_each(|(all, next)| *all &= next);
    }
    if let Some(image) = (0..clean.len()).find(|image| proved[*image] && !unbroken[*image]) {
        return Err(format!(
            "image {image} is both proved safe and broken at ε = {epsilon}, so one of them is wrong"
        )
        .into());
    }
    let [proved, unbroken] = [proved, unbroken].map(|marks| marks.iter().filter(|mark| **mark).count());
    Ok(Bracket { epsilon, proved, unbroken })
}

struct Facts<'a> {
    config: &'a Config,
    results: &'a Table,
    samples: usize,
    /// At ε = 0 and then at each size in rising order, if a method is about the model itself.
    brackets: Vec<Bracket>,
}

impl Facts<'_> {
    fn per_cent(&self, count: usize) -> f64 {
        100.0 * count as f64 / self.samples as f64
    }

    /// The count at the largest ε that the verdict is about, and the verdict.
    fn verdict(&self) -> Option<(usize, String)> {
        if let Some(&Bracket { epsilon, proved, unbroken }) = self.brackets.last() {
            let [safe, wrong, open] =
                [proved, self.samples - unbroken, unbroken - proved].map(|count| self.per_cent(count));
            let freedom = freedom_on_images(self.config.norm(), epsilon);
            let words = format!(
                "If someone may {freedom}, this model is proved right on {safe:.1} % of the images and is wrong or can be misled on {wrong:.1} %; the other {open:.1} % are open."
            );
            return Some((proved, words));
        }
        let size = |row: &Row| row.number("epsilon").unwrap_or(0.0);
        let row = self.results.0.iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let words = format!(
            "If someone may {}, the smoothed classifier is certified right on {:.1} % of the images; that says nothing about the model without its noise.",
            freedom_on_images(self.config.norm(), size(row)),
            per_cent(row, "certified_correct")
        );
        Some((row.number("certified_correct")? as usize, words))
    }

    fn headline(&self) -> Option<SummaryTable> {
        let line = |&Bracket { epsilon, proved, unbroken }: &Bracket| {
            let rest = [unbroken - proved, self.samples - unbroken]
                .map(|count| format!("{:.1} %", self.per_cent(count)));
            [Fraction(epsilon).short(), Estimate::of_share(proved, self.samples).in_per_cent()]
                .into_iter()
                .chain(rest)
                .collect()
        };
        Some(SummaryTable {
            title: format!("The truth on {} images lies between the proofs and the attacks", self.samples),
            header: ["ε", "proved (95 % interval)", "open", "wrong or broken"].map(String::from).into(),
            rows: self.brackets.get(1..)?.iter().map(line).collect(),
        })
    }

    fn figure(&self, name: &str, caption: &str, series: Vec<Series>) -> Figure {
        Figure {
            name: name.into(),
            caption: caption.into(),
            x_label: format!("ε in {}", self.config.norm()),
            y_label: "accuracy, %".into(),
            series,
            ..Figure::default()
        }
    }

    fn band(&self) -> Figure {
        let edge = |label: &str, count: fn(&Bracket) -> usize| Series {
            label: label.into(),
            points: self
                .brackets
                .iter()
                .map(|bracket| point(bracket.epsilon, self.per_cent(count(bracket))))
                .collect(),
        };
        let upper = if self.config.attacks.is_empty() { "clean" } else { "under attack" };
        let series =
            vec![edge(upper, |bracket| bracket.unbroken), edge("certified", |bracket| bracket.proved)];
        let caption = "Accuracy against the size of the change that is allowed. The truth lies in the shaded band, which is open.";
        Figure { shaded: Some([0, 1]), ..self.figure("accuracy-by-epsilon", caption, series) }
    }

    fn curves(&self) -> Figure {
        let curve = |(_, Table(rows)): (Row, Table)| {
            let certified =
                |row: &Row| point(row.number("epsilon").unwrap_or(0.0), per_cent(row, "certified_correct"));
            let mut points = vec![point(0.0, per_cent(&rows[0], "clean_correct"))];
            points.extend(rows.iter().map(certified));
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            Series { label: label(&rows[0]).into(), points }
        };
        let series = self.results.group_by(&["method"]).into_iter().map(curve).collect();
        self.figure("certified-by-method", "The accuracy that each method certifies.", series)
    }

    fn by_method(&self) -> SummaryTable {
        let has_radii = self.config.methods.iter().any(|method| method.gives_radii());
        let line = |row: &Row| {
            let counts = ["samples", "clean_correct", "certified_correct"]
                .map(|column| row.text(column).unwrap_or_default().to_owned());
            let radius = row.number("median_radius").map_or(String::new(), |radius| significant(radius, 3));
            let start = [label(row).to_owned(), self.config.norm().to_string(), short_epsilon(row)];
            start.into_iter().chain(counts).chain(has_radii.then_some(radius)).collect()
        };
        let header = ["method", "norm", "ε", "samples", "clean correct", "certified correct"];
        SummaryTable {
            title: "Each method".into(),
            header: header
                .into_iter()
                .chain(has_radii.then_some("median radius"))
                .map(String::from)
                .collect(),
            rows: self.results.0.iter().map(line).collect(),
        }
    }

    fn introduction(&self) -> Result<Vec<String>, Failure> {
        let mut paragraphs = Vec::new();
        if !self.brackets.is_empty() {
            paragraphs.push("An image is proved if no change of that size can make the answer wrong, with rounding allowed for. It is broken if an attack found such a change. The rest is open: a tighter proof or a stronger attack may settle it.".into());
        }
        if self.config.methods.contains(&MethodName::Smoothing) {
            let largest = self.config.params(MethodName::Smoothing, 0.0).smoothing()?.largest_radius();
            paragraphs.push(format!(
                "Smoothing certifies the smoothed classifier, which answers the model's likeliest class under Gaussian noise of σ = {}, and may abstain. Each certificate is wrong with a chance of at most 0.1 %. With {} draws, none reaches beyond {largest:.3} in L2.",
                self.config.sigma.short(),
                self.config.draws
            ));
        }
        Ok(paragraphs)
    }
}

pub(super) fn describe(
    config: &Config,
    subject: &Subject,
    findings: Findings<'_>,
) -> Result<Report, Failure> {
    let Findings { results, details, .. } = findings;
    let answers = subject.answers()?;
    let clean = Vec::from_iter(
        answers.iter().zip(subject.images().labels()).map(|(answer, label)| *answer == *label as usize),
    );
    let mut brackets = Vec::new();
    if !results.0.iter().all(is_smoothed) {
        let right = clean.iter().filter(|right| **right).count();
        brackets.push(Bracket { epsilon: 0.0, proved: right, unbroken: right });
        for epsilon in config.epsilons() {
            brackets.push(bracket(epsilon, &clean, details)?);
        }
        brackets.sort_by(|a, b| a.epsilon.total_cmp(&b.epsilon));
    }
    let facts = Facts { config, results, samples: clean.len(), brackets };
    let (proved, verdict) = facts.verdict().unzip();
    let accuracy = proved
        .map(|proved| proved as f64 / clean.len() as f64)
        .filter(|accuracy| *accuracy < config.fail_below);
    let attacks =
        Vec::from_iter(details.0.iter().filter(|row| row.text("robust_correct").is_some()).cloned());
    Ok(Report {
        title: "What is proved of a model".into(),
        verdict,
        headline: facts.headline(),
        introduction: facts.introduction()?,
        figures: vec![facts.band(), facts.curves()],
        tables: vec![facts.by_method()],
        files: Vec::from_iter((!attacks.is_empty()).then_some(("attacks.csv", Table(attacks)))),
        failure: accuracy.map(|accuracy| {
            format!("the certified accuracy is {accuracy:.3}, and `fail_below` is {}", config.fail_below)
        }),
        ..Report::default()
    })
}
