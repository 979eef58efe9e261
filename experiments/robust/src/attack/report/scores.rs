//! The attacks' figures: the worst case, each attack's curve, and each class.

use temper::audit::AttackResult;
use temper::evaluation::{Estimate, significant};
use temper_lab::{Figure, Fraction, Series, Stat, SummaryTable};

use super::{Facts, Target, count};

const WORST_CASE: &str = "worst case";
const MAX_CLASSES: usize = 20;

fn per_cent(marks: &[bool]) -> f64 {
    100.0 * count(marks) as f64 / marks.len() as f64
}

fn table(title: impl Into<String>, header: &[&str], rows: Vec<Vec<String>>) -> SummaryTable {
    SummaryTable { title: title.into(), header: header.iter().map(ToString::to_string).collect(), rows }
}

impl Facts<'_> {
    pub(super) fn headline(&self) -> SummaryTable {
        let share = |marks: Vec<bool>| Estimate::of_share(count(&marks), marks.len()).in_per_cent();
        let line = |epsilon: f64| {
            let estimate = if self.classes.is_empty() {
                Estimate::of_mean(&self.audit.farthest_shifts(epsilon)).to_string()
            } else {
                share(self.worst_case(epsilon))
            };
            vec![Fraction(epsilon).short(), estimate]
        };
        let clean = (!self.classes.is_empty()).then(|| vec!["no attack".into(), share(self.clean())]);
        let score = if self.classes.is_empty() { "mean push" } else { "accuracy" };
        let title = format!("The worst case on {} {}", self.truths.len(), self.noun());
        let rows = clean.into_iter().chain(self.epsilons().into_iter().map(line)).collect();
        table(title, &["ε", &format!("{score} (95 % interval)")], rows)
    }

    /// Each attack's results by name, and then the worst case's if there are several attacks.
    fn named_results(&self) -> Vec<(String, AttackResult)> {
        let mut named = Vec::from_iter(
            self.audit.results.iter().map(|result| (result.attack.to_string(), result.clone())),
        );
        if self.config.attacks.len() > 1 && !self.config.is_randomised() {
            let worst = |epsilon| AttackResult {
                epsilon,
                robust: self.worst_case(epsilon),
                shifts: self.audit.farthest_shifts(epsilon),
                ..self.audit.results[0].clone()
            };
            named.extend(self.epsilons().into_iter().map(|epsilon| (WORST_CASE.to_owned(), worst(epsilon))));
        }
        named
    }

    /// The accuracy in per cent, or a regression's mean push.
    fn value(&self, result: &AttackResult) -> f64 {
        if self.classes.is_empty() {
            result.shifts.iter().sum::<f64>() / result.shifts.len() as f64
        } else {
            per_cent(&result.robust)
        }
    }

    pub(super) fn by_attack(&self) -> SummaryTable {
        let line = |(name, result): (String, AttackResult)| {
            let start = [
                name,
                self.config.norm.to_string(),
                Fraction(result.epsilon).short(),
                self.truths.len().to_string(),
            ];
            let scores = if self.classes.is_empty() {
                [self.value(&result), result.shifts.iter().copied().fold(0.0, f64::max)]
                    .map(|shift| significant(shift, 4))
                    .into()
            } else {
                vec![
                    result.clean_correct.to_string(),
                    count(&result.robust).to_string(),
                    format!("{:.1}", self.value(&result)),
                ]
            };
            start.into_iter().chain(scores).collect()
        };
        let scores = if self.classes.is_empty() {
            &["mean push", "largest push"][..]
        } else {
            &["clean correct", "robust correct", "robust, %"]
        };
        let header = [&["attack", "norm", "ε", "samples"], scores].concat();
        table("Each attack", &header, self.named_results().into_iter().map(line).collect())
    }

    pub(super) fn curves(&self) -> Figure {
        let point = |epsilon: f64, mean: f64| (epsilon, Stat { mean, deviation: None });
        let start = point(0.0, if self.classes.is_empty() { 0.0 } else { per_cent(&self.clean()) });
        let named = self.named_results();
        let curve = |results: &[(String, AttackResult)]| {
            let mut points =
                Vec::from_iter(results.iter().map(|(_, result)| point(result.epsilon, self.value(result))));
            points.insert(0, start);
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            Series { label: results[0].0.clone(), points }
        };
        let (name, subject, y_label) = if self.classes.is_empty() {
            ("push-by-epsilon", "The mean push", "mean push")
        } else {
            ("accuracy-by-epsilon", "Accuracy", "accuracy, %")
        };
        Figure {
            name: name.into(),
            caption: format!(
                "{subject} against the size of the change that is allowed. A line that another covers is drawn wider."
            ),
            x_label: match self.target {
                Target::Images(_) => format!("ε in {}", self.config.norm),
                Target::Table(_) => "ε, in standard deviations".into(),
            },
            y_label: y_label.into(),
            allow_log_y: false,
            shaded: None,
            series: named.chunk_by(|a, b| a.0 == b.0).map(curve).collect(),
        }
    }

    /// The weakest first, at the `largest` ε and then at the smaller ones.
    pub(super) fn by_class(&self, largest: f64) -> SummaryTable {
        let epsilons = self.epsilons();
        let columns = Vec::from_iter(
            [self.clean()].into_iter().chain(epsilons.iter().map(|epsilon| self.worst_case(*epsilon))),
        );
        let mut members = vec![Vec::new(); self.classes.len()];
        self.truths.iter().enumerate().for_each(|(sample, class)| members[*class as usize].push(sample));
        let accuracies = |samples: &[usize]| {
            Vec::from_iter(
                columns
                    .iter()
                    .map(|marks| per_cent(&Vec::from_iter(samples.iter().map(|sample| marks[*sample])))),
            )
        };
        let present = self.classes.iter().zip(&members).filter(|(_, samples)| !samples.is_empty());
        let mut classes =
            Vec::from_iter(present.map(|(name, samples)| (name, samples.len(), accuracies(samples))));
        classes.sort_by(|a, b| {
            a.2.iter().rev().partial_cmp(b.2.iter().rev()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let title = if classes.len() > MAX_CLASSES {
            format!(
                "Accuracy in per cent of the {MAX_CLASSES} of {} classes that are weakest at ε = {}",
                classes.len(),
                Fraction(largest).short()
            )
        } else {
            "Accuracy in per cent by class, the weakest first".into()
        };
        let line = |(name, samples, accuracies): (&String, usize, Vec<f64>)| {
            [name.clone(), samples.to_string()]
                .into_iter()
                .chain(accuracies.iter().map(|accuracy| format!("{accuracy:.1}")))
                .collect()
        };
        let sizes = epsilons.iter().map(|epsilon| format!("ε = {}", Fraction(*epsilon).short()));
        let header = ["class", self.noun(), "clean"].map(String::from).into_iter().chain(sizes).collect();
        SummaryTable { title, header, rows: classes.into_iter().take(MAX_CLASSES).map(line).collect() }
    }
}
