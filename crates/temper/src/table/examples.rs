//! A table's rows as tensors, and a quick score of a network on them.

use burn::tensor::{Tensor, TensorData};
use temper_data::dataset::{Encoded, Encoder, Outcome};
use temper_train::Targets;
use temper_train::metrics::{Confusion, Errors};

use crate::predictions::finite;
use crate::{Dataset, Device, Result};

/// Rows to train or score a network on.
#[derive(Clone, Debug)]
pub struct Examples {
    /// `[rows, inputs]`.
    pub inputs: Tensor<2>,
    /// What the network should answer.
    pub targets: Targets,
}

impl Examples {
    /// The `rows` of `dataset`, as `encoder` encodes them.
    ///
    /// # Errors
    /// If the encoder is another table's.
    pub fn new(dataset: &Dataset, encoder: &Encoder, rows: &[usize], device: &Device) -> Result<Self> {
        let inputs = tensor(encoder.encode(dataset.table(), rows)?, device);
        Ok(Self { inputs, targets: targets(dataset, encoder, rows, device)? })
    }

    /// The two, as the libraries take them.
    pub fn pair(&self) -> (&Tensor<2>, &Targets) {
        (&self.inputs, &self.targets)
    }
}

/// Encoded rows as `[rows, inputs]`.
pub fn tensor(encoded: Encoded, device: &Device) -> Tensor<2> {
    Tensor::from_data(TensorData::new(encoded.values, encoded.shape), device)
}

/// The targets of `rows`. Amounts are scaled as the encoder says.
///
/// # Errors
/// If there is no row.
pub fn targets(dataset: &Dataset, encoder: &Encoder, rows: &[usize], device: &Device) -> Result<Targets> {
    Ok(match encoder.outcome() {
        Outcome::Classes(names) => {
            Targets::classes(&dataset.labels(rows).unwrap_or_default(), names.len(), device)?
        }
        Outcome::Amount { mean, deviation } => {
            let scaled = dataset.amounts(rows).into_iter().map(|amount| ((amount - mean) / deviation) as f32);
            Targets::values(Tensor::from_data(TensorData::new(scaled.collect(), [rows.len(), 1]), device))
        }
    })
}

/// What a loss on scaled targets is multiplied by, to be in the target's units.
pub fn loss_unit(outcome: &Outcome) -> f64 {
    if let Outcome::Amount { deviation, .. } = outcome { deviation * deviation } else { 1.0 }
}

/// How a network's outputs compare with the truth.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Of a classifier.
    Classes(Confusion),
    /// Of a regression, in the target's units.
    Amounts(Errors),
}

impl Verdict {
    /// Scores `outputs` for `rows`: scores of the classes, or scaled values. They are `[rows, outputs]`.
    ///
    /// # Errors
    /// If an output is not finite.
    pub fn new(dataset: &Dataset, outcome: &Outcome, rows: &[usize], outputs: Tensor<2>) -> Result<Self> {
        let values = finite(outputs)?.into_iter();
        Ok(match outcome {
            Outcome::Classes(_) => {
                let scores = Vec::from_iter(values.map(|value| value as f32));
                Self::Classes(Confusion::new(&scores, &dataset.labels(rows).unwrap_or_default()))
            }
            Outcome::Amount { mean, deviation } => {
                let amounts = Vec::from_iter(values.map(|value| mean + deviation * value));
                Self::Amounts(Errors::new(&amounts, &dataset.amounts(rows)))
            }
        })
    }
}
