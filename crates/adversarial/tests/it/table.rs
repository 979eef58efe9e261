//! Attacks on rows, against every allowed row of a linear model.

use adversarial::table::{Column, Direction, RowModel, TableThreat};
use burn::tensor::TensorData;
use proptest::prelude::*;
use temper_testing::{numbers, seeded, values};

use crate::*;

const WIDTH: usize = 5;

/// A real number, a whole one, a fixed one, and two categories of three values, which have an input each.
struct Linear(Tensor<2>);

impl RowModel for Linear {
    fn encode(&self, rows: &[f64]) -> Tensor<2> {
        let inputs = |row: &[f64]| {
            let amounts = row[..3].iter().map(|cell| if cell.is_nan() { 0.0 } else { *cell });
            Vec::from_iter(amounts.chain(
                row[3..].iter().flat_map(|cell| [0.0, 1.0, 2.0].map(|value| f64::from(*cell == value))),
            ))
        };
        let inputs = rows.chunks(WIDTH).flat_map(inputs).collect();
        Tensor::from_data(TensorData::new(inputs, [rows.len() / WIDTH, 9]), &cpu())
    }

    fn slope(&self, column: usize) -> (usize, f64) {
        (column, 1.0)
    }

    fn forward(&self, inputs: Tensor<2>) -> Result<Tensor<2>> {
        Ok(inputs.matmul(self.0.clone()))
    }
}

fn columns() -> Vec<Column> {
    let category = Column::Category(vec![0.0, 1.0, 2.0]);
    let real = Column::Number { spread: 0.5, range: [-1.0, 0.8], steps_per_unit: None };
    let whole = Column::Number { spread: 2.0, range: [-2.0, 3.0], steps_per_unit: Some(1.0) };
    vec![real, whole, Column::Fixed, category.clone(), category]
}

/// Some lie outside the ranges, and some have a gap.
fn rows(seed: u64) -> Vec<f64> {
    let row = |draws: &[f32]| {
        let [real, whole, fixed, first, second] = std::array::from_fn(|place| f64::from(draws[place]));
        let second = if second > 0.8 { f64::NAN } else { (second + 1.0).round() };
        [
            if fixed > 0.8 { f64::NAN } else { real },
            (4.0 * whole).round(),
            fixed,
            (first + 1.0).round(),
            second,
        ]
    };
    values(12 * WIDTH, seed).chunks(WIDTH).flat_map(row).collect()
}

fn is_allowed(row: &[f64], clean: &[f64], epsilon: f64, changes: usize) -> bool {
    let stays = |place: usize| row[place].to_bits() == clean[place].to_bits() || row[place] == clean[place];
    let moves = |place: usize, spread: f64, range: std::ops::RangeInclusive<f64>| {
        stays(place)
            || (row[place] - clean[place]).abs() <= epsilon * spread + 1e-12 && range.contains(&row[place])
    };
    let is_real =
        |place: usize| stays(place) || !clean[place].is_nan() && [0.0, 1.0, 2.0].contains(&row[place]);
    let changed = [3, 4].into_iter().filter(|place| !stays(*place)).count();
    moves(0, 0.5, -1.0..=0.8)
        && moves(1, 2.0, -2.0..=3.0)
        && row[1].fract() == 0.0
        && stays(2)
        && is_real(3)
        && is_real(4)
        && changed <= changes
}

/// The allowed rows with the real number at either end of its changes, among which a linear model has its extremes.
fn corners(clean: &[f64], epsilon: f64, changes: usize) -> Vec<f64> {
    let mut rows = Vec::new();
    let ends = [clean[0] - 0.5 * epsilon, clean[0] + 0.5 * epsilon].map(|end| end.clamp(-1.0, 0.8));
    for real in ends.into_iter().chain([clean[0]]) {
        for whole in (-4..=4).map(f64::from) {
            for first in [0.0, 1.0, 2.0] {
                rows.extend([0.0, 1.0, 2.0, clean[4]].map(|second| [real, whole, clean[2], first, second]));
            }
        }
    }
    rows.into_iter().filter(|row| is_allowed(row, clean, epsilon, changes)).flatten().collect()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn rows_keep_their_constraints_and_a_linear_classifier_is_broken_just_where_it_can_be(
        kind in 0..KINDS, classes in 1..5_usize, epsilon in 0.01..1.2, changes in 0..3_usize, seed in 0..1000_u64,
    ) {
        let model = Linear(random([9, classes], seed, &cpu()));
        let answers = |rows: &[f64]| Vec::from_iter(predicted(model.forward(model.encode(rows)).unwrap()).into_data().iter::<u32>());
        let clean = rows(!seed);
        let labels = answers(&clean);
        let threat = TableThreat::new(columns(), epsilon, changes).unwrap();
        for (kind, is_exact) in [(kind, false), (5, true)] {
            let attack = attack(kind, TableThreat::of_numbers(), 4).unwrap();
            let found = threat.misclassify(&model, &attack, (&clean, &labels), 9).unwrap();
            for ((row, clean), label) in found.chunks(WIDTH).zip(clean.chunks(WIDTH)).zip(&labels) {
                prop_assert!(is_allowed(row, clean, epsilon, changes), "{row:?} from {clean:?}");
                let can_break = answers(&corners(clean, epsilon, changes)).iter().any(|answer| answer != label);
                prop_assert!(!is_exact || can_break == (answers(row)[0] != *label), "{row:?} from {clean:?}");
            }
        }
    }

    #[test]
    fn a_linear_regression_is_pushed_to_its_optimum(kind in 0..6_usize, epsilon in 0.01..1.2, changes in 0..3_usize, seed in 0..1000_u64) {
        let model = Linear(random([9, 1], seed, &cpu()));
        let answers = |rows: &[f64]| numbers(&model.forward(model.encode(rows)).unwrap());
        let clean = rows(!seed);
        let threat = TableThreat::new(columns(), epsilon, changes).unwrap();
        let attack = attack(kind, TableThreat::of_numbers(), 4).unwrap();
        for (direction, farther) in [(Direction::Up, f64::max as fn(f64, f64) -> f64), (Direction::Down, f64::min)] {
            let found = threat.push(&model, &attack, &clean, direction).unwrap();
            for (row, clean) in found.chunks(WIDTH).zip(clean.chunks(WIDTH)) {
                let optimum = answers(&corners(clean, epsilon, changes)).into_iter().reduce(farther).unwrap();
                prop_assert!(is_allowed(row, clean, epsilon, changes) && (answers(row)[0] - optimum).abs() < 1e-4, "{row:?} from {clean:?}");
            }
        }
    }
}
