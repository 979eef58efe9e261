//! Telling a fit that diverged from one that merely learnt little.

use crate::{Dataset, Error, Result};

/// A loss of this many times a guess's is no bad luck.
const EXPLODED: f64 = 10.0;
/// A network that exploded and came back no further than this has lost its units.
const NO_BETTER: f64 = 0.9;

/// Watches a training's losses, so that a diverged fit replaces no model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LossWatch {
    guess: f64,
    peak: f64,
}

impl LossWatch {
    /// For the cross-entropy of `labels`. A guess knows the classes' shares.
    pub fn of_classes(labels: &[u32]) -> Self {
        let mut counts = std::collections::HashMap::<u32, f64>::new();
        labels.iter().for_each(|label| *counts.entry(*label).or_default() += 1.0);
        let shares = counts.values().map(|count| count / labels.len() as f64);
        Self { guess: shares.map(|share| -share * share.ln()).sum(), peak: 0.0 }
    }

    /// For the squared error of amounts with a variance of about 1. A guess is their mean.
    pub fn of_scaled_amounts() -> Self {
        Self { guess: 1.0, peak: 0.0 }
    }

    /// For a table's target.
    pub fn of_table(dataset: &Dataset) -> Self {
        dataset.labels(dataset.rows()).map_or(Self::of_scaled_amounts(), |labels| Self::of_classes(&labels))
    }

    /// Notes an epoch's mean loss.
    pub fn see(&mut self, loss: f64) {
        self.peak = self.peak.max(loss);
    }

    /// Judges the finished model's `loss` on its training data.
    ///
    /// # Errors
    /// If it is not finite or far worse than a guess's, or if it was so once and is no better than one now.
    pub fn check(self, loss: f64) -> Result<()> {
        // An untrained network guesses no better than a coin, however rare a class is.
        let limit = EXPLODED * self.guess.max(std::f64::consts::LN_2);
        if loss <= limit && (self.peak <= limit || loss < NO_BETTER * self.guess) {
            return Ok(());
        }
        let peak = self.peak.max(loss);
        Err(Error::Diverged(format!(
            "the loss reached {peak:.3e} and ended at {loss:.3e}, where a guess has {:.3}",
            self.guess
        )))
    }
}
