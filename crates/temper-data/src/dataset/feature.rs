//! How a column's cells become a network's inputs.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Extent;
use super::robust::Robust;
use crate::table::Column;
use crate::table::words::{label_key, label_number, lone_label_key};

/// A column's most common categories get an input each. The others count as missing.
const MAX_CATEGORIES: usize = 256;
/// Scaled values are held within this, so that no typing error overflows a network.
pub const LARGEST_INPUT: f64 = 1e6;

/// How numbers are scaled, by the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// To mean 0 and standard deviation 1.
    Standard,
    /// To the range from −1 to 1.
    Range,
    /// By the median and the interquartile range. Gaps and the cycles of dates get inputs of their own, and a
    /// cell that is far outside the training values is [unusual](super::Encoded::unusual) and not believed.
    Robust,
}

/// The mean and the standard deviation, or 1 in place of none.
pub(super) fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, origin) = (values.clone().count().max(1) as f64, values.clone().next().unwrap_or(0.0));
    let mean = origin + values.clone().map(|value| value - origin).sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    (mean, if deviation > 0.0 { deviation } else { 1.0 })
}

/// A column of the training table, and what was learnt of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Feature {
    /// Its name.
    pub name: String,
    /// Among the training table's columns, from 0.
    pub place: usize,
    /// How its cells become inputs.
    pub coding: Coding,
    /// What its numbers were like. Categories have none, nor has a model of format 1.
    #[serde(default)]
    pub extent: Option<Extent>,
}

/// How a column's cells become a network's inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Coding {
    /// One input, `(value − centre) / unit`.
    Number {
        /// What fills a gap.
        mean: f64,
        /// The value whose input is 0.
        centre: f64,
        /// It is 0 for a constant, whose input is always 0.
        unit: f64,
    },
    /// An input for each category, `off` or 1. What is unknown is each category's share of the training rows.
    Category {
        /// The categories with their shares, the most common first.
        shares: Vec<(String, f64)>,
        /// The input of each category that a cell does not have.
        off: f64,
        /// Whether a gap is one more category. Otherwise it is unknown.
        #[serde(default)]
        flags_gaps: bool,
    },
    /// A number under [`Scaling::Robust`].
    Robust(Robust),
}

/// What encoding made of a cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Known,
    Imputed,
    UnseenCategory,
    Unusual,
}

impl Coding {
    pub(super) fn of_numbers(column: &Column, rows: &[usize], scaling: Scaling, is_date: bool) -> Self {
        let values =
            Vec::from_iter(rows.iter().map(|row| column.numbers()[*row]).filter(|value| !value.is_nan()));
        let (mean, deviation) = moments(values.iter().copied());
        let [low, high] = [f64::min, f64::max].map(|extreme| values.iter().copied().fold(mean, extreme));
        match scaling {
            Scaling::Robust => Self::Robust(Robust::new(column, rows, is_date)),
            // Nothing can be learnt of a constant column, so its other values must not move a prediction.
            _ if low == high => Self::Number { mean, centre: mean, unit: 0.0 },
            Scaling::Standard => Self::Number { mean, centre: mean, unit: deviation },
            Scaling::Range => Self::Number { mean, centre: (low + high) / 2.0, unit: (high - low) / 2.0 },
        }
    }

    pub(super) fn of_categories(column: &Column, rows: &[usize], scaling: Scaling) -> Self {
        let mut counts = HashMap::new();
        rows.iter()
            .filter_map(|row| column.text(*row))
            .for_each(|text| *counts.entry(text).or_insert(0.0) += 1.0);
        let total: f64 = counts.values().sum();
        let mut shares =
            Vec::from_iter(counts.into_iter().map(|(text, count)| (text.into_owned(), count / total)));
        shares.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        shares.truncate(MAX_CATEGORIES);
        if shares.is_empty() {
            shares.push((String::new(), 0.0));
        }
        Self::Category {
            shares,
            off: if scaling == Scaling::Range { -1.0 } else { 0.0 },
            flags_gaps: scaling == Scaling::Robust && total < rows.len() as f64,
        }
    }

