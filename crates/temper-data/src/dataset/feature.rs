//! How a column's cells become a network's inputs.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::table::Column;
use crate::table::words::{label_key, label_number, lone_label_key};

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

    /// Writes the inputs of each of `rows` at the start of its slot, and returns the number of gaps. Without a
    /// `column`, they are the zeros that a sparse file leaves out.
    pub fn encode<'a>(
        &self,
        column: Option<&Column>,
        rows: impl Iterator<Item = (usize, &'a mut [f32])>,
    ) -> usize {
        let mut gaps = 0;
        match self {
            Self::Number { mean, centre, unit } => rows.for_each(|(row, slot)| {
                let value = column.map_or(0.0, |column| column.numbers()[row]);
                gaps += usize::from(value.is_nan());
                let scaled = (if value.is_nan() { *mean } else { value } - centre) / unit;
                slot[0] = if *unit > 0.0 { scaled.clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32 } else { 0.0 };
            }),
            Self::Category { shares, off } => {
                let mut categories = Categories::new(shares.iter().map(|(text, _)| &**text).collect());
                rows.for_each(|(row, slot)| {
                    let place = match column {
                        Some(column) => {
                            column.text(row).and_then(|text| categories.find(&text, column.numbers()[row]))
                        }
                        None => categories.find("0", 0.0),
                    };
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
        if let Some(place) = self.exact.get(text) {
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
