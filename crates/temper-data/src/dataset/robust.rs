//! A column of numbers as inputs that no single cell can throw far.

use serde::{Deserialize, Serialize};

use super::cycle::Cycle;
use super::feature::{LARGEST_INPUT, moments};
use super::wild::{WILD_WIDTHS, sorted, tame};
use crate::table::Column;

/// A value is unusual once it lies this share of the training range's width outside that range.
const USUAL_MARGIN: f64 = 0.5;
/// A column stands in for another if their correlation is at least this.
const MIN_CORRELATION: f64 = 0.8;
/// Correlations are measured on at most so many rows.
const CORRELATED_ROWS: usize = 1000;
/// Each column is compared with at most so many on either side, so that time grows only as the columns do.
const COMPARED_NEIGHBOURS: usize = 100;

/// The inputs are `(value − median) / unit`, then 1 for a gap if training had gaps, then a date's cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Robust {
    /// The value whose input is 0.
    pub median: f64,
    /// The interquartile range, or where that is 0 the standard deviation.
    pub unit: f64,
    /// The least and the greatest training value that is not wild.
    range: [f64; 2],
    /// Whether training had gaps.
    pub flags_gaps: bool,
    /// Whether the values are days.
    pub is_date: bool,
    /// The cycles that a date's training values show.
    pub cycles: Vec<Cycle>,
    /// The column that says nearly the same, if there is one.
    pub stand_in: Option<StandIn>,
}

/// What gives an unusual cell's input instead: `offset + slope ·` another feature's first input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandIn {
    /// That feature's place among all.
    pub feature: usize,
    /// The line's value at 0.
    pub offset: f64,
    /// Its slope.
    pub slope: f64,
}

impl Robust {
    pub(super) fn new(column: &Column, rows: &[usize], is_date: bool) -> Self {
        let cells = || rows.iter().map(|row| column.numbers()[*row]);
        let all = sorted(cells());
        let values = if all.is_empty() { &[0.0] } else { tame(&all) };
        let quantile = |share: f64| values[(share * (values.len() - 1) as f64).round() as usize];
        let range = [quantile(0.0), quantile(1.0)];
        let unit = match quantile(0.75) - quantile(0.25) {
            // Nothing can be learnt of a constant column, so its other values must not move a prediction.
            _ if range[0] == range[1] => 0.0,
            0.0 => moments(values.iter().copied()).1,
            quartile_range => quartile_range,
        };
        Self {
            median: quantile(0.5),
            unit,
            range,
            flags_gaps: cells().any(f64::is_nan),
            is_date,
            cycles: if is_date { Cycle::of(values) } else { Vec::new() },
            stand_in: None,
        }
    }

    pub(super) fn inputs(&self) -> usize {
        1 + usize::from(self.flags_gaps) + self.cycles.iter().map(|cycle| cycle.inputs()).sum::<usize>()
    }

    /// The training range, with so many of its `widths` added on either side.
    fn widened(&self, widths: f64) -> [f64; 2] {
        let [low, high] = self.range;
        [low - widths * (high - low), high + widths * (high - low)]
    }

    /// The values that are not unusual. Others are held at its ends.
    pub fn usual_range(&self) -> [f64; 2] {
        self.widened(USUAL_MARGIN)
    }

    /// Outside this range a value is wild, and counts as the median. A date has none, since any trend runs out of
    /// its range in time.
    pub fn believed_range(&self) -> Option<[f64; 2]> {
        (!self.is_date).then(|| self.widened(WILD_WIDTHS))
    }

    pub(super) fn is_unusual(&self, value: f64) -> bool {
        let [low, high] = self.usual_range();
        value < low || value > high
    }

    /// The first input.
    fn scaled(&self, value: f64) -> f32 {
        let is_wild = self.believed_range().is_some_and(|[low, high]| value < low || value > high);
        if value.is_nan() || is_wild || self.unit == 0.0 {
            return 0.0;
        }
        let [low, high] = self.usual_range();
        ((value.max(low).min(high) - self.median) / self.unit).clamp(-LARGEST_INPUT, LARGEST_INPUT) as f32
    }

    /// Writes the inputs at the start of `slot`, which holds zeros.
    pub(super) fn encode(&self, value: f64, slot: &mut [f32]) {
        slot[0] = self.scaled(value);
        if self.flags_gaps {
            slot[1] = f32::from(value.is_nan());
        }
        let mut first = 1 + usize::from(self.flags_gaps);
        for cycle in &self.cycles {
            cycle.encode(value, &mut slot[first..]);
            first += cycle.inputs();
        }
    }
}

/// A feature's first inputs on some rows.
pub(super) struct Sample {
    feature: usize,
    mean: f64,
    deviation: f64,
    standardised: Vec<f64>,
}

impl Sample {
    pub fn new(feature: usize, coding: &Robust, column: &Column, rows: &[usize]) -> Self {
        let rows = rows.iter().step_by(rows.len().div_ceil(CORRELATED_ROWS).max(1));
        let inputs = Vec::from_iter(rows.map(|row| f64::from(coding.scaled(column.numbers()[*row]))));
        let (mean, deviation) = moments(inputs.iter().copied());
        let standardised = inputs.iter().map(|input| (input - mean) / deviation).collect();
        Self { feature, mean, deviation, standardised }
    }

    fn correlation(&self, other: &Self) -> f64 {
        let products = self.standardised.iter().zip(&other.standardised).map(|(own, other)| own * other);
        products.sum::<f64>() / self.standardised.len() as f64
    }
}

/// The features of `samples` that another says nearly the same as, each with the best such.
pub(super) fn stand_ins(samples: &[Sample]) -> impl Iterator<Item = (usize, StandIn)> {
    samples.iter().enumerate().filter_map(|(place, own)| {
        let near =
            place.saturating_sub(COMPARED_NEIGHBOURS)..samples.len().min(place + COMPARED_NEIGHBOURS + 1);
        let others = samples[near].iter().filter(|other| other.feature != own.feature);
        let (correlation, other) = others
            .map(|other| (own.correlation(other), other))
            .filter(|(correlation, _)| correlation.abs() >= MIN_CORRELATION)
            .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))?;
        let slope = correlation * own.deviation / other.deviation;
        Some((own.feature, StandIn { feature: other.feature, offset: own.mean - slope * other.mean, slope }))
    })
}
