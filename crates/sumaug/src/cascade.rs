//! The cascade: one model through stages of falling K.

use burn::module::Module;
use burn::tensor::Tensor;
use temper_train::{Archive, Batch, Clipping, Optimizer, Schedule, TrainConfig, Trainer};

use crate::{Error, Length, Result, Stage};
use temper_train::require;

/// The settings of a [`Cascade`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CascadeConfig {
    /// The stages, in order.
    pub stages: Vec<Stage>,
    /// Mixtures per step, B, so that a step draws K·B samples; 50 by default.
    pub batch_size: usize,
    /// By default the paper's: SGD with Nesterov momentum 0.9 and weight decay 1e-4.
    pub optimizer: Optimizer,
    /// Seeds the order of the samples and each step's [`Batch::seed`].
    pub seed: u64,
    /// As [`TrainConfig::loss_scale`], for `f16` activations.
    pub loss_scale: Option<f64>,
    /// A limit on each step's gradients; none by default.
    pub clipping: Option<Clipping>,
}

impl CascadeConfig {
    /// A cascade through `stages`, such as [`Stage::published`].
    pub fn new(stages: impl IntoIterator<Item = Stage>) -> Self {
        let optimizer = Optimizer::Sgd { momentum: 0.9, nesterov: true, weight_decay: 1e-4 };
        Self {
            stages: stages.into_iter().collect(),
            batch_size: 50,
            optimizer,
            seed: 0,
            loss_scale: None,
            clipping: None,
        }
    }

    /// Sets [`batch_size`](Self::batch_size).
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Sets [`optimizer`](Self::optimizer).
    pub fn with_optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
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

    /// A cascade that is about to train `model`.
    ///
    /// # Errors
    /// If there is no stage, or a setting of any stage is out of range.
    pub fn init<M: Module>(&self, model: M) -> Result<Cascade<M>> {
        require(!self.stages.is_empty(), "the number of stages", 0, "at least 1")?;
        for stage in 1..self.stages.len() {
            self.trainer(stage, model.clone())?;
        }
        Ok(Cascade {
            trainer: self.trainer(0, model)?,
            config: self.clone(),
            stage: 0,
            best: None,
            earlier: Totals::default(),
        })
    }

    /// The trainer of a stage. Past the last stage, one that only holds the model.
    fn trainer<M: Module>(&self, index: usize, model: M) -> Result<Trainer<M>> {
        let stage = self.stages[index.min(self.stages.len() - 1)];
        let (schedule, epochs) = match stage.length {
            Length::Fixed { epochs } => (Schedule::Cosine, epochs),
            Length::Plateau { halve_after, max_epochs, .. } => {
                (Schedule::Plateau { patience: halve_after, floor: 5e-5 }, max_epochs)
            }
        };
        require(stage.k > 0, "a stage's K", stage.k, "at least 1")?;
        require(epochs > 0, "a stage's number of epochs", epochs, "at least 1")?;
        let config =
            TrainConfig::new(self.optimizer, stage.learning_rate).with_schedule(schedule).with_epochs(epochs);
        let config = config
            .with_batch_size(stage.k.saturating_mul(self.batch_size))
            .with_loss_scale(self.loss_scale)
            .with_clipping(self.clipping);
        // The odd factor keeps neighbouring seeds from sharing their stages' orders.
        Ok(config.with_seed(self.seed ^ (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)).init(model)?)
    }
}

/// What an epoch of a cascade came to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Its stage's K.
    pub k: usize,
    /// Its number, from 1 and through all stages.
    pub epoch: usize,
    /// The steps so far, in all stages.
    pub steps: usize,
    /// The time spent on them.
    pub train_seconds: f64,
    /// Its mean training loss.
    pub loss: f64,
    /// Its learning rate.
    pub learning_rate: f64,
    /// Its validation error, in a stage that runs to a plateau.
    pub validation_error: Option<f64>,
    /// Whether it ended its stage. [`Cascade::model`] is then that stage's result.
    pub ended_stage: bool,
}

/// Steps so far, and the epochs and time of the finished stages.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    steps: usize,
    epochs: usize,
    seconds: f64,
}

#[derive(Debug)]
struct Best<M> {
    model: M,
    error: f64,
    epoch: usize,
}

/// A model on its way through the stages. The caller drives it epoch by epoch.
///
/// ```
/// # use burn::nn::{Linear, LinearConfig};
/// # use burn::tensor::{Device, Int, Tensor};
/// use sumaug::{Batch, CascadeConfig, Error, Length, Mix, Stage, SumAugmentation, SoftLabels};
/// # let device = Device::default().autodiff();
/// # let model = LinearConfig::new(2, 2).init(&device);
/// # let inputs = Tensor::<2>::from_data([[0.0, 1.0], [1.0, 0.0], [0.1, 0.9], [0.8, 0.1]], &device);
/// # let labels = Tensor::<1, Int>::from_data([0, 1, 0, 1], &device);
///
/// let stages = Stage::halvings(4, 1).map(|k| Stage { k, learning_rate: 0.05, length: Length::Fixed { epochs: 10 } });
/// let mut cascade = CascadeConfig::new(stages).init(model)?;
/// let loss = |model: &Linear, batch: Batch<'_>, k| {
///     let targets = SoftLabels::hard(batch.labels(&labels), 2)?;
///     let mixed = SumAugmentation::new(k)?.mix(batch.of(&inputs), targets, batch.seed)?;
///     Ok::<_, Error>(mixed.targets.cross_entropy(model.forward(mixed.inputs)))
/// };
/// // Stages of a fixed length never ask for a validation error.
/// while let Some(progress) = cascade.next_epoch(4, loss, |_| Ok(0.0))? {
///     println!("K = {}: loss {:.3}", progress.k, progress.loss);
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Cascade<M> {
    config: CascadeConfig,
    stage: usize,
    trainer: Trainer<M>,
    best: Option<Best<M>>,
    earlier: Totals,
}

