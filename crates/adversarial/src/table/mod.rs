//! Attacks on the rows of a table, whose cells must stay ones that could be real.
//!
//! A row is a number for each column, with NaN for a gap, which no attack fills. The numbers are searched by any
//! [`Attack`], and the categories by trying each. On a linear model the two together find the best change.
//!
//! ```
//! use adversarial::table::{Column, Direction, RowModel, TableThreat};
//! use adversarial::{Apgd, Result};
//! use burn::tensor::{Device, Tensor};
//!
//! /// The first column less the second.
//! struct Difference;
//!
//! impl RowModel for Difference {
//!     fn encode(&self, rows: &[f64]) -> Tensor<2> {
//!         Tensor::<1>::from_data(rows, &Device::default()).reshape([-1, 2])
//!     }
//!     fn slope(&self, column: usize) -> (usize, f64) {
//!         (column, 1.0)
//!     }
//!     fn forward(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
//!         Ok(inputs.clone().narrow(1, 0, 1) - inputs.narrow(1, 1, 1))
//!     }
//! }
//!
//! let whole = Column::Number { spread: 5.0, range: [0.0, 11.0], steps_per_unit: Some(1.0) };
//! let threat = TableThreat::new(vec![whole.clone(), whole], 0.5, 0)?;
//! let attack = Apgd::cross_entropy(TableThreat::of_numbers());
//! assert_eq!(threat.push(&Difference, &attack, &[10.0, 7.0], Direction::Up)?, [11.0, 5.0]);
//! # Ok::<(), adversarial::Error>(())
//! ```

mod categories;
mod numbers;

use burn::tensor::{Tensor, TensorData};
use numbers::Knobs;
use temper_kernels::require;

use crate::search::{ranking, read_logits};
use crate::{Attack, Classifier, Error, Goal, Masking, Result, Threat, check_gradients};

/// A regression is attacked as a classifier whose boundary lies so many units away, and is never reached.
const OUT_OF_REACH: f64 = 1000.0;

/// What an attacker may do to a column's cells.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Nothing.
    Fixed,
    /// Move them by up to ε times `spread`.
    Number {
        /// What ε is a share of.
        spread: f64,
        /// The least and the greatest value that a changed cell may have.
        range: [f64; 2],
        /// A changed cell times this is whole, so 1 keeps whole numbers whole. Without it, a change has five digits.
        steps_per_unit: Option<f64>,
    },
    /// Replace one of these values by another of them.
    Category(Vec<f64>),
}

/// A model of rows: a fixed encoding, and a differentiable network behind it.
pub trait RowModel {
    /// `[rows, columns]` to the network's `[rows, inputs]`.
    fn encode(&self, rows: &[f64]) -> Tensor<2>;

    /// The input that a column of numbers moves most, and by how much for each of its own units.
    fn slope(&self, column: usize) -> (usize, f64);

    /// `[rows, inputs]` to `[rows, classes]`, or to `[rows, 1]` for two classes or a regression. A regression's
    /// answers should spread by about 1.
    fn forward(&self, inputs: Tensor<2>) -> Result<Tensor<2>>;
}

/// Where a regression's answer is pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// To larger values.
    Up,
    /// To smaller ones.
    Down,
}

/// What is to be raised for one row: one output less another, plus an offset. Above 0, the attack has succeeded.
/// A single output counts as the second of two, whose first is 0.
#[derive(Clone, Copy)]
struct Pull {
    raised: usize,
    lowered: usize,
    offset: f64,
}

impl Pull {
    fn of(self, outputs: &[f64]) -> f64 {
        outputs[self.raised] - outputs[self.lowered] + self.offset
    }
}

/// A row as an attack has left it.
#[derive(Clone)]
struct Found {
    row: Vec<f64>,
    gain: f64,
}

/// The allowed changes to a row. With ε = 0 there are none, not even to categories.
#[derive(Clone, Debug, PartialEq)]
pub struct TableThreat {
    columns: Vec<Column>,
    epsilon: f64,
    category_changes: usize,
}

impl TableThreat {
    /// Changes to all numbers within `epsilon`, and to at most `category_changes` categories.
    ///
    /// # Errors
    /// If there is no column, or `epsilon` or a column's numbers are negative, not finite or out of order.
    pub fn new(columns: Vec<Column>, epsilon: f64, category_changes: usize) -> Result<Self> {
        Threat::linf(epsilon)?;
        require(!columns.is_empty(), "the number of columns", 0, "at least 1")?;
        for column in &columns {
            if let Column::Number { spread, range: [low, high], steps_per_unit } = *column {
                let is_usable = spread.is_finite()
                    && spread >= 0.0
                    && low <= high
                    && steps_per_unit.is_none_or(|steps| steps > 0.0);
                require(
                    is_usable,
                    "a column",
                    format_args!("{column:?}"),
                    "one of a spread, a range and steps that are possible",
                )?;
            }
        }
        Ok(Self { columns, epsilon, category_changes: if epsilon > 0.0 { category_changes } else { 0 } })
    }

