//! Training on adversarial examples. Their steps are plain tensor operations, so nothing leaves the device, except in L1.

use burn::module::Module;
use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Distribution, Int, Tensor};

use temper_kernels::Outputs;

use crate::error::{at_least_one, check_finite, not_negative};
use crate::loss::{log_likelihood, log_odds_against};
use crate::{Classifier, Goal, Result, Threat};

/// A loss for any training loop, on examples made against the current weights.
///
/// The attack sees the model in evaluation mode and leaves no gradient in it. It takes all its steps
/// on every sample, and Burn's generator draws its start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AdversarialTraining {
    threat: Threat,
    steps: usize,
    step_size: f64,
    random_start: bool,
    /// TRADES's weight on the divergence.
    beta: Option<f64>,
    checked: bool,
}

impl AdversarialTraining {
    /// The loss on FGSM examples (Goodfellow et al. 2015).
    pub fn fgsm(threat: Threat) -> Self {
        Self { threat, steps: 1, step_size: threat.epsilon(), random_start: false, beta: None, checked: true }
    }

    /// The loss after one step of 1.25 ε from a random start (Wong et al. 2020).
    pub fn fast(threat: Threat) -> Self {
        Self { step_size: 1.25 * threat.epsilon(), random_start: true, ..Self::fgsm(threat) }
    }

    /// The loss after `steps` steps of `step_size` from a random start (Madry et al. 2018).
    ///
    /// # Errors
    /// If `steps` is 0, or `step_size` is negative or not finite.
    pub fn pgd(threat: Threat, steps: usize, step_size: f64) -> Result<Self> {
        Ok(Self {
            steps: at_least_one("the number of steps", steps)?,
            step_size: not_negative("the step size", step_size)?,
            ..Self::fast(threat)
        })
    }

    /// TRADES (Zhang et al. 2019): the loss on the clean inputs, plus `beta` times the KL divergence from
    /// their probabilities to those of examples that such steps find to maximise it. The paper uses 1 and 6.
    pub fn trades(threat: Threat, steps: usize, step_size: f64, beta: f64) -> Result<Self> {
        Ok(Self { beta: Some(not_negative("beta", beta)?), ..Self::pgd(threat, steps, step_size)? })
    }

    /// Leaves out the checks of each batch's values, labels and logits, which make a GPU wait. Use
    /// it once the data has passed [`evaluate`](crate::evaluate) or an equal check.
    pub fn on_checked_data(self) -> Self {
        Self { checked: false, ..self }
    }

    /// One batch's objective, with the mean cross-entropy as the loss.
    ///
    /// # Shapes
    /// `inputs`: `[batch, ...]`, `labels`: `[batch]`. Output: `[1]`.
    ///
    /// # Errors
    /// As [`Attack::perturb`](crate::Attack::perturb).
    pub fn loss<O: Outputs, M: Module, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
    ) -> Result<Tensor<1>> {
        let goal = Goal::Untargeted(labels.clone());
        goal.check_count(inputs.dims()[0])?;
        let checked = |logits: Tensor<2>| {
            if self.checked { goal.check_classes(&logits).map(|()| logits) } else { Ok(logits) }
        };
        let gain = |logits| Ok(log_odds_against(checked(logits)?, goal.classes()));
        self.objective(model, forward, inputs, gain, |logits| {
            Ok(-log_likelihood(checked(logits)?, labels.clone()).mean())
        })
    }

    /// As [`loss`](Self::loss), for any `loss` of the outputs, such as one against soft labels or values. It
    /// maps `[batch, outputs]` to `[1]`, and must be a sum or mean over the samples.
    pub fn loss_with<O: Outputs, M: Module, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
        loss: impl Fn(Tensor<2>) -> Tensor<1>,
    ) -> Result<Tensor<1>> {
        self.objective(
            model,
            forward,
            inputs,
            |outputs| Ok(loss(outputs).unsqueeze()),
            |outputs| Ok(loss(outputs)),
        )
    }

    /// The attack climbs the sum of `gain`.
    fn objective<O: Outputs, M: Module, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
        gain: impl Fn(Tensor<2>) -> Result<Tensor<2>>,
        loss: impl Fn(Tensor<2>) -> Result<Tensor<1>>,
    ) -> Result<Tensor<1>> {
        let (clean, classifier) = (inputs.without_autodiff(), Classifier::new(model, &forward));
        self.threat.check_limited()?;
        if self.checked {
            self.threat.check(&clean)?;
        }
        // Burn's layers look at their input to tell whether they are being trained.
        let strategy = model.devices().first().and_then(Device::gradient_checkpointing_strategy);
        let in_training = |inputs: Tensor<D>| {
            forward(
                model,
                strategy.into_iter().fold(inputs.autodiff(), Tensor::with_gradient_checkpointing_strategy),
            )
            .into_result()
        };
        let Some(beta) = self.beta else {
            let start = if self.random_start { self.threat.start(clean.clone()) } else { clean.clone() };
            return loss(in_training(self.climb(&classifier, start, &clean, gain)?)?);
        };
        // The divergence has no slope at the clean input itself.
        let noise = clean.random_like(Distribution::Normal(0.0, 1.0));
        let start = self.threat.step(clean.clone(), noise, clean.clone(), self.threat.epsilon() / 100.0);
        let reference = classifier.logits(clean.clone())?;
        let examples =
            self.climb(&classifier, start, &clean, |logits| Ok(divergence(reference.clone(), logits)))?;
        let logits = in_training(clean)?;
        Ok(loss(logits.clone())? + divergence(logits, in_training(examples)?).mean() * beta)
    }

    fn climb<const D: usize>(
        &self,
        classifier: &Classifier<'_, D>,
        start: Tensor<D>,
        clean: &Tensor<D>,
        gain: impl Fn(Tensor<2>) -> Result<Tensor<2>>,
    ) -> Result<Tensor<D>> {
        (0..self.steps).try_fold(start, |point, _| {
            let (logits, gradient) = classifier.gradient(point.clone(), &gain)?;
            if self.checked {
                check_finite("logits", &logits)?;
                check_finite("gradients", &gradient)?;
            }
            Ok(if self.threat.epsilon() == 0.0 {
                clean.clone()
            } else {
                self.threat.step(point, gradient, clean.clone(), self.step_size)
            })
        })
    }
}

/// `[batch, 1]`: the KL divergence from the probabilities of the logits `from` to those of `to`.
fn divergence(from: Tensor<2>, to: Tensor<2>) -> Tensor<2> {
    let [from, to] = [from, to].map(|logits| {
        log_softmax(
            if logits.dims()[1] == 1 { Tensor::cat(vec![logits.zeros_like(), logits], 1) } else { logits },
            1,
        )
    });
    (from.clone().exp() * (from - to)).sum_dim(1)
}
