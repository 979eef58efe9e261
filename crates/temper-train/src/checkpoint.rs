//! A trainer's whole state as an archive.
//!
//! Parameters are `model/PATH`, and the optimiser's moments `moment/PATH/0` and so on. The notes
//! hold `format`, the progress, the schedule's state, and `steps/PATH` for each updated parameter. One of Burn's optimisers
//! keeps its state under `burn/` instead.

use burn::module::Module;

use crate::archive::parameters;
use crate::optimizer::{Memory, OptimizerState, Running};
use crate::schedule::PlateauState;
use crate::trainer::for_training;
use crate::{Archive, Optimizer, Result, Trainer};

const FORMAT: u32 = 1;

impl<M: Module> Trainer<M> {
    /// The weights, running statistics, optimiser and progress, between two epochs. A trainer that
    /// [restores](Self::restore) them goes on exactly as this one would. Callers may add entries.
    pub fn checkpoint(&self) -> Archive {
        let mut archive = Archive::default();
        archive.put_note("format", FORMAT);
        archive.put_note("epochs_done", self.epochs_done);
        archive.put_note("train_seconds", self.train_seconds);
        archive.put_note("lowest_loss", self.plateau.lowest_loss);
        archive.put_note("epochs_without_gain", self.plateau.epochs_without_gain);
        archive.put_note("rate_cuts", self.plateau.cuts);
        archive.put_module("model", &self.model);
        self.optimizer.foreign.iter().for_each(|running| running.store(&self.model, &mut archive));
        let parameters = parameters(&self.model);
        for (place, memory) in &self.optimizer.memories {
            let path = &parameters[*place].0;
            archive.put_note(format!("steps/{path}"), memory.steps);
            memory
                .moments
                .iter()
                .enumerate()
                .for_each(|(index, moment)| archive.put_tensor(format!("moment/{path}/{index}"), moment));
        }
        archive
    }

    /// Goes on from a [`checkpoint`](Self::checkpoint) of a trainer with the same model and
    /// optimiser. It may have been taken on another backend.
    ///
    /// # Errors
    /// If `archive` is of a newer format, or does not fit. The trainer is then unchanged.
    pub fn restore(&mut self, archive: &Archive) -> Result<()> {
        archive.expect_format(FORMAT)?;
        let mut model = for_training(archive.module_like("model", &self.model)?);
        let count = self.config.optimizer.moments();
        let mut optimizer = OptimizerState::default();
        if let Optimizer::Burn(rule) = self.config.optimizer
            && archive.note::<usize>("epochs_done")? > 0
        {
            let (running, renamed) = Running::restore(rule, model, archive)?;
            optimizer.foreign = Some(running);
            model = renamed;
        }
        for (place, (path, _, like)) in parameters(&model).into_iter().enumerate() {
            let steps = format!("steps/{path}");
            if archive.has_note(&steps) {
                let moments = (0..count)
                    .map(|index| Ok(archive.tensor_like(&format!("moment/{path}/{index}"), &like)?));
                optimizer.memories.insert(
                    place,
                    Memory { steps: archive.note(&steps)?, moments: moments.collect::<Result<_>>()? },
                );
            }
        }
        archive.expect_count("moment", count * optimizer.memories.len())?;
        let plateau = PlateauState {
            lowest_loss: archive.note("lowest_loss")?,
            epochs_without_gain: archive.note("epochs_without_gain")?,
            cuts: archive.note("rate_cuts")?,
        };
        let (epochs_done, train_seconds) = (archive.note("epochs_done")?, archive.note("train_seconds")?);
        *self = Self { config: self.config, model, optimizer, plateau, epochs_done, train_seconds };
        Ok(())
    }
}
