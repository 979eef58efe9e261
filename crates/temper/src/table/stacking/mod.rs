//! Fitting a table out of fold: members that stop on rows that they do not train on, and all that those rows'
//! answers then give, from the members' weights to an honest score.

mod blend;
mod interval;
mod thresholds;

use std::ops::Range;

pub(super) use blend::{Blend, Truths};
use burn::tensor::{Tensor, TensorData};
use temper_data::dataset::{Encoder, Outcome, Scaling};
use temper_kernels::HostTensor;
use temper_models::{Members, MembersConfig, Predictor, Stack, Term};
use temper_nets::TableInputs;
use temper_train::{CrossFit, FoldData, Folds, Optimizer, Targets};
pub(super) use thresholds::{RampCounts, Thresholds};

use super::tree::Rows;
use super::validation::Validation;
use super::{TableModel, tensor};
use crate::divergence::LossWatch;
use crate::fit::Observer;
use crate::{Dataset, Device, Event, Result};

/// How far a feature reaches, in interquartile ranges, as in RealMLP.
pub(super) const REACH: f32 = 3.0;
/// AdamW's usual weight decay.
pub(super) const WEIGHT_DECAY: f64 = 0.02;

/// What a user may set of the members' training.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub learning_rate: f64,
    pub weight_decay: f64,
    pub batch_size: usize,
    /// The most passes over a member's rows.
    pub epochs: Option<usize>,
}

/// Trained members, with what they answer for the rows that they did not see.
pub(super) struct Trained {
    pub config: MembersConfig,
    pub members: Members,
    /// `[rows, outputs]`, without the offsets.
    pub outputs: Vec<f64>,
}

impl Trained {
    pub fn weighted(self, weight: f64) -> Term {
        Term { config: self.config, members: self.members, weight }
    }
}

/// One training of members.
pub(super) struct Job<'a> {
    pub config: MembersConfig,
    pub members: Members,
    pub schedule: Schedule,
    /// `[rows, outputs]`: the answers that they correct.
    pub offsets: &'a [f64],
    /// Its part of all the work.
    pub stretch: Range<f64>,
}

/// A table, encoded and divided into folds.
pub(super) struct Folded<'a> {
    pub dataset: &'a Dataset,
    pub device: Device,
    pub seed: u64,
    pub encoder: Encoder,
    pub folds: Folds,
    /// `[rows, inputs]`, on the device and on the host.
    pub inputs: Tensor<2>,
    host_inputs: HostTensor,
    pub truths: Truths,
    pub targets: Targets,
}

impl<'a> Folded<'a> {
    pub fn new(dataset: &'a Dataset, folds: usize, seed: u64, device: Device) -> Result<Self> {
        let rows = dataset.rows();
        let encoder = dataset.encoder(rows, Scaling::Robust);
        let inputs = tensor(encoder.encode(dataset.table(), rows)?, &device);
        let truths = match encoder.outcome() {
            Outcome::Classes(names) => {
                Truths::Classes { labels: dataset.labels(rows).unwrap_or_default(), classes: names.len() }
            }
            Outcome::Amount { mean, deviation } => Truths::Amounts(
                dataset.tame_amounts(rows).iter().map(|amount| (amount - mean) / deviation).collect(),
            ),
        };
        Ok(Self {
            dataset,
            seed,
            folds: Folds::new(dataset.folds(folds, seed))?,
            host_inputs: HostTensor::new(inputs.clone()),
            inputs,
            targets: truths.targets(&device)?,
            truths,
            encoder,
            device,
        })
    }

    pub fn rows(&self) -> usize {
        self.folds.samples()
    }

    pub fn outputs(&self) -> usize {
        self.encoder.outcome().outputs()
    }

