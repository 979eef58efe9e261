//! What the experiments on tables share: the task's key, rows as tensors, scores, and `predict`.

mod predict;

use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
pub use predict::{inputs, predict};
use serde::{Deserialize, Serialize};
use temper_data::dataset::{Dataset, Encoded, Encoder, Outcome, TargetColumn, Task};
use temper_data::table::{Options, Table};
use temper_train::Targets;
use temper_train::metrics::{Confusion, Errors};

use crate::config::table_of;
use crate::{Failure, LossWatch, Rules, ToolContext};

/// What `fit` takes, for [`Tool::DATA`](crate::Tool::DATA).
pub const DATA: &str = "a table: CSV, TSV, aligned text, ARFF or LIBSVM, plain, gzipped or zipped; or a .parquet, .xlsx, .xls, .ods, .mat, .npy or .npz file";

/// The values of the key `task`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskName {
    /// What the target column suggests.
    #[default]
    Auto,
    /// Predict a number.
    Regression,
    /// Predict a label.
    Classification,
}

impl From<TaskName> for Option<Task> {
    fn from(name: TaskName) -> Self {
        match name {
            TaskName::Auto => None,
            TaskName::Regression => Some(Task::Regression),
            TaskName::Classification => Some(Task::Classification),
        }
    }
}

/// The keys that say what a user's table is.
#[derive(Clone, Copy, Debug)]
pub struct TableKeys<'a> {
    /// How it is written.
    pub options: &'a Options,
    /// The column to predict.
    pub target: &'a TargetColumn,
    /// What kind of answer is wanted.
    pub task: TaskName,
}

impl TableKeys<'_> {
    /// Reads a study's table.
    pub fn read(self, path: &Path, rules: Rules) -> temper_data::Result<Dataset> {
        match rules {
            Rules::Current => Dataset::read(path, self.options, self.target, self.task.into()),
            Rules::Format1 => Dataset::read_format_1(path, self.target, self.task.into()),
        }
    }

    /// Reads the table of a `fit`, and tells the user what was understood.
    pub fn read_and_tell(self, path: &Path, context: &ToolContext) -> Result<Dataset, Failure> {
        let dataset = self.read(path, Rules::Current)?;
        dataset.check_features_vary()?;
        context.note(format_args!("Data: {}", dataset.describe()));
        context.note(format_args!("Schema: {}", dataset.table().schema()));
        dataset.class_counts().iter().for_each(|counts| context.note(format_args!("Classes: {counts}")));
        Ok(dataset)
    }

    /// Takes a named data set, whose layout is known.
    pub fn apply(self, table: Table) -> Result<Dataset, Failure> {
        let given = table_of(self.options);
        let defaults = table_of(&Options::default());
        if let Some(key) = given.keys().find(|key| given[*key] != defaults[*key]) {
            return Err(format!("`{key}` is only for a table that is given with --data").into());
        }
        Ok(Dataset::new(table, self.target, self.task.into())?)
    }
}

/// A watch on the loss of a training on all of `dataset`.
pub fn loss_watch(dataset: &Dataset) -> LossWatch {
    dataset.labels(dataset.rows()).map_or_else(LossWatch::of_amounts, |labels| LossWatch::of_classes(&labels))
}

/// Encoded rows as `[rows, inputs]`.
pub fn tensor(encoded: Encoded, device: &Device) -> Tensor<2> {
    Tensor::from_data(TensorData::new(encoded.values, encoded.shape), device)
}

/// The inputs, `[rows, inputs]`, and the [`targets`] of `rows`.
pub fn examples(
    dataset: &Dataset,
    encoder: &Encoder,
    rows: &[usize],
    device: &Device,
) -> Result<(Tensor<2>, Targets), Failure> {
    Ok((tensor(encoder.encode(dataset.table(), rows)?, device), targets(dataset, encoder, rows, device)?))
}

/// The targets of `rows`. Amounts are scaled as the encoder says.
pub fn targets(
    dataset: &Dataset,
    encoder: &Encoder,
    rows: &[usize],
    device: &Device,
) -> Result<Targets, Failure> {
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

/// How predictions compare with the truth.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Of a classifier.
    Classes(Confusion),
    /// Of a regression, in the target's units.
    Amounts(Errors),
}

impl Verdict {
    /// Scores `predictions` for `rows`: scores of the classes, or scaled values. They are `[rows, outputs]`.
    pub fn new(
        dataset: &Dataset,
        outcome: &Outcome,
        rows: &[usize],
        predictions: Tensor<2>,
    ) -> Result<Self, Failure> {
        let values = finite(predictions)?;
        Ok(match outcome {
            Outcome::Classes(_) => {
                Self::Classes(Confusion::new(&values, &dataset.labels(rows).unwrap_or_default()))
            }
            Outcome::Amount { mean, deviation } => {
                let amounts = Vec::from_iter(values.iter().map(|value| mean + deviation * f64::from(*value)));
                Self::Amounts(Errors::new(&amounts, &dataset.amounts(rows)))
            }
        })
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Classes(confusion) => write!(
                formatter,
                "accuracy {:.3}, macro F1 {:.3}",
                confusion.accuracy(),
                confusion.macro_f1()
            ),
            Self::Amounts(Errors { mse, mae, r2, .. }) => {
                write!(formatter, "MSE {}, MAE {}, R² {r2:.3}", significant(*mse, 4), significant(*mae, 4))
            }
        }
    }
}

/// `value` with about `digits` significant digits.
pub fn significant(value: f64, digits: i32) -> String {
    format!("{value:.*}", decimals(value, digits))
}

/// The decimals that show `digits` significant digits of a number of this `size`.
pub fn decimals(size: f64, digits: i32) -> usize {
    if size.is_normal() { (digits - 1 - size.abs().log10().floor() as i32).max(0) as usize } else { 0 }
}

fn finite(tensor: Tensor<2>) -> Result<Vec<f32>, Failure> {
    let values = Vec::from_iter(tensor.into_data().iter::<f32>());
    if values.iter().all(|value| value.is_finite()) {
        Ok(values)
    } else {
        Err("the model's predictions are not finite".into())
    }
}
