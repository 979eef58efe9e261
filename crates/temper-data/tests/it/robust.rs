//! Robust inputs: wild and unusual cells, gaps, the cycles of dates, and folds.

use proptest::prelude::*;
use temper_data::dataset::{
    Dataset, Encoded, Encoder, Meaning, Outcome, Scaling, TargetColumn, Task, UnusualCell,
};
use temper_data::table::Table;

fn dataset(header: &str, rows: impl IntoIterator<Item = String>) -> Dataset {
    let text = Vec::from_iter([header.to_owned()].into_iter().chain(rows)).join("\n");
    let table = Table::from_bytes(text.as_bytes(), "t").unwrap();
    Dataset::new(table, &TargetColumn::default(), Some(Task::Regression)).unwrap()
}

fn encoder(dataset: &Dataset) -> Encoder {
    dataset.encoder(dataset.rows(), Scaling::Robust)
}

fn encode(encoder: &Encoder, text: &str) -> Encoded {
    let table = Table::from_bytes(text.as_bytes(), "new").unwrap();
    encoder.encode(&table, &Vec::from_iter(0..table.rows())).unwrap()
}

/// Every number from 0.5 to 100.5 once, out of order.
fn scattered(row: usize) -> f64 {
    (row * 37 % 101) as f64 + 0.5
}

#[test]
fn an_unusual_number_is_held_at_the_edge_and_a_wild_one_is_the_median() {
    let encoder = encoder(&dataset("x,y", (0..101).map(|row| format!("{},{row}", scattered(row)))));
    let encoded = encode(&encoder, "x\n75.5\n140.5\n300.5\n-90.5\n5000.5\n");
    assert_eq!(encoded.values, [0.5, 1.8, 2.0, -2.0, 0.0]);
    assert_eq!(encoded.unusual, [2, 3, 4].map(|row| UnusualCell { row, feature: 0 }));
}

#[test]
fn a_column_that_says_the_same_stands_in_unless_it_is_unusual_too() {
    let rows = (0..101).map(|row| format!("{},{},{row}", scattered(row), -3.0 * scattered(row)));
    let encoder = encoder(&dataset("x,mirror,y", rows));
    let encoded = encode(&encoder, "x,mirror\n7550,-226.5\n200.5,-601.5\n");
    assert!((encoded.values[0] - 0.5).abs() < 1e-6, "{encoded:?}");
    assert_eq!(encoded.values[1..], [-0.5, 2.0, -2.0]);
}

#[test]
fn a_wild_training_value_moves_no_scale_but_a_long_tail_and_a_rare_flag_stay() {
    let row = |row: usize| {
        let (x, y) = if row == 101 { (1e9, -1e12) } else { (scattered(row), scattered(row)) };
        format!("{x},{},{},{y}", 1.5f64.powi(row as i32 % 51), u8::from(row == 7))
    };
    let dataset = dataset("x,tail,flag,y", (0..102).map(row));
    assert_eq!(dataset.wild_counts(), [("x", 1), ("y", 1)]);
    assert_eq!(dataset.tame_amounts(&Vec::from_iter(0..102))[101], 0.5);
    let encoder = encoder(&dataset);
    assert_eq!(encoder.input_units()[0], ("x".into(), [50.5, 50.0]));
    assert!(matches!(encoder.outcome(), Outcome::Amount { mean, .. } if (mean - 50.0).abs() < 0.1));
    assert_eq!(
        encoder.encode(dataset.table(), &[7, 101]).unwrap().unusual,
        [UnusualCell { row: 1, feature: 0 }]
    );
}

#[test]
fn a_gap_has_an_input_of_its_own_and_an_unseen_category_is_unusual() {
    let rows = ["1.5,a,1", "2.5,a,2", "3.5,a,3", "2.5,b,3", ",,4"].map(String::from);
    let encoded = encode(&encoder(&dataset("x,kind,y", rows)), "x,kind\n?,b\n2.5,\n2.5,c\n");
    let expected = [[0.0, 1.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 0.75, 0.25, 0.0]];
    assert_eq!(encoded.values, expected.concat());
    assert_eq!((encoded.imputed, encoded.unusual), (3, vec![UnusualCell { row: 2, feature: 1 }]));
}

#[test]
fn a_date_gives_the_cycles_that_training_went_round_even_far_in_the_future() {
    let categories_of = |months: usize| {
        let days = (0..months * 28).map(|day| format!("2023-{:02}-{:02},{day}", 1 + day / 28, 1 + day % 28));
        let encoder = encoder(&dataset("sold,y", days));
        let encoded = encode(&encoder, "sold\n2040-02-29\n");
        assert!(encoded.unusual.len() == 1 && (1.5..2.5).contains(&encoded.values[0]), "{encoded:?}");
        let met = encoder.meanings().into_iter().zip(encoded.values).filter_map(|pair| match pair {
            (Meaning::Category { subject, category, .. }, 1.0) => Some(format!("{subject}: {}", category?)),
            _ => None,
        });
        Vec::from_iter(met)
    };
    assert_eq!(categories_of(12), ["weekday of sold: Wednesday", "month of sold: February"]);
    assert_eq!(categories_of(3), ["weekday of sold: Wednesday"]);
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn folds_are_even_and_keep_copies_together(different in 3..40usize, count in 2..8usize, seed: u64) {
        let rows = (0..2 * different).map(|row| format!("{0}.5,{0}.25,{row}", row % different));
        let folds = dataset("a,b,y", rows).folds(count, seed);
        prop_assert_eq!(&folds[..different], &folds[different..]);
        let sizes = (0..count.min(different)).map(|fold| folds.iter().filter(|own| **own == fold).count() / 2);
        prop_assert!(sizes.into_iter().all(|size| size > 0 && size.abs_diff(different / count) <= 1));
    }
}