impl<M: Module> Cascade<M> {
    /// Trains for an epoch on `samples` samples, or returns `None` if all stages are done.
    ///
    /// `loss` is given the model, a batch of up to K·B samples and K; it mixes them and returns
    /// their loss, `[1]`. In a stage that runs to a plateau, `validate` is then given the model in
    /// evaluation mode, and returns its error on data that is not trained on.
    ///
    /// # Errors
    /// Those of the closures, and divergence.
    pub fn next_epoch<E: From<Error>>(
        &mut self,
        samples: usize,
        mut loss: impl FnMut(&M, Batch<'_>, usize) -> std::result::Result<Tensor<1>, E>,
        validate: impl FnOnce(&M) -> std::result::Result<f64, E>,
    ) -> std::result::Result<Option<Progress>, E> {
        /// The caller's error, which the trainer's can turn into.
        struct Theirs<E>(E);
        impl<E: From<Error>> From<temper_train::Error> for Theirs<E> {
            fn from(error: temper_train::Error) -> Self {
                Self(Error::from(error).into())
            }
        }
        let Some(&Stage { k, length, .. }) = self.config.stages.get(self.stage) else { return Ok(None) };
        let epoch = self.trainer.epoch(samples, |model, batch| {
            self.earlier.steps += 1;
            loss(model, batch, k).map_err(Theirs)
        });
        let epoch = epoch.map_err(|Theirs(error)| error)?;

        let (validation_error, ended_stage) = match length {
            Length::Fixed { epochs } => (None, epoch.number >= epochs),
            Length::Plateau { stop_after, max_epochs, .. } => {
                let model = self.trainer.model().valid();
                let error = validate(&model)?;
                require(error.is_finite(), "the validation error", error, "finite").map_err(Error::from)?;
                let best = self.best.take().filter(|best| best.error <= error);
                let best = self.best.insert(best.unwrap_or(Best { model, error, epoch: epoch.number }));
                (Some(error), epoch.number - best.epoch >= stop_after || epoch.number >= max_epochs)
            }
        };
        let Totals { steps, epochs, seconds } = self.earlier;
        let totals =
            Totals { steps, epochs: epochs + epoch.number, seconds: seconds + self.trainer.train_seconds() };
        if ended_stage {
            let model = self.best.take().map_or_else(|| self.trainer.model().valid(), |best| best.model);
            (self.trainer, self.stage, self.earlier) =
                (self.config.trainer(self.stage + 1, model)?, self.stage + 1, totals);
        }
        let (loss, learning_rate) = (epoch.loss, epoch.learning_rate);
        Ok(Some(Progress {
            k,
            epoch: totals.epochs,
            steps,
            train_seconds: totals.seconds,
            loss,
            learning_rate,
            validation_error,
            ended_stage,
        }))
    }

    /// The share for [`SumAugmentation::with_last_faded`](crate::SumAugmentation::with_last_faded) in the next epoch, for
    /// a gradual cascade. It falls evenly from 1 through a stage of a fixed length that leads on to K − 1, and is 1 in
    /// any other.
    pub fn fade(&self) -> f64 {
        match self.config.stages.get(self.stage..self.stage + 2) {
            Some([Stage { k, length: Length::Fixed { epochs }, .. }, next]) if next.k + 1 == *k => {
                1.0 - self.trainer.epochs_done() as f64 / *epochs as f64
            }
            _ => 1.0,
        }
    }

    /// The model, in training mode.
    pub fn model(&self) -> &M {
        self.trainer.model()
    }

    /// The whole state, in the middle of a stage or between two. Callers may add entries.
    pub fn checkpoint(&self) -> Archive {
        let mut archive = self.trainer.checkpoint();
        archive.put_note("cascade/stage", self.stage);
        archive.put_note("cascade/steps", self.earlier.steps);
        archive.put_note("cascade/epochs", self.earlier.epochs);
        archive.put_note("cascade/seconds", self.earlier.seconds);
        if let Some(best) = &self.best {
            archive.put_note("best/error", best.error);
            archive.put_note("best/epoch", best.epoch);
            archive.put_module("best", &best.model);
        }
        archive
    }

    /// Goes on from a [`checkpoint`](Self::checkpoint) of a cascade with the same config and model.
    ///
    /// # Errors
    /// If `archive` does not fit. The cascade is then unchanged.
    pub fn restore(&mut self, archive: &Archive) -> Result<()> {
        let read = || {
            let earlier = Totals {
                steps: archive.note("cascade/steps")?,
                epochs: archive.note("cascade/epochs")?,
                seconds: archive.note("cascade/seconds")?,
            };
            let best = archive.has_note("best/epoch").then(|| {
                let model = archive.module_like("best", self.model())?;
                Ok::<_, temper_train::Error>(Best {
                    model,
                    error: archive.note("best/error")?,
                    epoch: archive.note("best/epoch")?,
                })
            });
            Ok::<_, temper_train::Error>((archive.note("cascade/stage")?, earlier, best.transpose()?))
        };
        let (stage, earlier, best) = read()?;
        let mut trainer = self.config.trainer(stage, self.model().clone())?;
        trainer.restore(archive)?;
        (self.stage, self.trainer, self.best, self.earlier) = (stage, trainer, best, earlier);
        Ok(())
    }
}
