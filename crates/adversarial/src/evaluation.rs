//! Accuracy and risk, clean and under attack.

use burn::tensor::{Int, Tensor};

use crate::error::{check_finite, require};
use crate::{Attack, Classifier, Goal, Result, cross_entropy};

/// How a model did on some samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The number of samples.
    pub samples: usize,
    /// Those classified correctly as they are.
    pub clean_correct: usize,
    /// Those classified correctly both as they are and attacked.
    pub robust_correct: usize,
    /// The mean [`cross_entropy`] on the clean samples.
    pub clean_risk: f64,
    /// The mean [`cross_entropy`] on the attack's results.
    pub adversarial_risk: f64,
}

impl Evaluation {
    /// The share of `clean_correct`.
    pub fn clean_accuracy(&self) -> f64 {
        self.clean_correct as f64 / self.samples as f64
    }

    /// The share of `robust_correct`.
    pub fn robust_accuracy(&self) -> f64 {
        self.robust_correct as f64 / self.samples as f64
    }
}

/// Attacks all samples, `batch_size` at a time, and scores the model before and after.
///
/// # Shapes
/// `inputs`: `[samples, ...]`, `labels`: `[samples]`.
///
/// # Errors
/// As [`Attack::perturb`], and if `batch_size` is 0.
pub fn evaluate<const D: usize>(
    classifier: &Classifier<'_, D>,
    attack: &(impl Attack<D> + ?Sized),
    inputs: Tensor<D>,
    labels: Tensor<1, Int>,
    batch_size: usize,
) -> Result<Evaluation> {
    let (inputs, labels) = (inputs.without_autodiff(), labels.without_autodiff());
    let (samples, all_labels) = (inputs.dims()[0], Goal::Untargeted(labels.clone()));
    require(batch_size > 0, "the batch size", batch_size, "at least 1")?;
    attack.threat().check(&inputs)?;
    all_labels.check_count(samples)?;

    let mut score = Evaluation { samples, ..Evaluation::default() };
    for start in (0..samples).step_by(batch_size) {
        let len = batch_size.min(samples - start);
        let (inputs, labels) = (inputs.clone().narrow(0, start, len), labels.clone().narrow(0, start, len));
        let goal = Goal::Untargeted(labels.clone());
        let clean = classifier.logits(inputs.clone())?;
        if start == 0 {
            all_labels.check_classes(&clean)?;
        }
        let attacked = classifier.logits(attack.perturb(classifier, inputs, &goal)?)?;
        check_finite("logits", &clean)?;
        check_finite("logits", &attacked)?;

        let wrong = goal.is_met(clean.clone());
        let broken = wrong.clone().bool_or(goal.is_met(attacked.clone()));
        let [correct, robust] =
            [wrong, broken].map(|failed| failed.into_data().iter::<bool>().filter(|failed| !failed).count());
        let risk = |logits| {
            cross_entropy(logits, labels.clone()).into_data().iter::<f64>().sum::<f64>() / samples as f64
        };
        score.clean_correct += correct;
        score.robust_correct += robust;
        score.clean_risk += risk(clean);
        score.adversarial_risk += risk(attacked);
    }
    Ok(score)
}
