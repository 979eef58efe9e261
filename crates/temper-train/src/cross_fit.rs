//! Training one member per fold, until the rows that they do not see stop gaining.

use burn::module::Module;
use burn::tensor::Tensor;
use temper_kernels::require;

use crate::average::moved_towards;
use crate::{Batch, Error, Flow, Folds, Optimizer, Result, Targets, TrainConfig};

/// The average is brought up to date every so many steps.
const AVERAGE_STEPS: usize = 4;
/// It spans about this share of the steps so far, and at most so many.
const AVERAGED_SHARE: f64 = 0.125;
const MOST_AVERAGED_STEPS: f64 = 1000.0;
/// A loss must fall by this share to count as a gain.
const LEAST_GAIN: f64 = 0.002;

/// How a module that holds one member per fold is trained. The rate is constant, and what is scored and kept
/// is a running average of the weights. All members stop together, so that the stop is chosen on every sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CrossFit {
    /// The update rule.
    pub optimizer: Optimizer,
    /// Its rate.
    pub learning_rate: f64,
    /// Samples per member and step.
    pub batch_size: usize,
    /// The steps between two scorings.
    pub check_steps: usize,
    /// Training ends after this many steps without a gain, and a quarter of those before them.
    pub patience: usize,
    /// Or after this many.
    pub max_steps: usize,
    /// Seeds the order of the samples and Burn's generator.
    pub seed: u64,
}

/// What the members learn from.
#[derive(Clone, Copy, Debug)]
pub struct FoldData<'a> {
    /// `[samples, inputs]`.
    pub inputs: &'a Tensor<2>,
    /// What the sum of `offsets` and the outputs should be.
    pub targets: &'a Targets,
    /// `[samples, outputs]`: a fixed answer, which the members learn to correct.
    pub offsets: &'a Tensor<2>,
    /// Each sample's fold.
    pub folds: &'a Folds,
}

/// What an observer is told of a scoring.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The steps so far.
    pub steps: usize,
    /// The step at which training ends, unless there is a gain before it.
    pub last_step: usize,
    /// The mean loss of the samples, each by the member that does not train on it.
    pub loss: f64,
    /// The mean loss of the steps since the last scoring.
    pub training_loss: f64,
}

/// The members at their best.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrossFitted<M> {
    /// In evaluation mode.
    pub members: M,
    /// `[samples, outputs]`: each sample's outputs by the member that did not train on it, without the offsets.
    pub outputs: Tensor<2>,
    /// Their loss.
    pub loss: f64,
    /// The steps that led here.
    pub steps: usize,
}

impl CrossFit {
    /// Trains `members`. `observe` is shown every scoring, and may [stop](Flow::Stop) the training there.
    ///
    /// # Shapes
    /// `forward` takes `[folds, rows, inputs]` to `[folds, rows, outputs]`, each member on its own rows.
    ///
    /// # Errors
    /// If a setting is out of range, the shapes disagree, or the loss stops being finite.
    pub fn fit<M: Module>(
        &self,
        members: M,
        forward: impl Fn(&M, Tensor<3>) -> Tensor<3>,
        data: FoldData<'_>,
        mut observe: impl FnMut(Check) -> Flow,
    ) -> Result<CrossFitted<M>> {
        require(self.check_steps > 0, "the steps between scorings", self.check_steps, "at least 1")?;
        let FoldData { inputs, targets, offsets, folds } = data;
        for count in [inputs.dims()[0], offsets.dims()[0], folds.samples()] {
            targets.check_samples(count)?;
        }
        let score = |members: &M, steps: usize| {
            let outputs = folds.held_out_outputs(inputs, |batch| forward(members, batch));
            if outputs.dims() != offsets.dims() {
                let [found, needed] = [outputs.dims(), offsets.dims()];
                return Err(Error::Shape(format!(
                    "the outputs have shape {found:?}, but the offsets {needed:?}"
                )));
            }
            let loss = targets.loss(outputs.clone() + offsets.clone())?.into_scalar::<f64>();
            if !loss.is_finite() {
                return Err(Error::Diverged { epoch: 1 + steps * self.batch_size / folds.samples(), loss });
            }
            Ok(CrossFitted { members: members.clone(), outputs, loss, steps })
        };

        let mut average = members.valid();
        let mut trainer = TrainConfig::new(self.optimizer, self.learning_rate)
            .with_batch_size(self.batch_size)
            .init(members)?;
        inputs.device().seed(self.seed);
        let mut streams = folds.streams(self.seed);
        let mut best = score(&average, 0)?;
        let mut progress = Progress { loss: best.loss, steps: 0 };
        let mut losses = Vec::new();
        for step in 1..=self.max_steps {
            let mut samples = Vec::new();
            streams.iter_mut().for_each(|stream| samples.extend(stream.take(self.batch_size)));
            let batch = Batch { samples: &samples, seed: self.seed };
            let outputs = forward(trainer.model(), folds.by_member(batch.of(inputs))).flatten::<2>(0, 1);
            losses.push(trainer.step(targets.of(batch).loss(outputs + batch.of(offsets))?)?);

            let is_scored = step.is_multiple_of(self.check_steps) || step == self.max_steps;
            if is_scored || step.is_multiple_of(AVERAGE_STEPS) {
                let span = (AVERAGED_SHARE * step as f64).min(MOST_AVERAGED_STEPS);
                average = moved_towards(average, trainer.model(), (AVERAGE_STEPS as f64 / span).min(1.0));
            }
            if !is_scored {
                continue;
            }
            let current = score(&average, step)?;
            progress.note(current.loss, step);
            let last_step = progress.last_step(self.patience).min(self.max_steps);
            let training_loss = Tensor::cat(std::mem::take(&mut losses), 0).mean().into_scalar();
            let flow = observe(Check { steps: step, last_step, loss: current.loss, training_loss });
            if current.loss < best.loss {
                best = current;
            }
            if flow == Flow::Stop || step >= last_step {
                break;
            }
        }
        Ok(best)
    }
}

/// The last gain that counts.
struct Progress {
    loss: f64,
    steps: usize,
}

impl Progress {
    fn note(&mut self, loss: f64, steps: usize) {
        if loss < (1.0 - LEAST_GAIN) * self.loss {
            *self = Self { loss, steps };
        }
    }

    fn last_step(&self, patience: usize) -> usize {
        (self.steps + self.steps / 4).saturating_add(patience)
    }
}
