//! A trained model of any type, frozen.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use burn::module::Module;
use burn::tensor::Tensor;
use temper_train::{Outputs, try_in_batches};

use crate::error::check_shape;
use crate::{Error, Result};

/// A frozen copy of a module, with its forward function from inputs of rank `D`. It is in evaluation
/// mode: it drops nothing, its statistics stay fixed, and its weights get no gradient.
#[derive(Clone)]
pub struct Member<const D: usize> {
    module: Arc<dyn Any + Send + Sync>,
    forward: Arc<dyn Fn(Tensor<D>) -> Result<Tensor<2>> + Send + Sync>,
}

impl<const D: usize> Member<D> {
    /// Freezes a copy of `module`. `forward` maps `[batch, ...]` to values or logits, `[batch, outputs]`,
    /// or to a `Result` of them.
    pub fn new<O: Outputs, M: Module + Sync + 'static>(
        module: &M,
        forward: impl Fn(&M, Tensor<D>) -> O + Send + Sync + 'static,
    ) -> Self {
        let module = Arc::new(module.valid());
        Self {
            module: module.clone(),
            forward: Arc::new(move |inputs| Ok(forward(&module, inputs).into_result()?)),
        }
    }

    /// The module, if it is an `M`, as for saving it.
    pub fn module<M: 'static>(&self) -> Option<&M> {
        self.module.downcast_ref()
    }

    /// Its outputs, which are differentiable in `inputs`.
    ///
    /// # Shapes
    /// `inputs`: `[batch, ...]`. Output: `[batch, outputs]`.
    ///
    /// # Errors
    /// If its forward function fails.
    pub fn forward(&self, inputs: Tensor<D>) -> Result<Tensor<2>> {
        (self.forward)(inputs)
    }

    /// Its outputs on any number of samples, without a graph and a batch at a time.
    pub(crate) fn outputs(&self, inputs: &Tensor<D>) -> Result<Tensor<2>> {
        try_in_batches(inputs, |batch| self.forward(batch))
    }
}

impl<const D: usize> fmt::Debug for Member<D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Member").finish_non_exhaustive()
    }
}

/// The outputs of all `members`, without a graph and computed a batch at a time, for [`Star::join`](crate::Star::join).
///
/// # Shapes
/// `inputs`: `[samples, ...]`. Output: `[samples, members, outputs]`.
///
/// # Errors
/// If there is no member or no sample, or the members' outputs differ in shape or are not finite.
pub fn member_outputs<const D: usize>(members: &[Member<D>], inputs: &Tensor<D>) -> Result<Tensor<3>> {
    check_shape(inputs.dims()[0] > 0, "there are no samples")?;
    let outputs = members.iter().map(|member| member.outputs(inputs)).collect::<Result<Vec<_>>>()?;
    let is_finite = |outputs: &Tensor<2>| outputs.clone().abs().sum().into_scalar::<f64>().is_finite();
    outputs
        .iter()
        .position(|outputs| !is_finite(outputs))
        .map_or(Ok(()), |member| Err(Error::NotFinite(member)))?;
    stacked(outputs)
}

/// `[batch, outputs]` for each member, as `[batch, members, outputs]`.
pub(crate) fn stacked(outputs: Vec<Tensor<2>>) -> Result<Tensor<3>> {
    let shapes = Vec::from_iter(outputs.iter().map(Tensor::dims));
    check_shape(!shapes.is_empty(), "there are no members")?;
    check_shape(
        shapes.iter().all(|shape| *shape == shapes[0]),
        format_args!("the members' outputs differ in shape: {shapes:?}"),
    )?;
    Ok(Tensor::stack(outputs, 1))
}
