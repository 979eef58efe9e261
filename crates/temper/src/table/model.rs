//! A trained model of a table.

use std::ops::Range;
use std::path::Path;

use temper_data::dataset::{Encoded, Encoder, Outcome, Truth};

use super::tensor;
use crate::error::AtPath;
use crate::evaluation::{AmountEvaluation, ClassEvaluation, Residual, Scores};
use crate::predictions::finite;
use crate::{Device, Error, Evaluation, Options, Output, Predictions, Result, Table};

/// Rows are predicted so many at a time that their inputs and outputs are about this many numbers.
const BATCH_VALUES: usize = 1 << 21;
const MAX_BATCH_ROWS: usize = 1 << 15;

/// A trained model of a table, on a device. It knows its columns, their scales and how its table was written.
#[derive(Clone, Debug)]
pub struct TableModel {
    pub(crate) stored: temper_models::TableModel,
    pub(crate) device: Device,
}

/// Some rows of a file, with their answers.
#[derive(Debug)]
#[non_exhaustive]
pub struct Part<'a> {
    /// The stretch of the file that they lie in, with its lines and identifiers.
    pub table: &'a Table,
    /// Their numbers in `table`.
    pub rows: Range<usize>,
    /// An answer for each.
    pub predictions: Predictions,
}

impl TableModel {
    /// Loads the model file at `path`, saved on any backend, onto `device`.
    ///
    /// # Errors
    /// If it is unreadable, damaged, of a newer format or a model of images.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&std::fs::read(path).at(path)?, device).at(path)
    }

    /// [`load`](Self::load), from a file's contents.
    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        Ok(Self { stored: temper_models::TableModel::from_bytes(bytes, device)?, device: device.clone() })
    }

    /// Writes the model file.
    ///
    /// # Errors
    /// If it cannot be written, or `path` holds something other than a model.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::for_model(path.as_ref())?.finish_with(&self.to_bytes())
    }

    /// The model file's contents.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.stored.to_bytes()
    }

    /// An ONNX file with the columns' encoding inside, as [`temper_models::TableModel::to_onnx`] describes.
    ///
    /// # Errors
    /// If it would be over 2 GB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        Ok(self.stored.to_onnx()?)
    }

    /// What it knows of its table: the schema, the target and the classes.
    pub fn encoder(&self) -> &Encoder {
        self.stored.encoder()
    }

    /// Reads a table as the training table was read, with its target if it has one. [`Table::read`] would guess anew.
    ///
    /// # Errors
    /// If the file is unreadable or ambiguous, or lacks a feature.
    pub fn read(&self, path: impl AsRef<Path>, options: &Options) -> Result<Table> {
        Ok(self.encoder().read_labelled(path.as_ref(), options)?)
    }

    /// An answer for each row. Columns are found by name, in any order and letter case.
    ///
    /// # Errors
    /// If a feature is missing, or one that holds numbers has a word.
    pub fn predict(&self, table: &Table) -> Result<Predictions> {
        self.predict_rows(table, &Vec::from_iter(0..table.rows()))
    }

    /// Predicts a file of any length in little memory, and hands the answers to `take` in order.
    ///
    /// # Errors
    /// As [`read`](Self::read) and [`predict`](Self::predict). An error of `take` ends the work.
    pub fn predict_file<E: From<Error> + From<temper_data::Error>>(
        &self,
        path: impl AsRef<Path>,
        options: &Options,
        mut take: impl FnMut(Part<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let step = self.batch_rows();
        self.encoder().read_parts(path.as_ref(), options, |table| {
            (0..table.rows()).step_by(step).try_for_each(|first| {
                let rows = first..table.rows().min(first + step);
                let predictions = self.predict_rows(&table, &Vec::from_iter(rows.clone()))?;
                take(Part { table: &table, rows, predictions })
            })
        })
    }

    /// Scores the answers for the rows that have a target.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if no row has a target that the model could give.
    pub fn evaluate(&self, table: &Table) -> Result<Evaluation> {
        let Truth { rows, labels, amounts, of_unknown_classes } = self.encoder().truth(table)?;
        let predictions = self.predict_rows(table, &rows)?;
        let scores = match self.encoder().outcome() {
            Outcome::Classes(names) => Scores::Classes(ClassEvaluation::new(
                names,
                &predictions.values,
                &labels,
                self.encoder().class_shares(),
            )?),
            Outcome::Amount { mean, .. } => {
                let pairs = predictions.values.into_iter().zip(amounts);
                Scores::Amounts(AmountEvaluation::new(
                    pairs.map(|(predicted, truth)| Residual { predicted, truth }).collect(),
                    *mean,
                )?)
            }
        };
        let unlabelled = table.rows() - rows.len() - of_unknown_classes;
        Ok(Evaluation { samples: rows.len(), unlabelled, of_unknown_classes, scores })
    }

    pub(super) fn batch_rows(&self) -> usize {
        (BATCH_VALUES / (self.encoder().inputs() + self.encoder().outcome().outputs()))
            .clamp(1, MAX_BATCH_ROWS)
    }

    pub(super) fn predict_rows(&self, table: &Table, rows: &[usize]) -> Result<Predictions> {
        let mut predictions = Predictions::default();
        for rows in rows.chunks(self.batch_rows()) {
            self.add_answers(self.encoder().encode(table, rows)?, &mut predictions)?;
        }
        if let Outcome::Classes(names) = self.encoder().outcome() {
            predictions.classes.clone_from(names);
        }
        Ok(predictions)
    }

    /// Appends the probabilities, or the values in the target's units.
    pub(crate) fn add_answers(&self, encoded: Encoded, predictions: &mut Predictions) -> Result<()> {
        let (mean, unit) = match *self.encoder().outcome() {
            Outcome::Classes(_) => (0.0, 1.0),
            Outcome::Amount { mean, deviation } => (mean, deviation),
        };
        let earlier_rows = predictions.values.len() / self.encoder().outcome().outputs();
        let features = self.encoder().feature_inputs();
        let unusual =
            encoded.unusual.iter().map(|cell| (earlier_rows + cell.row, features[cell.feature].0.to_owned()));
        predictions.unusual.extend(unusual);
        predictions.imputed += encoded.imputed;

        let inputs = tensor(encoded, &self.device);
        let (values, spreads) = self.stored.predict(&inputs)?;
        let in_units = |lengths: Option<_>| -> Result<Vec<f64>> {
            Ok(lengths
                .map(finite::<2>)
                .transpose()?
                .into_iter()
                .flatten()
                .map(|length| unit * length)
                .collect())
        };
        let values = Vec::from_iter(finite(values)?.into_iter().map(|value| mean + unit * value));
        let floor = self.stored.least_answer();
        let halves = in_units(self.stored.half_widths(&inputs)?)?;
        let intervals = values.iter().zip(halves).map(|(value, half)| [value - half, value + half]);
        predictions.intervals.extend(intervals.map(|ends| ends.map(|end| end.max(floor))));
        predictions.values.extend(values.iter().map(|value| value.max(floor)));
        predictions.spreads.extend(in_units(spreads)?);
        Ok(())
    }
}
