//! What `fit` knows of its model's worth.

use std::fmt::{self, Display};

use temper_data::dataset::{Encoder, Outcome};

use super::stacking::Truths;
use crate::evaluation::{AmountEvaluation, ClassEvaluation, Residual, Scores, log_loss, significant};
use crate::{Evaluation, Result};

/// A lead of fewer standard errors than this may be luck.
const CLEAR_LEAD: f64 = 2.0;

/// The scores of training rows, each by networks that did not train on it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// The number of folds, or `None` if the rows were held out of a first fit.
    pub folds: Option<usize>,
    /// The scores, beside the trivial predictor's.
    pub evaluation: Evaluation,
    /// Whether the loss is below the trivial predictor's by two standard errors of the rows' differences.
    pub beats_baseline: bool,
}

impl Validation {
    /// `answers` are probabilities or scaled values: `[rows, outputs]`.
    pub(super) fn new(
        encoder: &Encoder,
        truths: &Truths,
        answers: &[f64],
        folds: Option<usize>,
    ) -> Result<Self> {
        let (scores, leads) = match (truths, encoder.outcome()) {
            (Truths::Classes { labels, classes }, Outcome::Classes(names)) => {
                let shares = encoder.class_shares();
                let leads = answers.chunks(*classes).zip(labels).map(|(row, label)| {
                    let label = *label as usize;
                    log_loss(shares.map_or(0.0, |shares| shares[label])) - log_loss(row[label])
                });
                (
                    Scores::Classes(ClassEvaluation::new(names, answers, labels, shares)?),
                    Vec::from_iter(leads),
                )
            }
            (Truths::Amounts(amounts), Outcome::Amount { mean, deviation }) => {
                let pairs = || answers.iter().zip(amounts);
                let residuals = pairs().map(|(answer, amount)| Residual {
                    predicted: mean + deviation * answer,
                    truth: mean + deviation * amount,
                });
                let leads = pairs().map(|(answer, amount)| amount.powi(2) - (answer - amount).powi(2));
                (Scores::Amounts(AmountEvaluation::new(residuals.collect(), *mean)?), Vec::from_iter(leads))
            }
            _ => unreachable!("the truths are made for the encoder's outcome"),
        };
        let rows = leads.len() as f64;
        let lead = leads.iter().sum::<f64>() / rows;
        let error = leads.iter().map(|own| (own - lead).powi(2)).sum::<f64>().sqrt() / rows;
        let evaluation = Evaluation { samples: leads.len(), unlabelled: 0, of_unknown_classes: 0, scores };
        Ok(Self { folds, evaluation, beats_baseline: lead > CLEAR_LEAD * error })
    }
}

impl Display for Validation {
    /// The scores, the trivial predictor's, and a warning if those are as good.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.evaluation.samples;
        match self.folds {
            Some(folds) => write!(formatter, "Out of fold, on {rows} rows in {folds} folds: "),
            None => write!(formatter, "On {rows} rows that a first fit did not see: "),
        }?;
        let (model, guess, baseline) = match &self.evaluation.scores {
            Scores::Classes(scores) => {
                let [model, baseline] = [&scores.model, &scores.baseline].map(|scores| {
                    format!("accuracy {:.3}, log loss {:.3}", scores.accuracy.value, scores.log_loss.value)
                });
                (model, "the classes' shares", baseline)
            }
            Scores::Amounts(scores) => {
                let [model, baseline] = [&scores.model, &scores.baseline].map(|scores| {
                    format!(
                        "RMSE {}, MAE {}",
                        significant(scores.rmse.value, 4),
                        significant(scores.mae.value, 4)
                    )
                });
                (format!("{model}, R² {:.3}", scores.model.r2.value), "the mean", baseline)
            }
        };
        write!(formatter, "{model}\nThe trivial baseline, which guesses {guess}: {baseline}")?;
        if !self.beats_baseline {
            write!(formatter, "\nThe model is no better than guessing, as far as these rows can show.")?;
        }
        Ok(())
    }
}
