//! The scores of a classifier.

use super::Estimate;
use super::interval::bootstrap;
use crate::predictions::likeliest;
use crate::{Error, Result};

/// Confidences are put in this many bins of equal width.
const BINS: usize = 10;

/// A classifier's scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassScores {
    /// The share of right answers.
    pub accuracy: Estimate,
    /// The mean of that share over the classes that occur.
    pub balanced_accuracy: Estimate,
    /// The mean of minus the logarithm of the true class's probability.
    pub log_loss: Estimate,
    /// The mean distance between the confidence in an answer and the accuracy, over ten [`Bin`]s by their size.
    pub calibration_error: Estimate,
}

/// The answers whose probability lies in one tenth of the range from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bin {
    /// Their number.
    pub samples: usize,
    /// Their mean probability.
    pub confidence: f64,
    /// The share of them that is right.
    pub accuracy: f64,
}

/// One sample's answer.
struct Answer {
    truth: usize,
    predicted: usize,
    confidence: f64,
    loss: f64,
}

/// One sample's log loss. The probability is held away from 0 and 1 as scikit-learn holds it.
pub(crate) fn log_loss(probability: f64) -> f64 {
    -probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln()
}

impl Answer {
    fn new(probabilities: &[f64], truth: u32) -> Self {
        let truth = truth as usize;
        let predicted = likeliest(probabilities);
        Self { truth, predicted, confidence: probabilities[predicted], loss: log_loss(probabilities[truth]) }
    }

    fn hit(&self) -> f64 {
        f64::from(self.predicted == self.truth)
    }

    /// A bin includes its upper edge.
    fn bin(&self) -> usize {
        ((self.confidence * BINS as f64).ceil() as usize).clamp(1, BINS) - 1
    }
}

impl ClassScores {
    fn of(answers: &[Answer], classes: usize) -> Self {
        let count = answers.len() as f64;
        let [balanced_accuracy, log_loss, calibration_error] = bootstrap(answers, |sample| {
            let mut hits = vec![0.0; classes];
            let mut sizes = vec![0.0; classes];
            let mut loss = 0.0;
            let mut gaps = [0.0; BINS];
            for answer in sample {
                hits[answer.truth] += answer.hit();
                sizes[answer.truth] += 1.0;
                loss += answer.loss;
                gaps[answer.bin()] += answer.confidence - answer.hit();
            }
            let recalls =
                hits.iter().zip(&sizes).filter(|(_, size)| **size > 0.0).map(|(hits, size)| hits / size);
            let balanced = recalls.clone().sum::<f64>() / recalls.count() as f64;
            [balanced, loss / count, gaps.iter().map(|gap| gap.abs()).sum::<f64>() / count]
        });
        let hits = answers.iter().filter(|answer| answer.predicted == answer.truth).count();
        Self {
            accuracy: Estimate::of_share(hits, answers.len()),
            balanced_accuracy,
            log_loss,
            calibration_error,
        }
    }

    pub(super) fn named(self) -> Vec<(&'static str, Estimate)> {
        vec![
            ("accuracy", self.accuracy),
            ("balanced_accuracy", self.balanced_accuracy),
            ("log_loss", self.log_loss),
            ("calibration_error", self.calibration_error),
        ]
    }
}

/// How a classifier did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassEvaluation {
    /// The model's scores.
    pub model: ClassScores,
    /// Those of always answering with the classes' shares.
    pub baseline: ClassScores,
    /// Whether those are the training data's shares. If a model does not know them, they are the scored data's own.
    pub has_training_shares: bool,
    /// The classes' names.
    pub classes: Vec<String>,
    /// A row for each true class, with a count for each predicted one.
    pub confusion: Vec<Vec<usize>>,
    /// The bins that have any answer, by rising confidence.
    pub reliability: Vec<Bin>,
}

impl ClassEvaluation {
    /// Scores any model's answers, beside the classes' `training_shares`.
    ///
    /// # Shapes
    /// `probabilities`: `[labels.len(), classes.len()]`. `training_shares`: `[classes.len()]`.
    ///
    /// # Errors
    /// If there is no label, one is not a class's number, or a shape does not fit.
    pub fn new(
        classes: &[String],
        probabilities: &[f64],
        labels: &[u32],
        training_shares: Option<&[f64]>,
    ) -> Result<Self> {
        let width = classes.len();
        let fits = !labels.is_empty()
            && probabilities.len() == labels.len() * width
            && labels.iter().all(|label| (*label as usize) < width)
            && training_shares.is_none_or(|shares| shares.len() == width);
        if !fits {
            return Err(Error::Mismatch("there must be one or more labels, each a class's number, and a probability of each class for each".into()));
        }
        let answers = Vec::from_iter(
            probabilities.chunks(width).zip(labels).map(|(row, label)| Answer::new(row, *label)),
        );
        let shares =
            training_shares.map_or_else(|| temper_data::class_shares(labels, width), <[f64]>::to_vec);
        let trivial = Vec::from_iter(labels.iter().map(|label| Answer::new(&shares, *label)));

        let mut confusion = vec![vec![0; width]; width];
        let mut bins = [Bin::default(); BINS];
        for answer in &answers {
            confusion[answer.truth][answer.predicted] += 1;
            let bin = &mut bins[answer.bin()];
            bin.samples += 1;
            bin.confidence += (answer.confidence - bin.confidence) / bin.samples as f64;
            bin.accuracy += (answer.hit() - bin.accuracy) / bin.samples as f64;
        }
        Ok(Self {
            model: ClassScores::of(&answers, width),
            baseline: ClassScores::of(&trivial, width),
            has_training_shares: training_shares.is_some(),
            classes: classes.to_vec(),
            confusion,
            reliability: bins.into_iter().filter(|bin| bin.samples > 0).collect(),
        })
    }
}
