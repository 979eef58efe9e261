//! The loop.

use std::collections::HashMap;
use std::time::Instant;

use burn::backend::DispatchTensor;
use burn::module::{Module, ModuleMapper, Param, ParamId};
use burn::tensor::{DType, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::optimizer::OptimizerState;
use crate::schedule::PlateauState;
use crate::{Batch, Error, Result, TrainConfig, shuffled};
use temper_kernels::require;

/// What an observer is told of a finished epoch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Epoch {
    /// Its number, from 1.
    pub number: usize,
    /// The mean loss of its samples, each taken at its own step.
    pub loss: f64,
    /// Its learning rate.
    pub learning_rate: f64,
}

/// An observer's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Train on.
    Continue,
    /// Stop here.
    Stop,
}

/// An observer that returns nothing never stops.
impl From<()> for Flow {
    fn from((): ()) -> Self {
        Self::Continue
    }
}

/// A module in training, with its optimiser and its progress. [`TrainConfig::init`] makes one.
#[derive(Debug)]
pub struct Trainer<M> {
    pub(crate) config: TrainConfig,
    pub(crate) model: M,
    pub(crate) optimizer: OptimizerState,
    pub(crate) plateau: PlateauState,
    pub(crate) epochs_done: usize,
    pub(crate) train_seconds: f64,
}

impl<M: Module> Trainer<M> {
    pub(crate) fn new(config: TrainConfig, model: M) -> Self {
        Self {
            config,
            model: for_training(model),
            optimizer: OptimizerState::default(),
            plateau: PlateauState::default(),
            epochs_done: 0,
            train_seconds: 0.0,
        }
    }

    /// Runs the epochs that remain, each as [`epoch`](Self::epoch) does, and shows each to `observe`.
    ///
    /// # Errors
    /// Those of `epoch` and of `observe`.
    pub fn fit<E: From<Error>>(
        &mut self,
        samples: usize,
        mut loss: impl FnMut(&M, Batch<'_>) -> std::result::Result<Tensor<1>, E>,
        mut observe: impl FnMut(&Self, Epoch) -> std::result::Result<Flow, E>,
    ) -> std::result::Result<(), E> {
        while self.epochs_done < self.config.epochs {
            let epoch = self.epoch(samples, &mut loss)?;
            if observe(self, epoch)? == Flow::Stop {
                break;
            }
        }
        Ok(())
    }

    /// One pass over `samples` samples in a shuffled order. `loss` gives a batch's mean loss, of
    /// shape `[1]`. One number is read back from the device per epoch, and none per step.
    ///
    /// # Errors
    /// Those of `loss`, and [`Error::Diverged`] if the epoch's loss is not finite.
    pub fn epoch<E: From<Error>>(
        &mut self,
        samples: usize,
        mut loss: impl FnMut(&M, Batch<'_>) -> std::result::Result<Tensor<1>, E>,
    ) -> std::result::Result<Epoch, E> {
        require(
            (1..=i32::MAX as usize).contains(&samples),
            "the number of samples",
            samples,
            "from 1 to 2³¹ − 1",
        )
        .map_err(Error::from)?;
        let (started, number, learning_rate) = (Instant::now(), self.epochs_done + 1, self.rate());
        // All randomness follows from the epoch's number, so a checkpoint needs no generator.
        let mut seeds = ChaCha8Rng::seed_from_u64(self.config.seed);
        seeds.set_stream(number as u64);
        let (order, device_seed) = (shuffled(samples, seeds.next_u64()), seeds.next_u64());
        self.model.devices().iter().for_each(|device| device.seed(device_seed));

        let mut mean: Option<Tensor<1>> = None;
        for batch in self.config.batches(&order) {
            let loss = loss(&self.model, Batch { samples: batch, seed: seeds.next_u64() })?;
            let share = self.step(loss)?.cast(DType::F32) * (batch.len() as f64 / samples as f64);
            mean = Some(mean.map_or(share.clone(), |mean| mean + share));
        }
        let loss = mean.map_or(0.0, Tensor::into_scalar::<f64>);
        if !loss.is_finite() {
            return Err(Error::Diverged { epoch: number, loss }.into());
        }
        self.config.schedule.observe(loss, &mut self.plateau);
        self.epochs_done = number;
        self.train_seconds += started.elapsed().as_secs_f64();
        Ok(Epoch { number, loss, learning_rate })
    }

    fn rate(&self) -> f64 {
        self.config.schedule.rate(
            self.config.learning_rate,
            self.epochs_done,
            self.config.epochs,
            &self.plateau,
        )
    }

    /// Takes one step down `loss`, which is `[1]` and computed from [`model`](Self::model), at the
    /// current epoch's rate. Returns the loss without its graph.
    ///
    /// # Errors
    /// If `loss` does not depend on a trainable weight.
    pub fn step(&mut self, loss: Tensor<1>) -> Result<Tensor<1>> {
        if !loss.is_autodiff() || !loss.is_tracked() {
            return Err(Error::NoGradient);
        }
        let gradients = self.config.loss_scale.map_or(loss.clone(), |scale| loss.clone() * scale).backward();
        self.model = self.optimizer.step(&self.config, self.rate(), self.model.clone(), gradients)?;
        Ok(loss.without_autodiff())
    }

    /// The model, in training mode.
    pub fn model(&self) -> &M {
        &self.model
    }

    /// The number of finished epochs.
    pub fn epochs_done(&self) -> usize {
        self.epochs_done
    }

    /// The time spent in finished epochs, without the observer's.
    pub fn train_seconds(&self) -> f64 {
        self.train_seconds
    }
}

/// `model` in training mode. Burn's `train` would make each use of a tied weight a leaf of its own,
/// with its own gradient, so they are joined again.
pub(crate) fn for_training<M: Module>(model: M) -> M {
    tied(model.train())
}

/// `model`, in which each use of a tied weight is the first one's tensor.
pub(crate) fn tied<M: Module>(model: M) -> M {
    struct Join(HashMap<ParamId, DispatchTensor>);
    impl ModuleMapper for Join {
        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let first = self.0.entry(param.id).or_insert_with(|| param.val().into_dispatch()).clone();
            param.map(|_| Tensor::from_dispatch(first))
        }
    }
    model.map(&mut Join(HashMap::new()))
}
