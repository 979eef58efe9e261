//! What a column is good for, and how its cells become a network's inputs.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::table::{Cell, Column, Table, folded};

/// At most this many different whole numbers may be labels.
pub(super) const MAX_LABEL_NUMBERS: usize = 20;
/// A column's most common categories get an input each. The others count as missing.
const MAX_CATEGORIES: usize = 256;
/// Scaled values are held within this, so that no typing error overflows a network.
const LARGEST_INPUT: f64 = 1e6;

/// How numbers are scaled, by the training rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// To mean 0 and standard deviation 1.
    Standard,
    /// To the range from −1 to 1.
    Range,
}

pub(super) enum Role {
    Number,
    Category,
    Useless(&'static str),
}

pub(super) fn role_of(table: &Table, column: &Column) -> Result<Role> {
    if column.is_blank() {
        return Ok(Role::Useless("empty"));
    }
    if column.word_rows().next().is_none() {
        // A row's number gives away the target of a sorted table.
        let is_index = ["id", "index", "unnamed: 0"].contains(&&*folded(column.name()))
            || !column.is_named() && table.naming() == crate::table::Naming::Header;
        let is_whole = column.numbers().iter().all(|number| number.fract() == 0.0);
        let identifies = || {
            HashSet::<u64>::from_iter(column.numbers().iter().map(|number| number.to_bits())).len()
                == table.rows()
        };
        return Ok(if is_index && is_whole && identifies() {
            Role::Useless("row numbers")
        } else {
            Role::Number
        });
    }
    if let Some(row) = first_stray_word(column) {
        return Err(table.stray_word(column, row));
    }
    let texts = || (0..table.rows()).filter_map(|row| column.text(row));
    let different = HashSet::<_>::from_iter(texts()).len();
    let identifies = different > MAX_LABEL_NUMBERS && 2 * different > texts().count();
    Ok(if identifies { Role::Useless("text that seldom repeats") } else { Role::Category })
}

/// Whether the column's numbers are few and whole.
pub(super) fn looks_like_labels(column: &Column) -> bool {
    let mut seen = HashSet::new();
    column.numbers().iter().filter(|number| !number.is_nan()).all(|number| {
        seen.insert(number.to_bits());
        number.fract() == 0.0 && seen.len() <= MAX_LABEL_NUMBERS
    })
}

/// The first word of a column that is meant to hold numbers. Categories such as 2, 3, 4 and `more`
/// are told apart by their few whole numbers and their common words.
pub(super) fn first_stray_word(column: &Column) -> Option<usize> {
    let (first, words) = (column.word_rows().next()?, column.word_rows().count());
    let numbers = column.numbers().iter().filter(|number| !number.is_nan()).count();
    (numbers > words && (words == 1 || numbers > 9 * words || !looks_like_labels(column))).then_some(first)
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
pub(super) struct Feature {
    pub name: String,
    /// Among the training table's columns, from 0.
    pub place: usize,
    pub coding: Coding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Coding {
    /// One input, `(value − centre) / unit`. A gap is `mean`.
    Number { mean: f64, centre: f64, unit: f64 },
    /// An input for each category, `off` or 1. A gap is each category's share of the training rows.
    Category { shares: Vec<(String, f64)>, off: f64 },
}

impl Coding {
    pub fn of_numbers(column: &Column, rows: &[usize], scaling: Scaling) -> Self {
        let values =
            Vec::from_iter(rows.iter().map(|row| column.numbers()[*row]).filter(|value| !value.is_nan()));
        let (mean, deviation) = moments(values.iter().copied());
        let [low, high] = [f64::min, f64::max].map(|extreme| values.iter().copied().fold(mean, extreme));
        match scaling {
            // Nothing can be learnt of a constant column, so its other values must not move a prediction.
            _ if low == high => Self::Number { mean, centre: mean, unit: 0.0 },
            Scaling::Standard => Self::Number { mean, centre: mean, unit: deviation },
            Scaling::Range => Self::Number { mean, centre: (low + high) / 2.0, unit: (high - low) / 2.0 },
        }
    }

    pub fn of_categories(column: &Column, rows: &[usize], scaling: Scaling) -> Self {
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
        Self::Category { shares, off: if scaling == Scaling::Range { -1.0 } else { 0.0 } }
    }

    pub fn inputs(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Category { shares, .. } => shares.len(),
        }
    }

    /// Writes each cell's inputs at the start of its slot, and returns the number of gaps.
    pub fn encode<'a>(&self, cells: impl Iterator<Item = (Source<'a>, &'a mut [f32])>) -> usize {
        let mut gaps = 0;
        match self {
            Self::Number { mean, centre, unit } => cells.for_each(|(source, slot)| {
                let value = source.map_or(0.0, |(column, row)| column.numbers()[row]);
                gaps += usize::from(value.is_nan());
                let scaled = (if value.is_nan() { *mean } else { value } - centre) / unit;
                slot[0] = if *unit > 0.0 { scaled.clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32 } else { 0.0 };
            }),
            Self::Category { shares, off } => {
                let places = || shares.iter().map(|(text, _)| text).enumerate().rev();
                let exact: HashMap<&str, usize> = places().map(|(place, text)| (&**text, place)).collect();
                let loose: HashMap<String, usize> =
                    places().map(|(place, text)| (folded(text), place)).collect();
                cells.for_each(|(source, slot)| {
                    let place = source.and_then(|(column, row)| {
                        let text = column.text(row)?;
                        let plain = if let Cell::Number(number) = column.cell(row) {
                            number.to_string()
                        } else {
                            folded(&text)
                        };
                        exact.get(&*text).or(loose.get(&plain)).copied()
                    });
                    gaps += usize::from(place.is_none());
                    for (index, (input, (_, share))) in slot.iter_mut().zip(shares).enumerate() {
                        let share = place.map_or(*share, |place| f64::from(place == index));
                        *input = (off + (1.0 - off) * share) as f32;
                    }
                });
            }
        }
        gaps
    }
}

/// A column and a row, or `None` for a zero that a sparse file leaves out.
pub(super) type Source<'a> = Option<(&'a Column, usize)>;