    /// The threat to make an [`Attack`] on the numbers with. It sees each as a share of its allowed change.
    pub fn of_numbers() -> Threat {
        let unbounded =
            Threat::linf(1.0).and_then(|threat| threat.with_bounds(f64::NEG_INFINITY, f64::INFINITY));
        unbounded.expect("the settings are in range")
    }

    /// For each of `rows`, an allowed one that `model` gets wrong, or else the one that came nearest to that. The
    /// `rivals` likeliest other classes are tried in turn.
    ///
    /// # Shapes
    /// `rows` and the output: `[rows, columns]`. `labels`: `[rows]`.
    ///
    /// # Errors
    /// As [`Attack::perturb`], and if `attack` was not made with [`of_numbers`](Self::of_numbers).
    pub fn misclassify(
        &self,
        model: &dyn RowModel,
        attack: &dyn Attack<2>,
        (rows, labels): (&[f64], &[u32]),
        rivals: usize,
    ) -> Result<Vec<f64>> {
        let rows = self.checked(rows, attack)?;
        let outputs = outputs_of(model, &rows)?;
        if labels.len() != rows.len() {
            return Err(Error::Count { samples: rows.len(), found: labels.len(), what: "labels" });
        }
        let classes = outputs[0].len();
        if let Some(sample) = labels.iter().position(|label| *label as usize >= classes) {
            return Err(Error::Label { sample, label: labels[sample].into(), classes });
        }
        let rankings = Vec::from_iter(outputs.iter().map(|outputs| ranking(outputs)));
        let mut best =
            Vec::from_iter(rows.iter().map(|row| Found { row: row.clone(), gain: f64::NEG_INFINITY }));
        for rank in 1..classes.min(rivals.saturating_add(1)) {
            let is_open = |row: &usize| rankings[*row][0] == labels[*row] as usize && best[*row].gain <= 0.0;
            let open = Vec::from_iter((0..rows.len()).filter(is_open));
            let pull =
                |row: &usize| Pull { raised: rankings[*row][rank], lowered: rankings[*row][0], offset: 0.0 };
            let clean = Vec::from_iter(open.iter().map(|row| rows[*row].clone()));
            let found = self.climb(model, attack, &clean, &Vec::from_iter(open.iter().map(pull)))?;
            for (row, found) in open.into_iter().zip(found) {
                best[row].keep_better(found);
            }
        }
        Ok(best.into_iter().flat_map(|found| found.row).collect())
    }

    /// For each of `rows`, the allowed one whose single output lies farthest in `direction`. The attacks that look
    /// for the smallest change find none.
    ///
    /// # Shapes
    /// `rows` and the output: `[rows, columns]`.
    ///
    /// # Errors
    /// As [`misclassify`](Self::misclassify).
    pub fn push(
        &self,
        model: &dyn RowModel,
        attack: &dyn Attack<2>,
        rows: &[f64],
        direction: Direction,
    ) -> Result<Vec<f64>> {
        let rows = self.checked(rows, attack)?;
        let raised = usize::from(direction == Direction::Up);
        let pull = |outputs: Vec<f64>| {
            let plain = Pull { raised, lowered: 1 - raised, offset: 0.0 };
            Pull { offset: -plain.of(&outputs) - OUT_OF_REACH, ..plain }
        };
        let pulls = Vec::from_iter(outputs_of(model, &rows)?.into_iter().map(pull));
        Ok(self.climb(model, attack, &rows, &pulls)?.into_iter().flat_map(|found| found.row).collect())
    }

    /// As [`check_gradients`], for a classifier's numbers.
    ///
    /// # Errors
    /// As [`misclassify`](Self::misclassify).
    pub fn check_gradients(
        &self,
        model: &dyn RowModel,
        rows: &[f64],
        labels: &[u32],
    ) -> Result<Vec<Masking>> {
        let rows = self.checked(rows, &crate::GradientAttack::fgsm(Self::of_numbers()))?;
        let Some(knobs) = Knobs::new(self, model, &rows) else { return Ok(Vec::new()) };
        let start = knobs.start();
        let labels = Tensor::from_data(
            &Vec::from_iter(labels.iter().map(|label| i64::from(*label)))[..],
            &start.device(),
        );
        check_gradients(
            &Classifier::from_fn(|turned| knobs.outputs(turned).map(|(outputs, _)| outputs)),
            Self::of_numbers(),
            start,
            labels,
        )
    }

