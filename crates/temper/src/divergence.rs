//! Telling a fit that diverged or collapsed from one that merely learnt little.

use crate::predictions::likeliest;
use crate::{Dataset, Error, ImageModel, ImageSet, Result};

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

    /// The highest loss so far.
    pub fn peak(self) -> f64 {
        self.peak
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

/// Refuses a `model` that ignores its `training` images. No attack can change its answer, so it would pass for robust.
///
/// # Errors
/// [`Error::Collapsed`], if it gives under a tenth as many answers other than its commonest as the labels call for.
pub fn check_collapse(model: &ImageModel, training: &ImageSet) -> Result<()> {
    const MOST_IMAGES: usize = 1000;
    let images = training.first(MOST_IMAGES);
    let predictions = model.predict(&images)?;
    let mut counts = vec![0.0; predictions.classes.len()];
    predictions.values.chunks(counts.len()).for_each(|row| counts[likeliest(row)] += 1.0);
    let commonest = likeliest(&counts);
    let answers = counts[commonest] as usize;
    let of_others = images.labels().iter().filter(|label| **label as usize != commonest).count();
    if 10 * (images.len() - answers) >= of_others {
        return Ok(());
    }
    Err(Error::Collapsed { class: predictions.classes[commonest].clone(), answers, images: images.len() })
}
