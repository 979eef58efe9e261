//! What an audit finds.

use super::{AttackName, CorruptionResult, Masking};
use crate::evaluation::Estimate;

/// What one attack at one ε came to.
#[derive(Clone, Debug, PartialEq)]
pub struct AttackResult {
    /// The attack.
    pub attack: AttackName,
    /// The size of the change that it was allowed.
    pub epsilon: f64,
    /// The number of samples that a classifier gets right as they are.
    pub clean_correct: usize,
    /// For a classifier, whether it is right on each sample both as it is and attacked.
    pub robust: Vec<bool>,
    /// For a regression, how far each answer was pushed, in the target's units.
    pub shifts: Vec<f64>,
}

/// What an audit found. An attack that fails proves nothing, so each accuracy is an upper bound.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Audit {
    /// A result for each attack at each ε.
    pub results: Vec<AttackResult>,
    /// A result for each corruption at each severity.
    pub corruptions: Vec<CorruptionResult>,
    /// The signs that gradients are masked. With any, trust only attacks that need none.
    pub masking: Vec<Masking>,
}

impl Audit {
    /// Joins each sample's `values` over the attacks up to `epsilon`, since a smaller change is allowed too.
    fn joined<T: Copy>(
        &self,
        epsilon: f64,
        values: fn(&AttackResult) -> &Vec<T>,
        join: fn(T, T) -> T,
    ) -> Vec<T> {
        let all = self
            .results
            .iter()
            .filter(|result| result.epsilon <= epsilon)
            .map(|result| values(result).clone());
        all.reduce(|worst, next| worst.into_iter().zip(next).map(|(worst, next)| join(worst, next)).collect())
            .unwrap_or_default()
    }

    /// For each sample of a classifier, whether it withstands every attack up to `epsilon`.
    pub fn worst_case(&self, epsilon: f64) -> Vec<bool> {
        self.joined(epsilon, |result| &result.robust, |worst, next| worst && next)
    }

    /// For each sample of a regression, the farthest push by any attack up to `epsilon`.
    pub fn farthest_shifts(&self, epsilon: f64) -> Vec<f64> {
        self.joined(epsilon, |result| &result.shifts, f64::max)
    }

    /// The share of the [`worst_case`](Self::worst_case) at `epsilon`, if a classifier was attacked at that.
    pub fn robust_accuracy(&self, epsilon: f64) -> Option<Estimate> {
        let robust = self.worst_case(epsilon);
        let was_tried = !robust.is_empty() && self.results.iter().any(|result| result.epsilon == epsilon);
        was_tried.then(|| Estimate::of_share(robust.iter().filter(|robust| **robust).count(), robust.len()))
    }
}

/// `1` or `0` for each of `truths`, which is how they are stored.
pub fn marks(truths: &[bool]) -> String {
    truths.iter().map(|truth| if *truth { '1' } else { '0' }).collect()
}

/// Reads [`marks`].
pub fn unmarked(marks: &str) -> Vec<bool> {
    marks.bytes().map(|mark| mark == b'1').collect()
}

/// The median of `values`, if there are any.
pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let lower = sorted.len().checked_sub(1)? / 2;
    Some(f64::midpoint(sorted[lower], sorted[sorted.len() / 2]))
}
