//! From rows of any table with the right columns to a network's inputs.

use std::borrow::Cow;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::feature::{Categories, Coding, Feature, Reading, moments};
use super::robust::{Sample, stand_ins};
use super::{Dataset, Extent, Meaning, Outcome, Scaling};
use crate::table::{ColumnSchema, Kind, MAX_CELLS, Naming, Options, Role, Schema, Table, TableProblem};
use crate::{Error, Result};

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
    /// How the training table was read. A model of format 1 has none.
    #[serde(default)]
    schema: Option<Schema>,
    /// For classification, each class's share of the training rows. A model of format 1 has none.
    #[serde(default)]
    class_shares: Option<Vec<f64>>,
}

/// The targets of a table's rows, as a model would give them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Truth {
    /// The rows that have one.
    pub rows: Vec<usize>,
    /// For classification, the class of each.
    pub labels: Vec<u32>,
    /// For regression, the amount of each.
    pub amounts: Vec<f64>,
    /// The number of rows that are left out because the model lacks their class.
    pub of_unknown_classes: usize,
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
    /// The cells of a category that training did not see, and under [`Scaling::Robust`] the numbers that are far
    /// outside the training values. They are in the order of the rows.
    pub unusual: Vec<UnusualCell>,
}

/// A cell that is unlike those of the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnusualCell {
    /// Its place among the encoded rows.
    pub row: usize,
    /// Its column's place in [`Encoder::feature_inputs`].
    pub feature: usize,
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
        let columns = self.table.columns();
        let feature = |(index, categorical): &(usize, bool)| {
            let column = &columns[*index];
            let coding = if *categorical {
                Coding::of_categories(column, rows, scaling)
            } else {
                Coding::of_numbers(
                    column,
                    rows,
                    scaling,
                    self.table.schema().columns[*index].kind == Kind::Date,
                )
            };
            let extent = Extent::of(rows.iter().filter(|_| !categorical).map(|row| column.numbers()[*row]));
            Feature { name: column.name().to_owned(), place: *index, coding, extent }
        };
        let mut features = Vec::from_iter(self.features.iter().map(feature));
        let sample = |(index, feature): (usize, &Feature)| match &feature.coding {
            Coding::Robust(coding) => Some(Sample::new(index, coding, &columns[feature.place], rows)),
            _ => None,
        };
        let samples = Vec::from_iter(features.iter().enumerate().filter_map(sample));
        for (index, stand_in) in stand_ins(&samples) {
            if let Coding::Robust(coding) = &mut features[index].coding {
                coding.stand_in = Some(stand_in);
            }
        }
        let outcome = self.classes().map(<[_]>::to_vec).map_or_else(
            || {
                let amounts =
                    if scaling == Scaling::Robust { self.tame_amounts(rows) } else { self.amounts(rows) };
                let (mean, deviation) = moments(amounts.into_iter());
                Outcome::Amount { mean, deviation }
            },
            Outcome::Classes,
        );
        Encoder {
            features,
            target: columns[self.target].name().to_owned(),
            target_place: self.target,
            class_shares: self.labels(rows).map(|labels| crate::class_shares(&labels, outcome.outputs())),
            outcome,
            columns: columns.len(),
            named: self.table.naming() != Naming::Position,
            schema: Some(self.table.schema()).filter(|schema| !schema.is_format_1).cloned(),
        }
    }
}

impl Encoder {
    /// The number of inputs, which [`meanings`](Self::meanings) describes.
    pub fn inputs(&self) -> usize {
        self.features.iter().map(|feature| feature.coding.inputs()).sum()
    }

    /// The columns that it encodes, in the order of their inputs.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// What each input stands for.
    pub fn meanings(&self) -> Vec<Meaning> {
        self.features.iter().flat_map(Feature::meanings).collect()
    }

    /// Each input's name, and the `[centre, unit]` for which `centre + unit · input` is in the
    /// column's own units. A category's input is then 0 or 1.
    pub fn input_units(&self) -> Vec<(String, [f64; 2])> {
        let units = |meaning| match meaning {
            Meaning::Amount { column, centre, unit, .. } => (column, [centre, unit]),
            Meaning::Category { subject, category, off } => {
                let name = format!("{subject} = {}", category.as_deref().unwrap_or("missing"));
                (name, [-off / (1.0 - off), 1.0 / (1.0 - off)])
            }
            Meaning::Phase => ("phase".to_owned(), [0.0, 1.0]),
        };
        self.meanings().into_iter().map(units).collect()
    }

