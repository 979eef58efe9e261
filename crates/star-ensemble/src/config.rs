//! The settings of training.

use temper_train::{Clipping, Optimizer, TrainConfig};

use crate::Result;
use temper_kernels::require;

/// An update rule with its learning rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UpdateRule {
    /// The optimiser.
    pub optimizer: Optimizer,
    /// Its rate; for snapshots, at the start of a cycle.
    pub learning_rate: f64,
}

/// How each network of an ensemble is trained.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StarConfig {
    /// The rule of every network that is not a snapshot, at a constant rate.
    pub rule: UpdateRule,
    /// The rule of snapshots, whose rate falls along a cosine in each cycle; by default the same.
    pub snapshot_rule: UpdateRule,
    /// If set, the last network of `snap-star-warm` and `snap-star-shot` trains by this rule at a constant rate, in its
    /// warm-up too. By default the first follows [`rule`](Self::rule), and the second takes one more cycle.
    pub warm_snap_rule: Option<UpdateRule>,
    /// E, the epochs of one network or cycle; 30 by default.
    pub epochs: usize,
    /// Samples per step; 32 by default. A last batch of less than half that joins the one before.
    pub batch_size: usize,
    /// The share of E that a warm method's last network trains alone; 0.4 by default.
    pub warmup_share: f64,
    /// The seed of the networks, of the samples' order and of dropout.
    pub seed: u64,
    /// A limit on each step's gradients; none by default.
    pub clipping: Option<Clipping>,
}

impl StarConfig {
    /// Training with `optimizer` at `learning_rate`.
    pub fn new(optimizer: Optimizer, learning_rate: f64) -> Self {
        let rule = UpdateRule { optimizer, learning_rate };
        Self {
            rule,
            snapshot_rule: rule,
            warm_snap_rule: None,
            epochs: 30,
            batch_size: 32,
            warmup_share: 0.4,
            seed: 0,
            clipping: None,
        }
    }

    /// Sets [`snapshot_rule`](Self::snapshot_rule).
    pub fn with_snapshot_rule(self, optimizer: Optimizer, learning_rate: f64) -> Self {
        Self { snapshot_rule: UpdateRule { optimizer, learning_rate }, ..self }
    }

    /// Sets [`warm_snap_rule`](Self::warm_snap_rule).
    pub fn with_warm_snap_rule(self, optimizer: Optimizer, learning_rate: f64) -> Self {
        Self { warm_snap_rule: Some(UpdateRule { optimizer, learning_rate }), ..self }
    }

    /// Sets [`epochs`](Self::epochs).
    pub fn with_epochs(self, epochs: usize) -> Self {
        Self { epochs, ..self }
    }

    /// Sets [`batch_size`](Self::batch_size).
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Sets [`warmup_share`](Self::warmup_share).
    pub fn with_warmup_share(self, warmup_share: f64) -> Self {
        Self { warmup_share, ..self }
    }

    /// Sets [`clipping`](Self::clipping).
    pub fn with_clipping(self, clipping: impl Into<Option<Clipping>>) -> Self {
        Self { clipping: clipping.into(), ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks the settings without training.
    pub fn check(&self) -> Result<()> {
        require(self.epochs > 0, "the number of epochs", self.epochs, "at least 1")?;
        require(
            (0.0..1.0).contains(&self.warmup_share),
            "the warm-up share",
            self.warmup_share,
            "from 0 to below 1",
        )?;
        let mut rules = [self.rule, self.snapshot_rule].into_iter().chain(self.warm_snap_rule);
        Ok(rules.try_for_each(|rule| self.training(rule).check())?)
    }

    /// At least one epoch is left for the star.
    pub(crate) fn warmup_epochs(&self) -> usize {
        ((self.warmup_share * self.epochs as f64).round() as usize).min(self.epochs - 1)
    }

    /// The training of one network by `rule`, at a constant rate.
    pub(crate) fn training(&self, rule: UpdateRule) -> TrainConfig {
        TrainConfig::new(rule.optimizer, rule.learning_rate)
            .with_epochs(self.epochs)
            .with_batch_size(self.batch_size)
            .with_merge_last_batch(true)
            .with_clipping(self.clipping)
            .with_seed(self.seed)
    }
}
