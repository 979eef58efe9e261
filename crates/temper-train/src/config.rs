//! The settings of a training run.

use burn::module::Module;

use crate::{Clipping, Optimizer, Result, Schedule, Trainer};
use temper_kernels::{require, require_positive};

/// The settings of a [`Trainer`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainConfig {
    /// The update rule.
    pub optimizer: Optimizer,
    /// The starting learning rate.
    pub learning_rate: f64,
    /// How the rate changes.
    pub schedule: Schedule,
    /// Passes over the samples; 10 by default.
    pub epochs: usize,
    /// Samples per step; 32 by default. An epoch's last batch may be smaller.
    pub batch_size: usize,
    /// Whether a last batch of less than half the size joins the one before it; by default not. Batch
    /// norm needs that: the statistics of one or two rows are noise.
    pub merge_last_batch: bool,
    /// Seeds the order of the samples and Burn's generator, both anew in each epoch.
    pub seed: u64,
    /// For `f16` activations: the loss is multiplied by this before the backward pass, so that small
    /// gradients do not vanish, and the gradients are divided by it. Entries that overflow are dropped.
    pub loss_scale: Option<f64>,
    /// A limit on each step's gradients; none by default.
    pub clipping: Option<Clipping>,
}

impl TrainConfig {
    /// Training at a constant `learning_rate`.
    pub fn new(optimizer: Optimizer, learning_rate: f64) -> Self {
        Self {
            optimizer,
            learning_rate,
            schedule: Schedule::Constant,
            epochs: 10,
            batch_size: 32,
            merge_last_batch: false,
            seed: 0,
            loss_scale: None,
            clipping: None,
        }
    }

    /// Sets [`schedule`](Self::schedule).
    pub fn with_schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Sets [`epochs`](Self::epochs).
    pub fn with_epochs(self, epochs: usize) -> Self {
        Self { epochs, ..self }
    }

    /// Sets [`batch_size`](Self::batch_size).
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Sets [`merge_last_batch`](Self::merge_last_batch).
    pub fn with_merge_last_batch(self, merge_last_batch: bool) -> Self {
        Self { merge_last_batch, ..self }
    }

    /// Sets [`clipping`](Self::clipping).
    pub fn with_clipping(self, clipping: impl Into<Option<Clipping>>) -> Self {
        Self { clipping: clipping.into(), ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets [`loss_scale`](Self::loss_scale).
    pub fn with_loss_scale(self, loss_scale: impl Into<Option<f64>>) -> Self {
        Self { loss_scale: loss_scale.into(), ..self }
    }

    /// An epoch's `order` of the samples, cut into batches.
    pub(crate) fn batches<'a>(&self, order: &'a [usize]) -> impl Iterator<Item = &'a [usize]> + use<'a> {
        let rest = order.len() % self.batch_size;
        let merges = self.merge_last_batch && rest > 0 && (rest < self.batch_size.div_ceil(2) || rest == 1);
        let (even, last) = order.split_at(order.len().saturating_sub(if merges {
            self.batch_size.saturating_add(rest)
        } else {
            rest
        }));
        even.chunks(self.batch_size).chain([last].into_iter().filter(|last| !last.is_empty()))
    }

    /// A trainer for `model`, which it puts in training mode. Frozen parts stay frozen.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init<M: Module>(&self, model: M) -> Result<Trainer<M>> {
        self.check()?;
        Ok(Trainer::new(*self, model))
    }

    /// Checks the settings without making a trainer.
    pub fn check(&self) -> Result<()> {
        let rate = self.learning_rate;
        require_positive("the learning rate", rate)?;
        require(self.batch_size > 0, "the batch size", self.batch_size, "at least 1")?;
        let scale = self.loss_scale.unwrap_or(1.0);
        require_positive("the loss scale", scale)?;
        self.clipping.map_or(Ok(()), Clipping::check)?;
        self.schedule.check()?;
        self.optimizer.check()
    }
}