    /// The same encoder, for a model whose outputs stand for `classes`.
    pub fn with_classes(self, classes: Vec<String>) -> Self {
        Self { outcome: Outcome::Classes(classes), class_shares: None, ..self }
    }

    /// The target's name.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// What the outputs stand for.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// For classification, each class's share of the training rows. A model of format 1 does not know them.
    pub fn class_shares(&self) -> Option<&[f64]> {
        self.class_shares.as_deref()
    }

    /// Each feature's name, and which of the inputs are its own.
    pub fn feature_inputs(&self) -> Vec<(&str, std::ops::Range<usize>)> {
        let mut end = 0;
        let features = self.features.iter().map(|feature| {
            end += feature.coding.inputs();
            (feature.name.as_str(), end - feature.coding.inputs()..end)
        });
        features.collect()
    }

    /// The targets in `table`, whose columns are found as by [`encode`](Self::encode).
    ///
    /// # Errors
    /// If no row has a target that the model could give, or an amount is a word.
    pub fn truth(&self, table: &Table) -> Result<Truth> {
        let mut truth = Truth::default();
        if let Some(place) = self.schema().places_in(table)?[self.target_place] {
            let column = &table.columns()[place];
            if let Outcome::Classes(names) = &self.outcome {
                let mut classes = Categories::new(names.iter().map(String::as_str).collect());
                for (row, text) in (0..table.rows()).filter_map(|row| Some((row, column.text(row)?))) {
                    let class = classes.find(&text, column.numbers()[row]);
                    truth.rows.extend(class.map(|_| row));
                    truth.labels.extend(class.map(|class| class as u32));
                    truth.of_unknown_classes += usize::from(class.is_none());
                }
            } else {
                table.check_numbers(place)?;
                (truth.rows, truth.amounts) =
                    column.numbers().iter().enumerate().filter(|(_, amount)| !amount.is_nan()).unzip();
            }
        }
        if truth.rows.is_empty() {
            let lack = if truth.of_unknown_classes > 0 {
                "has none of the model's classes"
            } else {
                "is missing or empty"
            };
            return Err(table.error(TableProblem::Unusable(format!(
                "the target `{}` {lack}, so there is nothing to score",
                self.target
            ))));
        }
        Ok(truth)
    }

