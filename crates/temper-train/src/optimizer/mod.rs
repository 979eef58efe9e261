//! SGD, Adam and AdamW, with PyTorch's formulas and defaults.

mod foreign;
mod fused;
mod gradients;
mod portable;

use std::collections::{BTreeMap, HashMap};

use burn::module::{Module, ModuleMapper, Param, ParamId};
use burn::optim::ModuleOptimizer;
use burn::tensor::{Gradients, Tensor};
pub use foreign::BurnOptimizer;
pub(crate) use foreign::Running;
pub use gradients::Clipping;
use gradients::StepGradients;
use temper_kernels::on_host;

use crate::{Error, Result, TrainConfig};
use temper_kernels::{require, require_positive};

/// An update rule. Except in AdamW, weight decay adds its multiple of the weight to the gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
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
    /// As `torch.optim.AdamW`.
    AdamW {
        /// As Adam's.
        betas: [f64; 2],
        /// As Adam's.
        epsilon: f64,
        /// Each step first shrinks the weight by this share times the learning rate; at least 0.
        weight_decay: f64,
    },
    /// Any optimiser of Burn's; see [`burn`](Self::burn).
    Burn(BurnOptimizer),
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

    /// AdamW with Adam's settings and a weight decay of 0.01.
    pub fn adamw() -> Self {
        Self::AdamW { betas: [0.9, 0.999], epsilon: 1e-8, weight_decay: 0.01 }
    }

    /// Any optimiser of Burn's, such as `RmsPropConfig::new().init()`. Every training starts from a copy of
    /// it, and checkpoints hold its state. Its steps are Burn's operations, not one fused pass. So that
    /// settings stay `Copy`, its few hundred bytes are kept until the process ends.
    pub fn burn(optimizer: impl Into<ModuleOptimizer>) -> Self {
        Self::Burn(BurnOptimizer::new(optimizer.into()))
    }

    /// The same rule with this weight decay. One of Burn's keeps that of its own config.
    pub fn with_weight_decay(mut self, decay: f64) -> Self {
        if let Self::Sgd { weight_decay, .. }
        | Self::Adam { weight_decay, .. }
        | Self::AdamW { weight_decay, .. } = &mut self
        {
            *weight_decay = decay;
        }
        self
    }

    fn decay(self) -> Decay {
        match self {
            Self::Sgd { weight_decay, .. } | Self::Adam { weight_decay, .. } => {
                Decay { in_gradient: weight_decay, apart: 0.0 }
            }
            Self::AdamW { weight_decay, .. } => Decay { in_gradient: 0.0, apart: weight_decay },
            Self::Burn(_) => Decay { in_gradient: 0.0, apart: 0.0 },
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let fraction =
            |name, value: f64| require((0.0..1.0).contains(&value), name, value, "from 0 to below 1");
        let decay = self.decay().in_gradient + self.decay().apart;
        require(decay.is_finite() && decay >= 0.0, "the weight decay", decay, "finite and at least 0")?;
        match *self {
            Self::Sgd { momentum, .. } => fraction("the momentum", momentum)?,
            Self::Adam { betas, epsilon, .. } | Self::AdamW { betas, epsilon, .. } => {
                require_positive("Adam's epsilon", epsilon)?;
                betas.into_iter().try_for_each(|beta| fraction("a beta of Adam", beta))?;
            }
            Self::Burn(_) => {}
        }
        Ok(())
    }

    /// How many running means are kept here for each weight.
    pub(crate) fn moments(&self) -> usize {
        match *self {
            Self::Sgd { momentum, .. } => usize::from(momentum > 0.0),
            Self::Adam { .. } | Self::AdamW { .. } => 2,
            Self::Burn(_) => 0,
        }
    }
}

/// A rule's weight decay, by where it acts.
#[derive(Clone, Copy)]
struct Decay {
    in_gradient: f64,
    apart: f64,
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

/// What an optimiser has learnt so far.
#[derive(Debug, Default)]
pub(crate) struct OptimizerState {
    /// By each parameter's place in the module's order of visits.
    pub memories: BTreeMap<usize, Memory>,
    /// In their place, one of Burn's optimisers.
    pub foreign: Option<Running>,
}

impl OptimizerState {
    pub fn step<M: Module>(
        &mut self,
        config: &TrainConfig,
        rate: f64,
        model: M,
        gradients: Gradients,
    ) -> Result<M> {
        let gradients = StepGradients::new(gradients, &model, config);
        if let Optimizer::Burn(rule) = config.optimizer {
            let gradients =
                Some(gradients.for_burn(&model)).filter(|all| !all.is_empty()).ok_or(Error::NoGradient)?;
            let running = self.foreign.get_or_insert_with(|| rule.start());
            return Ok(crate::trainer::tied(running.0.step(rate, model, gradients)));
        }
        let mut stepper = Stepper {
            state: self,
            rule: config.optimizer,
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
    gradients: StepGradients,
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
        let Some(gradient) = self.gradients.take(&weight) else {
            return match self.updated.get(&id) {
                Some(tied) => param.map(|_| Tensor::from_dispatch(tied.clone())),
                None => param,
            };
        };
        let strategy = weight.gradient_checkpointing_strategy();
        let weight = weight.without_autodiff();
        let memory = self.state.memories.entry(place).or_insert_with(|| {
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
