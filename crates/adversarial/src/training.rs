//! Training on adversarial examples.

use burn::module::Module;
use burn::tensor::{Device, Int, Tensor};

use crate::loss::log_likelihood;
use crate::{Classifier, Goal, GradientAttack, Result};

/// The mean cross-entropy on examples made against the current weights, as a loss for any training loop.
///
/// The attack sees the model in evaluation mode and leaves no gradient in it. It takes all its steps
/// on every sample, from one start, which Burn's generator draws if it is random.
#[derive(Clone, Copy, Debug)]
pub struct AdversarialTraining {
    attack: GradientAttack,
    checked: bool,
}

impl AdversarialTraining {
    /// Training on the examples of `attack`.
    pub fn new(attack: GradientAttack) -> Self {
        Self { attack, checked: true }
    }

    /// Leaves out the checks of each batch's values, labels and logits, which make a GPU wait. Use
    /// it once the data has passed [`evaluate`](crate::evaluate) or an equal check.
    pub fn on_checked_data(self) -> Self {
        Self { checked: false, ..self }
    }

    /// The loss of one batch.
    ///
    /// # Shapes
    /// `inputs`: `[batch, ...]`, `labels`: `[batch]`. Output: `[1]`.
    ///
    /// # Errors
    /// As [`Attack::perturb`](crate::Attack::perturb).
    pub fn loss<M: Module, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> Tensor<2>,
        inputs: Tensor<D>,
        labels: Tensor<1, Int>,
    ) -> Result<Tensor<1>> {
        let (clean, goal) = (inputs.without_autodiff(), Goal::Untargeted(labels.clone()));
        if self.checked {
            self.attack.threat().check(&clean)?;
        }
        goal.check_count(clean.dims()[0])?;
        let examples =
            self.attack.training_examples(&Classifier::new(model, &forward), clean, &goal, self.checked)?;
        // Burn's layers look at their input to tell whether they are being trained.
        let mut examples = examples.autodiff();
        if let Some(strategy) = model.devices().first().and_then(Device::gradient_checkpointing_strategy) {
            examples = examples.with_gradient_checkpointing_strategy(strategy);
        }
        Ok(-log_likelihood(forward(model, examples), labels).mean())
    }
}