    /// How new tables are read.
    pub fn schema(&self) -> Cow<'_, Schema> {
        self.schema.as_ref().map_or_else(|| Cow::Owned(self.schema_of_format_1()), Cow::Borrowed)
    }

    /// All that a model of format 1 knows of its table's columns.
    fn schema_of_format_1(&self) -> Schema {
        let unknown = |place| ColumnSchema::new(format!("column {}", place + 1), Kind::Number, Role::Empty);
        let mut columns = Vec::from_iter((0..self.columns).map(unknown));
        let kind = if let Outcome::Classes(_) = self.outcome { Kind::Code } else { Kind::Number };
        columns[self.target_place] = ColumnSchema::new(self.target.clone(), kind, Role::Target);
        for Feature { name, place, coding, .. } in &self.features {
            let kind = if let Coding::Category { .. } = coding { Kind::Code } else { Kind::Number };
            columns[*place] = ColumnSchema::new(name.clone(), kind, Role::Feature);
        }
        Schema::of_format_1(if self.named { Naming::Header } else { Naming::Position }, columns)
    }

    /// Whether its parts fit each other, as they do unless a file was damaged.
    pub fn is_consistent(&self) -> bool {
        let mut places = self.features.iter().map(|feature| feature.place).chain([self.target_place]);
        let has_its_stand_in = |feature: &Feature| match &feature.coding {
            Coding::Robust(coding) => coding.stand_in.is_none_or(|other| other.feature < self.features.len()),
            _ => true,
        };
        self.columns <= crate::table::MAX_COLUMNS + 1
            && self.features.iter().all(|feature| feature.coding.inputs() > 0 && has_its_stand_in(feature))
            && self.class_shares.as_ref().is_none_or(|shares| shares.len() == self.outcome.outputs())
            && places.all(|place| place < self.columns)
            && self.schema.as_ref().is_none_or(|schema| schema.columns.len() == self.columns)
    }

    /// Reads a table to predict as the training table was read.
    ///
    /// # Errors
    /// As [`read_parts`](Self::read_parts), or if it has more than [`MAX_CELLS`].
    pub fn read(&self, path: &Path) -> Result<Table> {
        self.read_whole(path, &Options::default(), false)
    }

    /// As [`read`](Self::read), with the target if the table has it, and with `options` as for [`read_parts`](Self::read_parts).
    pub fn read_labelled(&self, path: &Path, options: &Options) -> Result<Table> {
        self.read_whole(path, options, true)
    }

    fn read_whole(&self, path: &Path, options: &Options, with_target: bool) -> Result<Table> {
        let mut whole = None::<Table>;
        self.schema().read_parts(path, options, with_target, |part| match &mut whole {
            Some(whole) => whole.append(&part),
            None => Ok(_ = whole.insert(part)),
        })?;
        whole.ok_or_else(|| Error::Table { path: path.into(), problem: TableProblem::Empty })
    }

    /// Reads a table of any length as the training table was read, and hands it to `take` in parts of about a
    /// million cells. Only what the new file proves, or `options` say, overrides the [`schema`](Self::schema).
    /// A part has the training table's columns, in their order.
    ///
    /// # Errors
    /// If the file is unreadable or ambiguous, or lacks a feature. An error of `take` ends the reading.
    pub fn read_parts<E: From<Error>>(
        &self,
        path: &Path,
        options: &Options,
        take: impl FnMut(Table) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.schema().read_parts(path, options, false, take)
    }

    /// Encodes `rows` of `table`. Columns are found by name, in any order; without names on both
    /// sides, by position, with or without the target.
    ///
    /// # Errors
    /// If a column is missing, or a column of numbers has a word.
    pub fn encode(&self, table: &Table, rows: &[usize]) -> Result<Encoded> {
        let places = self.places_in(table)?;
        if rows.len().saturating_mul(self.inputs()) > 2 * MAX_CELLS {
            return Err(table.error(TableProblem::TooLarge));
        }
        Ok(self.encode_columns(rows.len(), |feature, block| {
            self.features[feature]
                .coding
                .cells(places[feature].map(|place| &table.columns()[place]), &rows[block])
        }))
    }

    /// Encodes so many `rows`. `cells` gives those of a feature in a range of them.
    pub(super) fn encode_columns(
        &self,
        rows: usize,
        cells: impl Fn(usize, std::ops::Range<usize>) -> Vec<f64>,
    ) -> Encoded {
        let inputs = self.inputs();
        let mut encoded = Encoded {
            values: vec![0.0; rows * inputs],
            shape: [rows, inputs],
            imputed: 0,
            unusual: Vec::new(),
        };
        let starts = Vec::from_iter(self.feature_inputs().into_iter().map(|(_, inputs)| inputs.start));
        for first_row in (0..rows).step_by(BLOCK_ROWS) {
            for (index, feature) in self.features.iter().enumerate() {
                for (row, cell) in
                    (first_row..).zip(cells(index, first_row..rows.min(first_row + BLOCK_ROWS)))
                {
                    let reading =
                        feature.coding.encode(cell, &mut encoded.values[row * inputs + starts[index]..]);
                    encoded.imputed +=
                        usize::from(matches!(reading, Reading::Imputed | Reading::UnseenCategory));
                    if matches!(reading, Reading::Unusual | Reading::UnseenCategory) {
                        encoded.unusual.push(UnusualCell { row, feature: index });
                    }
                }
            }
        }
        encoded.unusual.sort_unstable();
        self.use_stand_ins(&mut encoded, &starts);
        encoded
    }

    /// Replaces each unusual number by what a column that goes with it says, unless that is unusual too.
    /// `starts` has each feature's first input.
    fn use_stand_ins(&self, encoded: &mut Encoded, starts: &[usize]) {
        let inputs = encoded.shape[1];
        for UnusualCell { row, feature } in encoded.unusual.iter().copied() {
            if let Coding::Robust(coding) = &self.features[feature].coding
                && let Some(other) = coding.stand_in
                && encoded.unusual.binary_search(&UnusualCell { row, feature: other.feature }).is_err()
            {
                let values = &mut encoded.values[row * inputs..];
                values[starts[feature]] =
                    (other.offset + other.slope * f64::from(values[starts[other.feature]])) as f32;
            }
        }
    }
}
