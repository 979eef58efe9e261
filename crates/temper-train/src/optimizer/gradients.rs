//! What is done to the gradients before an update: undoing the loss scale, and clipping.

use std::collections::HashSet;

use burn::module::{Module, ModuleVisitor, Param, ParamId};
use burn::optim::GradientsParams;
use burn::tensor::{DType, Gradients, Tensor};

use crate::{Result, TrainConfig, require_positive};

/// A limit on the gradients of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clipping {
    /// Each entry is held within ± this, as by PyTorch's `clip_grad_value_`.
    Value(f64),
    /// All gradients are scaled together so that their joint L2 norm is at most this, as by `clip_grad_norm_`.
    Norm(f64),
}

impl Clipping {
    pub(crate) fn check(self) -> Result<()> {
        let (Self::Value(limit) | Self::Norm(limit)) = self;
        Ok(require_positive("the clipping limit", limit)?)
    }
}

/// One step's gradients.
pub(super) struct StepGradients {
    raw: Gradients,
    loss_scale: Option<f64>,
    clipping: Option<Clipping>,
    /// `[1]`: what clipping by the norm multiplies with. It stays on the device.
    factor: Option<Tensor<1>>,
}

impl StepGradients {
    pub fn new(raw: Gradients, model: &impl Module, config: &TrainConfig) -> Self {
        let mut gradients =
            Self { raw, loss_scale: config.loss_scale, clipping: config.clipping, factor: None };
        if let Some(Clipping::Norm(limit)) = config.clipping {
            let mut squares = Squares { gradients: &gradients, seen: HashSet::new(), sum: None };
            model.visit(&mut squares);
            gradients.factor = squares.sum.map(|sum| ((sum.sqrt() + 1e-6).recip() * limit).clamp_max(1.0));
        }
        gradients
    }

    fn unscaled<const D: usize>(&self, gradient: Tensor<D>) -> Tensor<D> {
        match self.loss_scale {
            Some(scale) => gradient.clone().mask_fill(gradient.is_finite().bool_not(), 0.0) / scale,
            None => gradient,
        }
    }

    /// Takes the gradient of `weight`, ready for the update. A tied weight has it only the first time.
    pub fn take<const D: usize>(&mut self, weight: &Tensor<D>) -> Option<Tensor<D>> {
        let gradient = weight.grad_remove(&mut self.raw)?;
        let gradient = self.unscaled(gradient);
        Some(match (self.clipping, &self.factor) {
            (Some(Clipping::Value(limit)), _) => gradient.clamp(-limit, limit),
            (_, Some(factor)) => gradient.clone() * factor.clone().cast(gradient.dtype()).reshape([1; D]),
            _ => gradient,
        })
    }

    /// All of them, as Burn's optimisers take them.
    pub fn for_burn(self, model: &impl Module) -> GradientsParams {
        struct Register(StepGradients, GradientsParams);
        impl ModuleVisitor for Register {
            fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
                if let Some(gradient) =
                    Some(param.val()).filter(Tensor::is_require_grad).and_then(|weight| self.0.take(&weight))
                {
                    self.1.register(param.id, gradient);
                }
            }
        }
        let mut register = Register(self, GradientsParams::new());
        model.visit(&mut register);
        register.1
    }
}

/// Sums the squares of all gradients.
struct Squares<'a> {
    gradients: &'a StepGradients,
    seen: HashSet<ParamId>,
    sum: Option<Tensor<1>>,
}

impl ModuleVisitor for Squares<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let weight =
            Some(param.val()).filter(|weight| weight.is_require_grad() && self.seen.insert(param.id));
        if let Some(gradient) = weight.and_then(|weight| weight.grad(&self.gradients.raw)) {
            let squares = self.gradients.unscaled(gradient).cast(DType::F32).square().sum();
            self.sum = Some(self.sum.take().map_or(squares.clone(), |sum| sum + squares));
        }
    }
}
