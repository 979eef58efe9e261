//! What all attacks have in common.

use burn::tensor::Tensor;

use crate::{Classifier, Goal, Result, Threat};

/// A search, within a [`Threat`], for inputs that meet a [`Goal`]. `D` is the inputs' rank.
pub trait Attack<const D: usize> {
    /// What the attack may do.
    fn threat(&self) -> &Threat;

    /// One allowed input for each of `inputs`, outside any graph. Where the attack fails, it is one
    /// that it tried, or the input.
    ///
    /// # Shapes
    /// `inputs` and the output: `[batch, ...]`.
    ///
    /// # Errors
    /// If an input is outside the bounds, the goal does not fit the inputs or the model's classes,
    /// or the model gives no finite logits and gradients.
    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>>;
}

impl<A: Attack<D> + ?Sized, const D: usize> Attack<D> for Box<A> {
    fn threat(&self) -> &Threat {
        (**self).threat()
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        (**self).perturb(classifier, inputs, goal)
    }
}
