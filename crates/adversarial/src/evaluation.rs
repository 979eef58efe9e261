//! Accuracy and risk, clean and under attack.

use burn::tensor::{Int, Tensor};

use crate::error::{at_least_one, check_finite};
use crate::goal::rows;
use crate::{Attack, Classifier, Goal, Result, cross_entropy};
use temper_kernels::require;

/// How a model did on some samples. It is always scored afresh on the attack's results, so a randomised
/// model does not answer for a draw that the attack was lucky on.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The number of samples.
    pub samples: usize,
    /// Those classified correctly as they are.
    pub clean_correct: usize,
    /// For each sample, whether it is one of those.
    pub clean: Vec<bool>,
    /// Those classified correctly both as they are and attacked. For a randomised model, just attacked.
    pub robust_correct: usize,
    /// For each sample, whether it is one of those.
    pub robust: Vec<bool>,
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

    /// Attacks one more batch and adds its scores. Returns the attack's results.
    ///
    /// # Shapes
    /// `inputs` and the output: `[batch, ...]`. `labels`: `[batch]`.
    ///
    /// # Errors
    /// As [`Attack::perturb`].
    pub fn add<const D: usize>(
        &mut self,
        classifier: &Classifier<'_, D>,
        attack: &(impl Attack<D> + ?Sized),
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
    ) -> Result<Tensor<D>> {
        let (labels, goal) = (labels.clone().without_autodiff(), Goal::Untargeted(labels));
        let found = attack.perturb(classifier, inputs.clone(), &goal)?;
        let (earlier, samples) = (self.samples as f64, self.samples + found.dims()[0]);
        let score = |inputs: Tensor<D>, risk: f64| {
            let logits = classifier.logits(inputs)?;
            check_finite("logits", &logits)?;
            let sum: f64 = cross_entropy(logits.clone(), labels.clone()).into_data().iter::<f64>().sum();
            Result::Ok((
                Vec::from_iter(goal.is_met(logits).into_data().iter::<bool>()),
                (risk * earlier + sum) / samples as f64,
            ))
        };
        let ((wrong, clean_risk), (broken, adversarial_risk)) =
            (score(inputs, self.clean_risk)?, score(found.clone(), self.adversarial_risk)?);
        for (wrong, broken) in wrong.into_iter().zip(broken) {
            let robust = !broken && (!wrong || classifier.draws() > 1);
            self.clean_correct += usize::from(!wrong);
            self.robust_correct += usize::from(robust);
            self.clean.push(!wrong);
            self.robust.push(robust);
        }
        (self.samples, self.clean_risk, self.adversarial_risk) = (samples, clean_risk, adversarial_risk);
        Ok(found)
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
    at_least_one("the batch size", batch_size)?;
    // Here an error can name a sample by its place among all of them.
    attack.threat().check(&inputs)?;
    all_labels.check_count(samples)?;
    all_labels.check_classes(&classifier.logits(inputs.clone().narrow(0, 0, batch_size.min(samples)))?)?;

    let mut score = Evaluation::default();
    for start in (0..samples).step_by(batch_size) {
        let len = batch_size.min(samples - start);
        score.add(
            classifier,
            attack,
            inputs.clone().narrow(0, start, len),
            labels.clone().narrow(0, start, len),
        )?;
    }
    Ok(score)
}

/// The robust accuracy at each of `epsilons`, under the attack that `attack_at` makes for it. A sample that
/// is broken stays so and is not attacked again, unless the model is randomised.
///
/// # Errors
/// As [`evaluate`], whose other arguments it has, and if `epsilons` do not rise.
pub fn evaluate_epsilons<A: Attack<D>, const D: usize>(
    classifier: &Classifier<'_, D>,
    (epsilons, attack_at): (&[f64], impl Fn(f64) -> Result<A>),
    inputs: Tensor<D>,
    labels: Tensor<1, Int>,
    batch_size: usize,
) -> Result<Vec<f64>> {
    require(epsilons.is_sorted(), "the list of epsilons", format_args!("{epsilons:?}"), "in rising order")?;
    let (samples, mut open) = (inputs.dims()[0], Some((inputs, labels)));
    let accuracy_at = |epsilon: &f64| {
        let Some((inputs, labels)) = open.clone() else { return Ok(0.0) };
        let score = evaluate(classifier, &attack_at(*epsilon)?, inputs.clone(), labels.clone(), batch_size)?;
        let kept = Vec::from_iter(
            (0..score.samples).filter(|sample| score.robust[*sample] || classifier.draws() > 1),
        );
        open = (!kept.is_empty())
            .then(|| (rows(&inputs, &kept), Goal::Untargeted(labels).select(&kept).classes()));
        Ok(score.robust_correct as f64 / samples as f64)
    };
    epsilons.iter().map(accuracy_at).collect()
}
