//! A few rules that imitate a network.

use serde::{Deserialize, Serialize};

/// Rules of which every row meets exactly one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainRules {
    /// The rules, the most common first.
    pub rules: Vec<PlainRule>,
    /// On rows that they were not made from, the share for which such rules give the network's class. For a
    /// regression it is the R² of their values against the network's.
    pub agreement: f64,
}

/// Some bounds, and what holds for the training rows within all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainRule {
    /// The bounds.
    pub bounds: Vec<Bound>,
    /// Their share of the training rows.
    pub share: f64,
    /// The share of them that the network gives each class, or the mean of its scaled values.
    pub answer: Vec<f64>,
    /// The same of their targets.
    pub observed: Vec<f64>,
}

/// A test of one input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    /// The input's number.
    pub input: usize,
    /// On the input's scale.
    pub threshold: f64,
    /// Whether the input must be above the threshold, or else at most it.
    pub is_above: bool,
}

impl Bound {
    /// Whether it holds where its input has this `value`.
    pub fn holds_for(&self, value: f32) -> bool {
        // Rounded as the inputs are, so that a cell that equals the threshold is not above it.
        (value > self.threshold as f32) == self.is_above
    }
}

impl PlainRule {
    /// Whether an encoded `row` meets it.
    ///
    /// # Panics
    /// If the row lacks one of its inputs.
    pub fn is_met_by(&self, row: &[f32]) -> bool {
        self.bounds.iter().all(|bound| bound.holds_for(row[bound.input]))
    }
}