    /// The number of its inputs.
    pub fn inputs(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Category { shares, flags_gaps, .. } => shares.len() + usize::from(*flags_gaps),
            Self::Robust(coding) => coding.inputs(),
        }
    }

    /// `rows` of `column` as [`Encoder::cells`](super::Encoder::cells) has them. Without a `column`, they are the zeros
    /// that a sparse file leaves out.
    pub(super) fn cells(&self, column: Option<&Column>, rows: &[usize]) -> Vec<f64> {
        let number = |row: &usize| column.map_or(0.0, |column| column.numbers()[*row]);
        let Self::Category { shares, .. } = self else { return rows.iter().map(number).collect() };
        let mut categories = Categories::new(shares.iter().map(|(text, _)| &**text).collect());
        let place = |row: &usize| match column.map_or(Some("0".into()), |column| column.text(*row)) {
            Some(text) => categories.find(&text, number(row)).map_or(-1.0, |place| place as f64),
            None => f64::NAN,
        };
        rows.iter().map(place).collect()
    }

    /// Writes the inputs of `cell` at the start of `slot`, which holds zeros.
    pub(super) fn encode(&self, cell: f64, slot: &mut [f32]) -> Reading {
        match self {
            Self::Number { mean, centre, unit } => {
                let scaled = (if cell.is_nan() { *mean } else { cell } - centre) / unit;
                slot[0] = if *unit > 0.0 { scaled.clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32 } else { 0.0 };
            }
            Self::Robust(coding) => {
                coding.encode(cell, slot);
                if coding.is_unusual(cell) {
                    return Reading::Unusual;
                }
            }
            Self::Category { shares, flags_gaps: true, .. } if cell.is_nan() => slot[shares.len()] = 1.0,
            Self::Category { shares, off, .. } => {
                for (index, (input, (_, share))) in slot.iter_mut().zip(shares).enumerate() {
                    let share = if cell >= 0.0 { f64::from(cell == index as f64) } else { *share };
                    *input = (off + (1.0 - off) * share) as f32;
                }
                // Beyond the limit, a category may have been seen and left out.
                if cell < 0.0 {
                    return if shares.len() < MAX_CATEGORIES {
                        Reading::UnseenCategory
                    } else {
                        Reading::Imputed
                    };
                }
            }
        }
        if cell.is_nan() { Reading::Imputed } else { Reading::Known }
    }
}

/// Finds a label among the training table's: by its spelling, else as the same label, else by its number.
pub(super) struct Categories<'a> {
    labels: Vec<&'a str>,
    exact: HashMap<&'a str, usize>,
    alike: Option<(HashMap<String, usize>, HashMap<u64, usize>)>,
}

impl<'a> Categories<'a> {
    pub fn new(labels: Vec<&'a str>) -> Self {
        Self { exact: labels.iter().copied().zip(0..).collect(), labels, alike: None }
    }

    /// `number` is what `text` stands for, or NaN.
    pub fn find(&mut self, text: &str, number: f64) -> Option<usize> {
        // Temper's own files put an apostrophe before what a spreadsheet would run.
        if let Some(place) = self.exact.get(text).or_else(|| self.exact.get(text.strip_prefix('\'')?)) {
            return Some(*place);
        }
        // Backwards, so that the most common of those that are alike is kept.
        let labels = || self.labels.iter().enumerate().rev();
        let (keys, numbers) = self.alike.get_or_insert_with(|| {
            let keys = labels().map(|(place, text)| (lone_label_key(text), place)).collect();
            (keys, labels().filter_map(|(place, text)| Some((label_number(text)?, place))).collect())
        });
        let key = label_key(text, Some(number).filter(|number| !number.is_nan()));
        keys.get(&key).or(numbers.get(&number.to_bits())).copied()
    }
}
