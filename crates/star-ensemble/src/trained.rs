//! A star on top of models that are already trained.

use burn::module::{Module, ModuleDisplay};
use burn::tensor::Tensor;
use temper_train::{Epoch, Flow, Outputs, Targets};

use crate::{Ensemble, Error, Member, Result, Star, StarConfig, member_outputs};

impl StarConfig {
    /// Trains `network` and the convex weights beside the `frozen` members, whose outputs are computed
    /// once. `forward` is the network's, and `observe` is shown every epoch, and may [stop](Flow::Stop) the training there.
    ///
    /// # Shapes
    /// `inputs`: `[samples, ...]`. `forward` gives `[batch, outputs]`, as each member does.
    ///
    /// # Errors
    /// If a setting is out of range, shapes do not agree, or training diverges.
    pub fn fit<O: Outputs, A: Into<Flow>, M: Module + ModuleDisplay + Sync + 'static, const D: usize>(
        &self,
        frozen: &[Member<D>],
        (network, forward): (M, impl Fn(&M, Tensor<D>) -> O + Send + Sync + 'static),
        (inputs, targets): (&Tensor<D>, &Targets),
        mut observe: impl FnMut(Epoch) -> A,
    ) -> Result<Ensemble<D>> {
        self.check()?;
        targets.check_samples(inputs.dims()[0])?;
        let (inputs, device) = (inputs.clone().without_autodiff(), inputs.device());
        let outputs = member_outputs(frozen, &inputs)?;
        // `valid` keeps the caller's network from sharing its running statistics with this one.
        let mut trainer = self.training(self.rule).init(Star::new(network.valid(), frozen.len(), &device))?;
        trainer.fit(
            targets.samples(),
            |star, batch| {
                let own = forward(&star.network, batch.of(&inputs).autodiff()).into_result()?;
                Ok(targets.of(batch).loss(star.join(batch.of(&outputs), own)?)?)
            },
            |_, epoch| Ok::<_, Error>(observe(epoch).into()),
        )?;
        trainer.model().ensemble(frozen, forward)
    }
}
