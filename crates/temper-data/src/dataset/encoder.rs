//! From rows of any table with the right columns to a network's inputs.

use std::collections::HashMap;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::feature::{Coding, Feature, moments};
use super::{Dataset, Outcome, Scaling, listed};
use crate::Result;
use crate::table::{Column, MAX_CELLS, Naming, Table, TableProblem};

/// Rows are encoded a column at a time, in blocks that stay in the cache.
const BLOCK_ROWS: usize = 4096;

/// All that training rows taught about the columns: names, scales, categories and what fills a gap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encoder {
    features: Vec<Feature>,
    target: String,
    target_place: usize,
    outcome: Outcome,
    /// The training table's number of columns.
    columns: usize,
    /// Whether they had names of their own.
    named: bool,
}

/// Rows as a network's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Encoded {
    /// `[rows, inputs]`.
    pub values: Vec<f32>,
    /// `[rows, inputs]`, as sizes.
    pub shape: [usize; 2],
    /// The cells that were missing, or of a category that training did not see.
    pub imputed: usize,
}

impl Encoded {
    /// Adds Gaussian noise of this `deviation` to a random `share` of the values, to the nearest whole number of them.
    pub fn add_noise(&mut self, share: f64, deviation: f64, seed: u64) {
        let (mut generator, total) = (ChaCha8Rng::seed_from_u64(seed), self.values.len() as u64);
        let mut due = (share * total as f64).round() as u64;
        for (value, left) in self.values.iter_mut().zip((1..=total).rev()) {
            if due > 0 && generator.random_range(0..left) < due {
                *value += (deviation * generator.sample::<f64, _>(StandardNormal)) as f32;
                due -= 1;
            }
        }
    }
}

impl Dataset {
    /// Learns scales, categories and what fills a gap from `rows` alone.
    pub fn encoder(&self, rows: &[usize], scaling: Scaling) -> Encoder {
        let (columns, used) = (self.table.columns(), self.table.used());
        let feature = |(index, categorical): &(usize, bool)| {
            let (column, code) =
                (&columns[*index], if *categorical { Coding::of_categories } else { Coding::of_numbers });
            Feature {
                name: column.name().to_owned(),
                place: index - used.start,
                coding: code(column, rows, scaling),
            }
        };
        let outcome = self.classes().map(<[_]>::to_vec).map_or_else(
            || {
                let (mean, deviation) = moments(self.amounts(rows).into_iter());
                Outcome::Amount { mean, deviation }
            },
            Outcome::Classes,
        );
        Encoder {
            features: self.features.iter().map(feature).collect(),
            target: columns[self.target].name().to_owned(),
            target_place: self.target - used.start,
            outcome,
            columns: used.len(),
            named: self.table.naming() != Naming::Position,
        }
    }
}

impl Encoder {
    /// The number of inputs: one for a column of numbers, and one for each category.
    pub fn inputs(&self) -> usize {
        self.features.iter().map(|feature| feature.coding.inputs()).sum()
    }

    /// Each input's name, and the `[centre, unit]` for which `centre + unit · input` is in the
    /// column's own units. A category's input is then 0 or 1.
    pub fn input_units(&self) -> Vec<(String, [f64; 2])> {
        let units = |Feature { name, coding, .. }: &Feature| match coding {
            Coding::Number { centre, unit, .. } => vec![(name.clone(), [*centre, *unit])],
            Coding::Category { shares, off } => {
                let scale = [-off / (1.0 - off), 1.0 / (1.0 - off)];
                shares.iter().map(|(category, _)| (format!("{name} = {category}"), scale)).collect()
            }
        };
        self.features.iter().flat_map(units).collect()
    }

    /// The target's name.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// What the outputs stand for.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Reads a table to predict, whose header is known by the features' names.
    ///
    /// # Errors
    /// As [`Table::read`].
    pub fn read(&self, path: &Path) -> Result<Table> {
        let names = self.features.iter().filter(|_| self.named).map(|feature| feature.name.as_str());
        Table::read_expecting(path, &Vec::from_iter(names))
    }

    /// Encodes `rows` of `table`. Columns are found by name, in any order; without names on both
    /// sides, by position, with or without the target.
    ///
    /// # Errors
    /// If a column is missing, or a column of numbers has a word.
    pub fn encode(&self, table: &Table, rows: &[usize]) -> Result<Encoded> {
        let (columns, inputs) = (self.columns_in(table)?, self.inputs());
        if rows.len().saturating_mul(inputs) > 2 * MAX_CELLS {
            return Err(table.error(TableProblem::TooLarge));
        }
        for (feature, column) in self.features.iter().zip(&columns) {
            if let (Coding::Number { .. }, Some(column)) = (&feature.coding, column) {
                column.word_rows().next().map_or(Ok(()), |row| Err(table.stray_word(column, row)))?;
            }
        }
        let (mut values, mut imputed) = (vec![0.0; rows.len() * inputs], 0);
        for (rows, block) in rows.chunks(BLOCK_ROWS).zip(values.chunks_mut(BLOCK_ROWS * inputs)) {
            let mut first = 0;
            for (feature, column) in self.features.iter().zip(&columns) {
                let sources = rows.iter().map(|row| column.map(|column| (column, *row)));
                imputed += feature.coding.encode(sources.zip(block[first..].chunks_mut(inputs)));
                first += feature.coding.inputs();
            }
        }
        Ok(Encoded { values, shape: [rows.len(), inputs], imputed })
    }

    /// Each feature's column, or `None` for one that a sparse file leaves out.
    fn columns_in<'a>(&self, table: &'a Table) -> Result<Vec<Option<&'a Column>>> {
        let columns = table.columns();
        if !self.named || table.naming() == Naming::Position {
            let span = [table.used(), 0..columns.len()]
                .into_iter()
                .find(|span| self.columns.wrapping_sub(span.len()) <= 1);
            let span = span.ok_or_else(|| {
                table.error(TableProblem::Unusable(format!(
                    "it has {} columns, but without names to go by, the model needs {} in its training table's order, or {} with the target",
                    table.used().len(),
                    self.columns.saturating_sub(1),
                    self.columns
                )))
            })?;
            let place =
                |place: usize| place - usize::from(span.len() < self.columns && place > self.target_place);
            return Ok(self
                .features
                .iter()
                .map(|feature| columns.get(span.start + place(feature.place)))
                .collect());
        }
        let mut exact = HashMap::<&str, Vec<usize>>::new();
        columns
            .iter()
            .enumerate()
            .for_each(|(index, column)| exact.entry(column.name()).or_default().push(index));
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for Feature { name, .. } in &self.features {
            let is_sparse = table.naming() == Naming::Sparse && name.starts_with("feature ");
            let alike = || if is_sparse || missing.len() > 100 { Vec::new() } else { table.find(name) };
            match exact.get(&**name).cloned().unwrap_or_else(alike)[..] {
                [index] => found.push(Some(&columns[index])),
                [] if is_sparse => found.push(None),
                [] => missing.push(format!("`{name}`")),
                _ => return Err(table.error(TableProblem::RepeatedName(name.clone()))),
            }
        }
        if missing.is_empty() {
            Ok(found)
        } else {
            Err(table.error(TableProblem::MissingColumns(listed(&missing))))
        }
    }
}
