//! Running one job, with progress and checkpoints.
//!
//! A checkpoint is the running job's trainer, with the note `job` for its name. Each finished job is the
//! group of tensors under its name, with the note `seconds/NAME`.

use burn::module::{Module, ModuleDisplay};
use burn::tensor::Tensor;
use temper_train::{Archive, Epoch, Trainer};

use super::{Comparison, Finished, Job, Trained};
use crate::Error;

/// A finished epoch of one of a [`Comparison`]'s trainings.
#[non_exhaustive]
pub struct Progress<'a> {
    /// The training's name, such as `snapshot 2` or `classic-star at d = 5`.
    pub stage: &'a str,
    /// The epoch, counted within that training.
    pub epoch: Epoch,
    /// That training's time so far.
    pub train_seconds: f64,
    /// All trainings so far, in the unit of [`Comparison::work`].
    pub work_done: usize,
    checkpoint: &'a dyn Fn() -> Archive,
}

impl Progress<'_> {
    /// All that is trained so far, for [`Comparison::restore`].
    pub fn checkpoint(&self) -> Archive {
        (self.checkpoint)()
    }
}

impl std::fmt::Debug for Progress<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Progress")
            .field("stage", &self.stage)
            .field("epoch", &self.epoch)
            .finish_non_exhaustive()
    }
}

impl<M: Module + ModuleDisplay + Sync + 'static, const D: usize> Comparison<M, D> {
    /// Goes on from a checkpoint of a comparison with the same settings and samples. Asked for the same
    /// methods in the same order, it trains only what is left, and gives the same results.
    pub fn restore(&mut self, checkpoint: Archive) {
        self.resumed = Some(checkpoint);
    }

    pub(super) fn train<E: From<Error>>(
        &self,
        job: Job,
        frozen: Option<Tensor<3>>,
        observe: &mut impl FnMut(Progress<'_>) -> Result<(), E>,
    ) -> Result<Finished<M>, E> {
        let name = job.to_string();
        let start = self.start_of(job)?;
        let epochs = job.epochs(&self.config);
        if let Some(finished) = self.stored(&name, &start).map_err(Error::from)? {
            return Ok(finished);
        }
        let training =
            job.training(&self.config).with_epochs(epochs).with_seed(job.seed(self.config.seed, 0));
        let mut trainer = training.init(start).map_err(Error::from)?;
        if let Some(archive) = self.resumed.as_ref().filter(|archive| archive.note("job") == Ok(name.clone()))
        {
            trainer.restore(archive).map_err(Error::from)?;
        }
        let earlier_work: usize = self.finished.keys().map(|job| job.work(&self.config)).sum();
        while trainer.epochs_done() < epochs {
            let epoch = trainer
                .epoch(self.targets.samples(), |trained, batch| self.loss(trained, frozen.as_ref(), batch))?;
            observe(Progress {
                stage: &name,
                epoch,
                train_seconds: trainer.train_seconds(),
                work_done: earlier_work + job.work(&self.config) * epoch.number / epochs,
                checkpoint: &|| self.checkpoint(&name, &trainer),
            })?;
        }
        Ok(Finished { trained: trainer.model().valid(), seconds: trainer.train_seconds() })
    }

    fn checkpoint(&self, name: &str, trainer: &Trainer<Trained<M>>) -> Archive {
        let mut archive = trainer.checkpoint();
        archive.put_note("job", name);
        for (job, Finished { trained, seconds }) in &self.finished {
            archive.put_module(&job.to_string(), trained);
            archive.put_note(format!("seconds/{job}"), seconds);
        }
        archive
    }

    fn stored(&self, name: &str, like: &Trained<M>) -> temper_train::Result<Option<Finished<M>>> {
        let note = format!("seconds/{name}");
        let Some(archive) = self.resumed.as_ref().filter(|archive| archive.has_note(&note)) else {
            return Ok(None);
        };
        Ok(Some(Finished { trained: archive.module_like(name, like)?, seconds: archive.note(&note)? }))
    }
}
