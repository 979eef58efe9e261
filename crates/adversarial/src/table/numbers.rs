//! A row's numbers as an attack sees them: a knob from −1 to 1 for each that may move.
//!
//! The model is always asked about allowed rows, and the gradient passes through their rounding as if there were
//! none. Attacks drop the samples that they have finished, so one more coordinate carries each row's place.

use burn::tensor::{Int, Tensor, TensorData};

use super::{Column, RowModel, TableThreat};
use crate::Result;

pub(super) const MAX_ROWS: usize = 1 << 16;
/// Places are this far apart, so that no allowed change makes one another.
const PLACE_STEP: f64 = 8.0;

/// A column that may move.
struct Knob {
    column: usize,
    reach: f64,
    range: [f64; 2],
    steps_per_unit: f64,
}

impl Knob {
    /// The allowed cell that `turn` makes of `clean`.
    fn turned(&self, clean: f64, turn: f64) -> f64 {
        let [least, most] =
            [(clean - self.reach).max(self.range[0]), (clean + self.reach).min(self.range[1])];
        let steps = self.steps_per_unit;
        let mut low = (least * steps).round();
        let mut high = (most * steps).round();
        low += f64::from(low / steps < least);
        high -= f64::from(high / steps > most);
        let wanted = clean + turn * self.reach;
        let cell = (wanted * steps).round().max(low).min(high) / steps;
        // A gap stays, and so does a cell outside the range unless the turn takes it inside.
        let is_nearer = (cell - wanted).abs() < (clean - wanted).abs();
        if is_nearer && (least..=most).contains(&cell) { cell + 0.0 } else { clean }
    }
}

pub(super) struct Knobs<'a> {
    model: &'a dyn RowModel,
    clean: &'a [Vec<f64>],
    knobs: Vec<Knob>,
    /// For each of the model's inputs, the knob that moves it, or else the place.
    sources: Tensor<1, Int>,
    /// How far each knob moves its input: `[1, knobs + 1]`.
    slopes: Tensor<2>,
}

impl<'a> Knobs<'a> {
    /// `None` if nothing may move.
    pub fn new(threat: &TableThreat, model: &'a dyn RowModel, clean: &'a [Vec<f64>]) -> Option<Self> {
        let knob = |(column, kind): (usize, &Column)| {
            let Column::Number { spread, range, steps_per_unit } = *kind else { return None };
            let reach = (threat.epsilon * spread).min(f64::MAX);
            let digits = (5.0 - reach.min(range[1] - range[0]).log10().floor()).clamp(0.0, 300.0);
            let steps_per_unit = steps_per_unit.unwrap_or(10f64.powi(digits as i32));
            (reach * steps_per_unit >= 1.0).then_some(Knob { column, reach, range, steps_per_unit })
        };
        let knobs = Vec::from_iter(threat.columns.iter().enumerate().filter_map(knob));
        let like = model.encode(clean.first().filter(|_| !knobs.is_empty())?);
        let mut sources = vec![knobs.len() as i64; like.dims()[1]];
        let mut slopes = vec![0.0; knobs.len() + 1];
        for (place, knob) in knobs.iter().enumerate() {
            let (input, slope) = model.slope(knob.column);
            sources[input] = place as i64;
            slopes[place] = (slope * knob.reach).clamp(-1e30, 1e30);
        }
        let device = like.device();
        Some(Self {
            model,
            clean,
            sources: Tensor::from_data(&sources[..], &device),
            slopes: Tensor::from_data(TensorData::new(slopes, [1, knobs.len() + 1]), &device),
            knobs,
        })
    }

    /// The clean rows: `[rows, knobs + 1]`.
    pub fn start(&self) -> Tensor<2> {
        let width = self.knobs.len() + 1;
        let row = |place: usize| vec![0.0; width - 1].into_iter().chain([PLACE_STEP * place as f64]);
        let values = (0..self.clean.len()).flat_map(row).collect();
        Tensor::from_data(TensorData::new(values, [self.clean.len(), width]), &self.slopes.device())
    }

    /// The rows that `turned` stands for, and their places.
    pub fn rows(&self, turned: &Tensor<2>) -> (Vec<Vec<f64>>, Vec<usize>) {
        let values = Vec::from_iter(turned.to_data().iter::<f64>());
        let row = |turns: &[f64]| {
            let place = (turns[self.knobs.len()] / PLACE_STEP).round() as usize;
            let mut row = self.clean[place].clone();
            for (knob, turn) in self.knobs.iter().zip(turns) {
                row[knob.column] = knob.turned(row[knob.column], *turn);
            }
            (row, place)
        };
        values.chunks(self.knobs.len() + 1).map(row).unzip()
    }

    /// The model's outputs for those rows, with gradients by `turned`, and their places.
    pub fn outputs(&self, turned: Tensor<2>) -> Result<(Tensor<2>, Vec<usize>)> {
        let (rows, places) = self.rows(&turned);
        let mut inputs = self.model.encode(&rows.concat());
        if turned.is_autodiff() {
            let zeros = (turned.clone() - turned.detach()) * self.slopes.clone();
            inputs = zeros.select(1, self.sources.clone()) + inputs;
        }
        Ok((self.model.forward(inputs)?, places))
    }
}
