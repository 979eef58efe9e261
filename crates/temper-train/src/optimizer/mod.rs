//! SGD and Adam, with PyTorch's formulas and defaults.

mod fused;
mod portable;

use std::collections::{BTreeMap, HashMap};

use burn::module::{Module, ModuleMapper, Param, ParamId};
use burn::tensor::{Gradients, Tensor};
use temper_kernels::on_host;

use crate::error::require;
use crate::{Error, Result, TrainConfig};

/// An update rule. Weight decay adds its multiple of the weight to the gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimizer {
    /// As `torch.optim.SGD`.
    Sgd {
        /// From 0 to below 1.
        momentum: f64,
        /// Whether the momentum is Nesterov's.
        nesterov: bool,
        /// At least 0.
        weight_decay: f64,
    },
    /// As `torch.optim.Adam`.
    Adam {
        /// The decay of the gradient's mean and of its square's, each from 0 to below 1.
        betas: [f64; 2],
        /// Added to the denominator; above 0.
        epsilon: f64,
        /// At least 0.
        weight_decay: f64,
    },
}

impl Optimizer {
    /// Plain SGD.
    pub fn sgd() -> Self {
        Self::Sgd { momentum: 0.0, nesterov: false, weight_decay: 0.0 }
    }

    /// Adam with betas 0.9 and 0.999 and epsilon 1e-8.
    pub fn adam() -> Self {
        Self::Adam { betas: [0.9, 0.999], epsilon: 1e-8, weight_decay: 0.0 }
    }

    /// The same rule with this weight decay.
    pub fn with_weight_decay(mut self, decay: f64) -> Self {
        let (Self::Sgd { weight_decay, .. } | Self::Adam { weight_decay, .. }) = &mut self;
        *weight_decay = decay;
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        let fraction =
            |name, value: f64| require((0.0..1.0).contains(&value), name, value, "from 0 to below 1");
        let (Self::Sgd { weight_decay, .. } | Self::Adam { weight_decay, .. }) = *self;
        require(
            weight_decay.is_finite() && weight_decay >= 0.0,
            "the weight decay",
            weight_decay,
            "finite and at least 0",
        )?;
        match *self {
            Self::Sgd { momentum, .. } => fraction("the momentum", momentum),
            Self::Adam { betas, epsilon, .. } => {
                require(
                    epsilon.is_finite() && epsilon > 0.0,
                    "Adam's epsilon",
                    epsilon,
                    "finite and above 0",
                )?;
                betas.into_iter().try_for_each(|beta| fraction("a beta of Adam", beta))
            }
        }
    }

    /// How many running means the rule keeps for each weight.
    pub(crate) fn moments(&self) -> usize {
        match *self {
            Self::Sgd { momentum, .. } => usize::from(momentum > 0.0),
            Self::Adam { .. } => 2,
        }
    }
}

/// One update of one parameter.
#[derive(Clone, Copy)]
struct Update {
    rule: Optimizer,
    rate: f64,
    /// This parameter's number of updates, this one included.
    steps: u64,
}

impl Update {
    /// The share of its long-run value that a running mean from zero has reached.
    fn warmth(&self, beta: f64) -> f64 {
        1.0 - beta.powf(self.steps as f64)
    }
}

/// What the optimiser remembers of one parameter.
#[derive(Debug)]
pub(crate) struct Memory {
    pub steps: u64,
    /// Flat, and outside any graph.
    pub moments: Vec<Tensor<1>>,
}

/// The memory of each parameter, by its place in the module's order of visits.
#[derive(Debug, Default)]
pub(crate) struct OptimizerState(pub BTreeMap<usize, Memory>);

impl OptimizerState {
    pub fn step<M: Module>(
        &mut self,
        config: &TrainConfig,
        rate: f64,
        model: M,
        gradients: Gradients,
    ) -> Result<M> {
        let mut stepper = Stepper {
            state: self,
            rule: config.optimizer,
            loss_scale: config.loss_scale,
            rate,
            gradients,
            place: 0,
            updated: HashMap::new(),
        };
        let model = model.map(&mut stepper);
        if stepper.updated.is_empty() { Err(Error::NoGradient) } else { Ok(model) }
    }
}

struct Stepper<'a> {
    state: &'a mut OptimizerState,
    rule: Optimizer,
    rate: f64,
    loss_scale: Option<f64>,
    gradients: Gradients,
    place: usize,
    /// The new values so far. A tied weight is visited twice, and must stay one tensor.
    updated: HashMap<ParamId, burn::backend::DispatchTensor>,
}

impl ModuleMapper for Stepper<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let (place, id, weight) = (self.place, param.id, param.val());
        self.place += 1;
        if !weight.is_require_grad() {
            return param;
        }
        let Some(gradient) = weight.grad_remove(&mut self.gradients) else {
            return match self.updated.get(&id) {
                Some(tied) => param.map(|_| Tensor::from_dispatch(tied.clone())),
                None => param,
            };
        };
        let gradient = match self.loss_scale {
            Some(scale) => gradient.clone().mask_fill(gradient.is_finite().bool_not(), 0.0) / scale,
            None => gradient,
        };
        let strategy = weight.gradient_checkpointing_strategy();
        let weight = weight.without_autodiff();
        let memory = self.state.0.entry(place).or_insert_with(|| {
            let zeros = || Tensor::zeros([weight.shape().num_elements()], (&weight.device(), weight.dtype()));
            Memory { steps: 0, moments: std::iter::repeat_with(zeros).take(self.rule.moments()).collect() }
        });
        memory.steps += 1;
        let update = Update { rule: self.rule, rate: self.rate, steps: memory.steps };
        let apply = if on_host(&weight) { fused::apply } else { portable::apply };
        let mut next = apply(update, weight, gradient, &mut memory.moments).autodiff();
        if let Some(strategy) = strategy {
            next = next.with_gradient_checkpointing_strategy(strategy);
        }
        let next = next.require_grad();
        self.updated.insert(id, next.clone().into_dispatch());
        param.map(|_| next)
    }
}
