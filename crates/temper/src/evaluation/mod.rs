//! How good a model's answers are, beside the trivial predictor's and with 95 % intervals. The scores are
//! defined as scikit-learn's are.

mod amounts;
mod classes;
mod interval;

use std::fmt::{self, Display};

pub use amounts::{AmountEvaluation, AmountScores, Residual};
pub(crate) use classes::log_loss;
pub use classes::{Bin, ClassEvaluation, ClassScores};
pub use interval::Estimate;

/// A model's scores on labelled data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The number of rows or images that were scored.
    pub samples: usize,
    /// Those that were not, because they have no target.
    pub unlabelled: usize,
    /// Those that were not, because the model lacks their class.
    pub of_unknown_classes: usize,
    /// The scores.
    pub scores: Scores,
}

/// The scores of either kind of model.
#[derive(Clone, Debug, PartialEq)]
pub enum Scores {
    /// Of a classifier.
    Classes(ClassEvaluation),
    /// Of a regression.
    Amounts(AmountEvaluation),
}

/// One score of the model and of the trivial predictor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    /// Its column in `results.csv`, such as `log_loss`.
    pub name: &'static str,
    /// The model's.
    pub model: Estimate,
    /// The trivial predictor's.
    pub baseline: Estimate,
}

impl Evaluation {
    /// Every score, whatever the kind of model.
    pub fn metrics(&self) -> Vec<Metric> {
        let (model, baseline) = match &self.scores {
            Scores::Classes(scores) => (scores.model.named(), scores.baseline.named()),
            Scores::Amounts(scores) => (scores.model.named(), scores.baseline.named()),
        };
        model
            .into_iter()
            .zip(baseline)
            .map(|((name, model), (_, baseline))| Metric { name, model, baseline })
            .collect()
    }
}

impl Display for Evaluation {
    /// A line for each score.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "On {} samples:", self.samples)?;
        self.metrics().iter().try_for_each(|Metric { name, model, baseline }| {
            write!(formatter, "\n  {name} {model}, against the baseline's {baseline}")
        })
    }
}

/// `value` with about `digits` significant digits.
pub fn significant(value: f64, digits: i32) -> String {
    format!("{value:.*}", decimals(value, digits))
}

/// The decimals that show `digits` significant digits of a number of this `size`.
pub fn decimals(size: f64, digits: i32) -> usize {
    if size.is_normal() { (digits - 1 - size.abs().log10().floor() as i32).max(0) as usize } else { 0 }
}
