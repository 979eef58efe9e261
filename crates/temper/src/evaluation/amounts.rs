//! The scores of a regression.

use super::Estimate;
use super::interval::bootstrap;
use crate::{Error, Result};

/// A regression's scores, in the target's units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AmountScores {
    /// The root of the mean squared error.
    pub rmse: Estimate,
    /// The mean absolute error.
    pub mae: Estimate,
    /// The share of the variance that is explained. For a constant truth it is 1 if exact, else 0.
    pub r2: Estimate,
}

impl AmountScores {
    fn of(residuals: &[Residual]) -> Self {
        // Sums about a value of the sample's own keep their digits, however far from 0 it lies.
        let origin = residuals[0].truth;
        let [rmse, mae, r2] = bootstrap(residuals, |sample| {
            let mut sums = [0.0; 4];
            for Residual { predicted, truth } in sample {
                let error = predicted - truth;
                let terms = [error * error, error.abs(), truth - origin, (truth - origin).powi(2)];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            let [mse, mae, mean, square] = sums.map(|sum| sum / residuals.len() as f64);
            let variance = square - mean * mean;
            [
                mse.sqrt(),
                mae,
                if variance > 1e-12 * square { 1.0 - mse / variance } else { f64::from(mse == 0.0) },
            ]
        });
        Self { rmse, mae, r2 }
    }

    pub(super) fn named(self) -> Vec<(&'static str, Estimate)> {
        vec![("rmse", self.rmse), ("mae", self.mae), ("r2", self.r2)]
    }
}

/// One row's answer beside its target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Residual {
    /// The model's answer.
    pub predicted: f64,
    /// The target.
    pub truth: f64,
}

/// How a regression did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AmountEvaluation {
    /// The model's scores.
    pub model: AmountScores,
    /// Those of always answering the training rows' mean.
    pub baseline: AmountScores,
    /// Every row that was scored.
    pub residuals: Vec<Residual>,
}

impl AmountEvaluation {
    /// Scores any model's answers, beside `training_mean`.
    ///
    /// # Errors
    /// If there are no rows.
    pub fn new(residuals: Vec<Residual>, training_mean: f64) -> Result<Self> {
        if residuals.is_empty() {
            return Err(Error::Mismatch("there is no row to score".into()));
        }
        let trivial =
            Vec::from_iter(residuals.iter().map(|row| Residual { predicted: training_mean, ..*row }));
        Ok(Self { model: AmountScores::of(&residuals), baseline: AmountScores::of(&trivial), residuals })
    }
}
