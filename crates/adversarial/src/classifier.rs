//! The model as an attack sees it.

use burn::module::Module;
use burn::tensor::Tensor;
use temper_kernels::Outputs;

use crate::error::at_least_one;
use crate::{Error, Result};

/// A function from inputs of rank `D`, samples first, to logits of shape `[batch, classes]`.
/// A single logit stands for two classes, and is positive for label 1.
pub struct Classifier<'a, const D: usize> {
    forward: Box<dyn Fn(Tensor<D>) -> Result<Tensor<2>> + 'a>,
    draws: usize,
}

impl<'a, const D: usize> Classifier<'a, D> {
    /// A snapshot of `model` in evaluation mode: no dropout, fixed batch-norm statistics and no
    /// gradients for its weights. `model` itself is left as it is. `forward` may return a `Result`.
    pub fn new<M: Module + 'a, O: Outputs>(model: &M, forward: impl Fn(&M, Tensor<D>) -> O + 'a) -> Self {
        let model = model.valid();
        Self::from_fn(move |input| forward(&model, input))
    }

    /// Any differentiable function. Modules that it uses should be `valid()` ones.
    pub fn from_fn<O: Outputs>(forward: impl Fn(Tensor<D>) -> O + 'a) -> Self {
        Self { forward: Box::new(move |input| Ok(forward(input).into_result()?)), draws: 1 }
    }

    /// For a randomised model: every attack averages its loss and gradient over this many `draws` (expectation
    /// over transformation; AutoAttack takes 20), and does not stop at a success that may be luck.
    ///
    /// # Errors
    /// If `draws` is 0.
    pub fn with_draws(self, draws: usize) -> Result<Self> {
        Ok(Self { draws: at_least_one("the number of draws", draws)?, ..self })
    }

    /// The number of draws that attacks average; 1 by default.
    pub fn draws(&self) -> usize {
        self.draws
    }

    /// The logits, `[batch, classes]`, of `input`, outside any graph.
    ///
    /// # Errors
    /// If the model does not give a row for each sample.
    pub fn logits(&self, input: Tensor<D>) -> Result<Tensor<2>> {
        Ok(self.run(input.without_autodiff())?.without_autodiff())
    }

    /// The logits, and the gradient at `input` of the sum of the per-sample `loss`.
    pub(crate) fn gradient(
        &self,
        input: Tensor<D>,
        loss: impl FnOnce(Tensor<2>) -> Result<Tensor<2>>,
    ) -> Result<(Tensor<2>, Tensor<D>)> {
        let input = input.without_autodiff().autodiff().require_grad();
        let logits = self.run(input.clone())?;
        if !logits.is_autodiff() || !logits.is_tracked() {
            return Err(Error::NoGradient);
        }
        let mut gradients = loss(logits.clone())?.sum().backward();
        Ok((logits.without_autodiff(), input.grad_remove(&mut gradients).ok_or(Error::NoGradient)?))
    }

    fn run(&self, input: Tensor<D>) -> Result<Tensor<2>> {
        let samples = input.dims()[0];
        let logits = (self.forward)(input)?;
        match logits.dims() {
            [found, _] if found != samples => Err(Error::Count { samples, found, what: "rows of logits" }),
            _ => Ok(logits),
        }
    }
}