    fn checked(&self, rows: &[f64], attack: &dyn Attack<2>) -> Result<Vec<Vec<f64>>> {
        require(
            *attack.threat() == Self::of_numbers(),
            "the attack's threat",
            "another",
            "`TableThreat::of_numbers`",
        )?;
        let width = self.columns.len();
        let are_rows =
            !rows.is_empty() && rows.len().is_multiple_of(width) && rows.len() / width <= numbers::MAX_ROWS;
        require(are_rows, "the number of cells", rows.len(), "that of 1 to 65,536 whole rows")?;
        Ok(rows.chunks(width).map(<[f64]>::to_vec).collect())
    }

    /// The best categories, the best numbers for those, and the best categories for these.
    fn climb(
        &self,
        model: &dyn RowModel,
        attack: &dyn Attack<2>,
        clean: &[Vec<f64>],
        pulls: &[Pull],
    ) -> Result<Vec<Found>> {
        if clean.is_empty() {
            return Ok(Vec::new());
        }
        let mut best = self.change_categories(model, clean.to_vec(), pulls)?;
        let rows = Vec::from_iter(best.iter().map(|found| found.row.clone()));
        let Some(knobs) = Knobs::new(self, model, &rows) else { return Ok(best) };
        let gain = |turned: Tensor<2>| {
            let (outputs, places) = knobs.outputs(turned)?;
            Result::Ok(pulled(outputs, places.into_iter().map(|place| pulls[place])))
        };
        let start = knobs.start();
        let goal = Goal::Untargeted(Tensor::zeros([rows.len()], &start.device()));
        let (moved, _) = knobs.rows(&attack.perturb(&Classifier::from_fn(gain), start, &goal)?);
        let mut restored = moved.clone();
        for (place, _) in
            self.columns.iter().enumerate().filter(|(_, column)| matches!(column, Column::Category(_)))
        {
            restored.iter_mut().zip(clean).for_each(|(row, clean)| row[place] = clean[place]);
        }
        for candidates in [scored(model, moved, pulls)?, self.change_categories(model, restored, pulls)?] {
            best.iter_mut().zip(candidates).for_each(|(best, found)| best.keep_better(found));
        }
        Ok(best)
    }
}

impl Found {
    /// A success is kept as it is, since it needed fewer changes.
    fn keep_better(&mut self, other: Self) {
        if self.gain <= 0.0 && other.gain > self.gain {
            *self = other;
        }
    }
}

/// Each row's outputs, of which there are at least two.
fn outputs_of(model: &dyn RowModel, rows: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
    let outputs = model.forward(model.encode(&rows.concat()))?;
    let [found, width] = outputs.dims();
    if found != rows.len() {
        return Err(Error::Count { samples: rows.len(), found, what: "rows of logits" });
    }
    Ok(read_logits(outputs)?.chunks(width.max(2)).map(<[f64]>::to_vec).collect())
}

fn scored(model: &dyn RowModel, rows: Vec<Vec<f64>>, pulls: &[Pull]) -> Result<Vec<Found>> {
    let gains = outputs_of(model, &rows)?.into_iter().zip(pulls).map(|(outputs, pull)| pull.of(&outputs));
    Ok(rows.into_iter().zip(gains).map(|(row, gain)| Found { row, gain }).collect())
}

/// [`Pull::of`] with gradients: `[rows, outputs]` to `[rows, 1]`.
fn pulled(outputs: Tensor<2>, pulls: impl Iterator<Item = Pull>) -> Tensor<2> {
    let outputs = temper_kernels::class_logits(outputs);
    let [rows, width] = outputs.dims();
    let mut weights = vec![0.0; rows * width];
    let mut offsets = Vec::new();
    for (weights, pull) in weights.chunks_mut(width).zip(pulls) {
        weights[pull.raised] = 1.0;
        weights[pull.lowered] = -1.0;
        offsets.push(pull.offset);
    }
    let device = outputs.device();
    let dtype = outputs.dtype();
    let constant = |values: Vec<f64>, width| {
        Tensor::<2>::from_data(TensorData::new(values, [rows, width]), (&device, dtype))
    };
    (outputs * constant(weights, width)).sum_dim(1) + constant(offsets, 1)
}