    pub fn input_rows(&self) -> Rows<'_> {
        Rows { values: &self.host_inputs, width: self.encoder.inputs() }
    }

    /// Features without ramps.
    pub fn plain_inputs(&self, reach: f32) -> TableInputs {
        TableInputs { inputs: self.encoder.inputs(), reach, ramps: vec![Vec::new(); self.folds.count()] }
    }

    /// The trivial predictor's logits or scaled value.
    fn prior(&self) -> Vec<f64> {
        self.encoder
            .class_shares()
            .map_or(vec![0.0], |shares| shares.iter().map(|share| share.ln()).collect())
    }

    /// The prior of every row: `[rows, outputs]`.
    pub fn priors(&self) -> Vec<f64> {
        self.prior().repeat(self.rows())
    }

    /// Trains members on the table's targets.
    pub fn train(&self, job: Job<'_>, observer: &mut Observer<'_>) -> Result<Trained> {
        self.train_on(&self.targets, LossWatch::of_table(self.dataset), job, observer)
    }

    fn train_on(
        &self,
        targets: &Targets,
        mut watch: LossWatch,
        job: Job<'_>,
        observer: &mut Observer<'_>,
    ) -> Result<Trained> {
        let offsets = matrix(job.offsets, self.rows(), &self.device);
        let data = FoldData { inputs: &self.inputs, targets, offsets: &offsets, folds: &self.folds };
        let mut reached = 0.0;
        let fitted = self.cross_fit(job.schedule).fit(job.members, Members::forward, data, |check| {
            watch.see(check.training_loss);
            reached = f64::max(reached, check.steps as f64 / check.last_step as f64);
            observer.flow(Event::Progress(
                job.stretch.start + (job.stretch.end - job.stretch.start) * reached.min(1.0),
            ))
        })?;
        observer.check()?;
        watch.check(fitted.loss)?;
        let outputs = fitted.outputs.into_data().iter::<f64>().collect();
        Ok(Trained { config: job.config, members: fitted.members, outputs })
    }

    fn cross_fit(&self, schedule: Schedule) -> CrossFit {
        let own_rows = self.rows() - self.rows() / self.folds.count();
        let batch_size = schedule.batch_size.min(own_rows);
        let epoch_steps = own_rows.div_ceil(batch_size);
        // Larger batches get fewer steps, so that time grows no faster than the rows do.
        let least_steps = (280_000 / batch_size).min(3000);
        let usual_steps = (20 * epoch_steps).clamp(least_steps, 20_000).max(5 * epoch_steps);
        CrossFit {
            optimizer: Optimizer::AdamW {
                betas: [0.9, 0.95],
                epsilon: 1e-8,
                weight_decay: schedule.weight_decay,
            },
            learning_rate: schedule.learning_rate,
            batch_size,
            check_steps: epoch_steps.max(8),
            patience: (2 * epoch_steps).max(150),
            max_steps: schedule.epochs.map_or(usual_steps, |epochs| epochs.saturating_mul(epoch_steps)),
            seed: self.seed,
        }
    }

    /// Tells `observer` of the wild values.
    pub fn tell_wild(&self, observer: &mut Observer<'_>) -> Result<()> {
        let counts = self.dataset.wild_counts();
        if counts.is_empty() { Ok(()) } else { observer.tell(Event::Wild(&counts)) }
    }

    /// Tells `observer` how good the out-of-fold `outputs`, `[rows, outputs]`, are.
    pub fn tell_score(&self, outputs: &[f64], observer: &mut Observer<'_>) -> Result<()> {
        let answers = self.truths.answers(outputs);
        let validation = Validation::new(&self.encoder, &self.truths, &answers, Some(self.folds.count()))?;
        observer.tell(Event::Validated(&validation))
    }

    pub fn stack(&self, terms: Vec<Term>, interval: Option<Term>) -> Stack {
        Stack {
            prior: self.prior().iter().map(|value| *value as f32).collect(),
            terms,
            interval,
            rules: None,
        }
    }

    pub fn model(&self, stack: Stack) -> Result<TableModel> {
        let stored = temper_models::TableModel::new(self.encoder.clone(), Predictor::Stack(stack.into()))?;
        Ok(TableModel { stored, device: self.device.clone() })
    }
}

/// `values` as `[rows, width]`.
fn matrix(values: &[f64], rows: usize, device: &Device) -> Tensor<2> {
    let data =
        TensorData::new(values.iter().map(|value| *value as f32).collect(), [rows, values.len() / rows]);
    Tensor::from_data(data, device)
}
