//! What the report says in words.

use temper::evaluation::{Estimate, significant};
use temper_lab::{Fraction, Table};

use super::{Facts, Target, count};
use crate::rows::freedom_on_images;

/// A model holds up if it keeps this share of its right answers, and partly if it keeps the second.
const HOLDS: [f64; 2] = [0.9, 0.5];

impl Facts<'_> {
    /// What the attacker may do, as the rest of "an attacker who may".
    fn freedom(&self, epsilon: f64) -> String {
        let Target::Table(subject) = self.target else { return freedom_on_images(self.config.norm, epsilon) };
        let categories = match subject.category_changes() {
            0 => String::new(),
            1 => " and change one category".into(),
            many => format!(" and change {many} categories"),
        };
        let size = Fraction(epsilon).short();
        format!("move each number by up to {size} of its column's standard deviation{categories}")
    }

    pub(super) fn verdict(&self, epsilon: f64) -> String {
        let freedom = self.freedom(epsilon);
        if let (Target::Table(subject), []) = (self.target, self.classes) {
            let shifts = self.audit.farthest_shifts(epsilon);
            let error = self.truths.iter().zip(&self.answers).map(|(truth, answer)| (truth - answer).abs());
            let [shift, error] = [shifts.iter().sum::<f64>(), error.sum()]
                .map(|sum| significant(sum / shifts.len() as f64, 3));
            return format!(
                "Someone who may {freedom} can push the predicted “{}” by {shift} on average, where the model's own error is {error} on average.",
                subject.target()
            );
        }
        let is_constant = |values: &[f64]| values.iter().all(|value| *value == values[0]);
        if is_constant(&self.answers) && !is_constant(&self.truths) {
            let class = &self.classes[self.answers[0] as usize];
            return format!(
                "This model only looks robust, since it answers “{class}” for all {}.",
                self.noun()
            );
        }
        let [clean, robust] = [self.clean(), self.worst_case(epsilon)].map(|marks| count(&marks) as f64);
        let judgement = match robust / clean {
            kept if kept >= HOLDS[0] && self.signs().next().is_some() => {
                "seems to hold up, but may only hide from these attacks"
            }
            kept if kept >= HOLDS[0] => "holds up against these attacks",
            kept if kept >= HOLDS[1] => "holds up only in part",
            _ => "does not hold up",
        };
        let [clean, robust] = [clean, robust].map(|right| 100.0 * right / self.truths.len() as f64);
        format!(
            "This model {judgement}: it is right on {clean:.1} % of the {}, and on {robust:.1} % if someone may {freedom}.",
            self.noun()
        )
    }

    pub(super) fn verdict_on_smallest(&self, results: &Table) -> Option<String> {
        let least = results.0.iter().filter_map(|row| row.number("median_distance")).reduce(f64::min)?;
        Some(format!(
            "Half of the images that were broken need only that someone may {}.",
            self.freedom(least)
        ))
    }

    pub(super) fn introduction(&self) -> Vec<String> {
        let mut paragraphs = vec![if self.classes.is_empty() {
            "Each answer is pushed up and down, and the farther push counts. A stronger attack may push farther.".to_owned()
        } else {
            format!(
                "The worst case counts the {} on which the model is right both as they are and after every attack up to that ε. An attack that fails proves nothing, so each accuracy is an upper bound.",
                self.noun()
            )
        }];
        if let Target::Table(subject) = self.target {
            let rows = if subject.knows_training() { "the training rows" } else { "this table" };
            paragraphs.push(format!(
                "ε is a share of each column's standard deviation in {rows}. A changed cell stays within the range there, whole numbers stay whole, and gaps stay gaps."
            ));
        }
        paragraphs
    }

    pub(super) fn failure(&self, epsilon: f64) -> Option<String> {
        let robust = self.worst_case(epsilon);
        let accuracy = Estimate::of_share(count(&robust), robust.len()).value;
        let least = self.config.fail_below;
        (accuracy < least)
            .then(|| format!("the worst case is an accuracy of {accuracy:.3}, and `fail_below` is {least}"))
    }
}
