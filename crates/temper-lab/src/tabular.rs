//! What the experiments on tables share: the task's key, rows as tensors, scores, and `predict`.

use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use temper_data::dataset::{Dataset, Encoded, Encoder, Outcome, TargetColumn, Task};
use temper_models::TableModel;
use temper_train::Targets;
use temper_train::metrics::{Confusion, Errors, best_class};

use crate::{Failure, Row, Table, ToolContext};

/// What `fit` takes, for [`Tool::DATA`](crate::Tool::DATA).
pub const DATA: &str = "a table: CSV, TSV, aligned text or LIBSVM, plain, gzipped or zipped; or an .xlsx, .mat, .npy or .npz file";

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

/// Reads the table of a `fit`, and tells the user what was understood.
pub fn read(
    path: &Path,
    target: &TargetColumn,
    task: TaskName,
    context: &ToolContext,
) -> Result<Dataset, Failure> {
    let dataset = Dataset::new(temper_data::table::Table::read(path)?, target, task.into())?;
    context.note(format_args!("Data: {}", dataset.describe()));
    Ok(dataset)
}

/// Training rows, and the `share` of a data set that validates. The latter may be none.
pub fn validation_split(
    dataset: &Dataset,
    rows: &[usize],
    share: f64,
    seed: u64,
) -> (Vec<usize>, Vec<usize>) {
    temper_data::split::hold_out(rows, dataset.labels(rows).as_deref(), share, seed)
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

/// All rows of the table at `path` as `model`'s inputs, `[rows, inputs]`. The user is told of gaps.
pub fn inputs(model: &TableModel, path: &Path, context: &ToolContext) -> Result<Tensor<2>, Failure> {
    let table = model.encoder().read(path)?;
    let encoded = model.encoder().encode(&table, &Vec::from_iter(0..table.rows()))?;
    let gaps = (encoded.imputed > 0)
        .then(|| format!("missing cells and unseen categories imputed: {}", encoded.imputed));
    let remarks = gaps.iter().chain(table.remarks()).map(|remark| format!("; {remark}"));
    context.note(format_args!("Data: {} rows{}", table.rows(), String::from_iter(remarks)));
    Ok(tensor(encoded, context.device()))
}

/// The output of `predict`: a row for each of the table's.
pub fn predict(model: &TableModel, path: &Path, context: &ToolContext) -> Result<Table, Failure> {
    let (values, spread) = model.predict(&inputs(model, path, context)?)?;
    let (values, spread, outcome) =
        (finite(values)?, spread.map(finite).transpose()?, model.encoder().outcome());
    let row = |(index, values): (usize, &[f32])| {
        let (cells, spread_of, unit, decimals) = match outcome {
            Outcome::Classes(names) => {
                let (best, each) = (best_class(values), names.iter().zip(values));
                let each = each.map(|(name, value)| (format!("probability_{name}"), format!("{value:.6}")));
                (
                    Vec::from_iter([("prediction".into(), names[best].clone())].into_iter().chain(each)),
                    best,
                    1.0,
                    6,
                )
            }
            Outcome::Amount { mean, deviation } => {
                let (amount, decimals) = (mean + deviation * f64::from(values[0]), decimals(*deviation, 6));
                (vec![("prediction".into(), format!("{amount:.decimals$}"))], 0, *deviation, decimals)
            }
        };
        let row: Row = cells.iter().map(|(column, value): &(String, String)| (&**column, &**value)).collect();
        spread.iter().fold(row, |row, spread| {
            row.with(
                "spread",
                format_args!("{:.decimals$}", unit * f64::from(spread[index * values.len() + spread_of])),
            )
        })
    };
    Ok(Table(values.chunks(outcome.outputs()).enumerate().map(row).collect()))
}
