//! A model's answers.

use burn::tensor::Tensor;

use crate::{Error, Result};

/// The answer for one row or image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prediction<'a> {
    /// Of a classifier.
    Class {
        /// The likeliest class, as the training data spelt it.
        label: &'a str,
        /// Each class's probability, in the order of [`Predictions::classes`].
        probabilities: &'a [f64],
        /// For an ensemble on a table, the standard deviation of its members' probabilities of `label`.
        spread: Option<f64>,
    },
    /// Of a regression.
    Amount {
        /// In the target's units. A date is in days since 30 December 1899.
        value: f64,
        /// For an ensemble, the standard deviation of its members' values.
        spread: Option<f64>,
        /// The lower and the upper end of a range that holds the target for the share `coverage` of new rows.
        interval: Option<[f64; 2]>,
    },
}

/// The answers for some rows or images, in their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Predictions {
    /// None for a regression.
    pub(crate) classes: Vec<String>,
    /// `[rows, classes]`, or `[rows]`.
    pub(crate) values: Vec<f64>,
    /// Like `values`, or empty.
    pub(crate) spreads: Vec<f64>,
    /// One for each row, or none.
    pub(crate) intervals: Vec<[f64; 2]>,
    pub(crate) imputed: usize,
    /// Each unusual cell's row and column, in the order of the rows.
    pub(crate) unusual: Vec<(usize, String)>,
}

impl Predictions {
    fn width(&self) -> usize {
        self.classes.len().max(1)
    }

    /// The number of answers.
    pub fn len(&self) -> usize {
        self.values.len() / self.width()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// A classifier's classes. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The number of cells that were missing, or of a category that training did not see.
    pub fn imputed(&self) -> usize {
        self.imputed
    }

    /// The columns in which number `row`, from 0, is far outside the training data or has a category that training
    /// did not see. Except with the paper's methods, the answer does not take such a cell at its word.
    pub fn unusual(&self, row: usize) -> impl Iterator<Item = &str> {
        let cells = &self.unusual[self.unusual.partition_point(|(earlier, _)| *earlier < row)..];
        cells.iter().take_while(move |(own, _)| *own == row).map(|(_, column)| column.as_str())
    }

    /// Answer number `row`, from 0.
    pub fn get(&self, row: usize) -> Option<Prediction<'_>> {
        let values = self.values.chunks(self.width()).nth(row)?;
        let best = likeliest(values);
        let spread = self.spreads.get(row * self.width() + best).copied();
        Some(match self.classes.get(best) {
            Some(label) => Prediction::Class { label, probabilities: values, spread },
            None => {
                Prediction::Amount { value: values[0], spread, interval: self.intervals.get(row).copied() }
            }
        })
    }

    /// For a classifier, the place of each answer among its [`classes`](Self::classes).
    pub fn class_places(&self) -> Vec<usize> {
        self.values.chunks(self.width()).map(likeliest).collect()
    }

    /// All answers.
    pub fn iter(&self) -> impl Iterator<Item = Prediction<'_>> {
        (0..self.len()).filter_map(|row| self.get(row))
    }
}

/// The place of the largest of `probabilities`; of equal ones, the first.
pub(crate) fn likeliest(probabilities: &[f64]) -> usize {
    probabilities.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(class, _)| class)
}

/// A model's outputs on the host.
pub(crate) fn finite<const D: usize>(outputs: Tensor<D>) -> Result<Vec<f64>> {
    let values = Vec::from_iter(outputs.into_data().iter::<f64>());
    if values.iter().all(|value| value.is_finite()) {
        Ok(values)
    } else {
        Err(Error::Mismatch("the model's predictions are not finite".into()))
    }
}
