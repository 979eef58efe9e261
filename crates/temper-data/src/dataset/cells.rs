//! Rows as one number for each feature, which can be changed and encoded again without a table.

use serde::{Deserialize, Serialize};

use super::feature::{Coding, moments};
use super::wild::{sorted, tame};
use super::{Encoded, Encoder};
use crate::Result;
use crate::table::Table;

/// What a column's numbers are like. Wild ones do not count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Extent {
    /// Their standard deviation.
    pub deviation: f64,
    /// The least and the greatest.
    pub range: [f64; 2],
    /// Whether all are whole.
    pub is_whole: bool,
}

impl Extent {
    /// That of the finite ones of `numbers`, if there are any.
    pub fn of(numbers: impl IntoIterator<Item = f64>) -> Option<Self> {
        let all = sorted(numbers);
        let values = tame(&all);
        let range = [*values.first()?, *values.last()?];
        let deviation = if range[0] < range[1] { moments(values.iter().copied()).1 } else { 0.0 };
        Some(Self { deviation, range, is_whole: all.iter().all(|value| value.fract() == 0.0) })
    }
}

impl Coding {
    /// How much its first input grows with each unit of a number.
    pub fn slope(&self) -> f64 {
        match self {
            Self::Number { unit, .. } | Self::Robust(super::Robust { unit, .. }) if *unit > 0.0 => {
                unit.recip()
            }
            _ => 0.0,
        }
    }
}

impl Encoder {
    /// Where each feature stands among the columns of `table`. A sparse table may lack one, whose cells are 0.
    ///
    /// # Errors
    /// As [`encode`](Self::encode).
    pub fn places_in(&self, table: &Table) -> Result<Vec<Option<usize>>> {
        let places = self.schema().places_in(table)?;
        let place_of = |feature: &super::Feature| {
            let Some(place) = places[feature.place] else { return Ok(None) };
            if !matches!(feature.coding, Coding::Category { .. }) {
                table.check_numbers(place)?;
            }
            Ok(Some(place))
        };
        self.features().iter().map(place_of).collect()
    }

    /// `rows` of `table` as `[rows, features]`. A category is its place among the feature's, or −1 if it has none
    /// there. A gap is NaN.
    ///
    /// # Errors
    /// As [`encode`](Self::encode).
    pub fn cells(&self, table: &Table, rows: &[usize]) -> Result<Vec<f64>> {
        let width = self.features().len();
        let mut cells = vec![0.0; rows.len() * width];
        for (index, (feature, place)) in self.features().iter().zip(self.places_in(table)?).enumerate() {
            let column = place.map(|place| &table.columns()[place]);
            let own = cells.iter_mut().skip(index).step_by(width);
            own.zip(feature.coding.cells(column, rows)).for_each(|(cell, value)| *cell = value);
        }
        Ok(cells)
    }

    /// The inputs of rows that are given as [`cells`](Self::cells).
    pub fn encode_cells(&self, cells: &[f64]) -> Encoded {
        let width = self.features().len();
        let column = |feature: usize, rows: std::ops::Range<usize>| {
            rows.map(|row| cells[row * width + feature]).collect()
        };
        self.encode_columns(cells.len() / width, column)
    }
}
