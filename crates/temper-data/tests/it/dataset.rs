//! Targets, encoding and splits.

use proptest::prelude::*;
use temper_data::dataset::{Dataset, Outcome, Scaling, TargetColumn, Task};
use temper_data::split::{fold, hold_out};
use temper_data::table::Table;

const HOUSES: &str =
    "id,area,town,price,sold\n1,10,Ulm,1.5,yes\n2,30,Åre,2.5,no\n3,?,Ulm,5,no\n4,1000,Rom,9,NA\n";

fn table(text: &str) -> Table {
    Table::from_bytes(text.as_bytes(), "t").unwrap()
}

fn dataset(text: &str, target: &str, task: Option<Task>) -> temper_data::Result<Dataset> {
    Dataset::new(table(text), &TargetColumn::Name(target.into()), task)
}

#[test]
fn it_says_what_it_understood() {
    assert_eq!(
        Dataset::new(table(HOUSES), &TargetColumn::default(), None).unwrap().describe(),
        "3 rows, 3 features (1 categorical), target `sold`, classification into 2 classes; missing cells imputed: 1; \
         rows without a target left out: 1; left out: `id` (row numbers)"
    );
    for name in ["price", "PRICE", "4", "-2"] {
        assert!(dataset(HOUSES, name, None).unwrap().describe().contains("target `price`, regression"));
    }
}

#[test]
fn the_target_suggests_the_task() {
    let counting =
        |last: usize| String::from_iter((0..=2 * last).map(|row| format!("{row}.5,{}\n", row % last)));
    assert!(dataset(&counting(20), "2", None).unwrap().classes().is_some());
    assert!(dataset(&counting(21), "2", None).unwrap().classes().is_none());
    assert!(dataset(&counting(21), "2", Some(Task::Classification)).unwrap().classes().is_some());
    assert!(dataset(&counting(3), "2", Some(Task::Regression)).unwrap().classes().is_none());
    let twins = dataset("x,y\n1,é\n2,e\u{301}\n3,É\n", "y", None).unwrap().describe();
    assert!(twins.ends_with("into 2 classes; `É` and `é` count as different classes"), "{twins}");
    let labels = dataset("x,y\n1,10\n2,02\n3,+1\n4,10\n", "y", None).unwrap();
    assert_eq!(
        (labels.classes().unwrap(), labels.labels(&[0, 1, 2]).unwrap()),
        (&["+1", "02", "10"].map(String::from)[..], vec![2, 1, 0])
    );
}

#[test]
fn only_training_rows_teach_the_encoder() {
    let houses = dataset(HOUSES, "price", None).unwrap();
    let encoder = houses.encoder(&[0, 1, 2], Scaling::Standard);
    let Outcome::Amount { mean, deviation } = *encoder.outcome() else { panic!("a regression") };
    assert!(mean == 3.0 && (deviation - (6.5f64 / 3.0).sqrt()).abs() < 1e-12);
    // Area, the towns Ulm and Åre, then no and yes. The last row's town is unseen.
    let (encoded, [most, least]) =
        (encoder.encode(houses.table(), &[0, 2, 3]).unwrap(), [2.0 / 3.0, 1.0 / 3.0]);
    let expected = [[-1.0, 1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0, 0.0], [98.0, most, least, most, least]];
    assert_eq!((&encoded.values[..], encoded.imputed), (expected.as_flattened(), 3));
    let ranged = houses.encoder(&[0, 1, 3], Scaling::Range);
    assert_eq!(ranged.input_units()[0], ("area".into(), [505.0, 495.0]));
    assert_eq!(ranged.encode(houses.table(), &[3]).unwrap().values[..4], [1.0, 1.0, -1.0, -1.0]);
}

#[test]
fn columns_are_found_by_name_or_position() {
    let encoder = dataset(HOUSES, "price", None).unwrap().encoder(&[0, 1, 2], Scaling::Standard);
    let encode = |text: &str| {
        encoder.encode(&table(text), &[0]).map(|encoded| encoded.values).map_err(|error| error.to_string())
    };
    for text in [
        "Sold,note,TOWN,area\nno,x,åre,30",
        "area,price,town,sold\n30,,Åre,no",
        "7,30,Åre,no",
        "7,30,Åre,2.5,no",
    ] {
        assert_eq!(encode(text).unwrap(), [1.0, 0.0, 1.0, 1.0, 0.0], "{text}");
    }
    assert!(encode("area,price\n30,1").unwrap_err().ends_with("missing: `town`, `sold`"));
    assert!(encode("30,Åre").unwrap_err().contains("needs 4 in its training table's order, or 5"));
    assert!(
        encode("area,town,sold\n30,Ulm,no\n31,Ulm,no\nbig,Ulm,no\n32,Ulm,no")
            .unwrap_err()
            .contains("line 4, `area`: \"big\"")
    );

    let sparse = dataset("1 1:2 3:4\n0 2:1\n", "label", None).unwrap().encoder(&[0, 1], Scaling::Range);
    assert_eq!(sparse.encode(&table("1 1:2 2:1\n"), &[0]).unwrap().values, [1.0, 1.0, -1.0]);
}

#[test]
fn unusable_tables_are_named() {
    for (text, target, words) in [
        (HOUSES, "prize", "no column `prize` to take as the target; the nearest name is `price`"),
        (HOUSES, "0", "give a number from 1 to 5"),
        ("x,y\n1,2\n2,2\n3,\n", "y", "the target `y` is constant"),
        ("x,x,y\n1,2,3\n2,2,4\n", "y", "two columns are named `x`"),
        ("x,y\n1,1\n\n2,2\noops,1\n3,2\n", "y", "line 5, `x`: \"oops\" is not a finite number"),
        ("x,y\n1,1.5\n2,inf\n3,2\n4,2\n", "y", "line 3, `y`: \"inf\""),
        ("y\n1\n2\n", "y", "no column to learn `y` from"),
    ] {
        let error = dataset(text, target, None).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let doors = dataset("doors,y\n2,1\n3,2\nmore,1\n4,2\nmore,2\n2,1\n", "y", None).unwrap();
    assert!(doors.describe().contains("(1 categorical)"));
}

#[test]
fn noise_hits_its_share_with_its_deviation() {
    let mut encoded = temper_data::dataset::Encoded {
        values: vec![0.0; 20_000],
        shape: [2000, 10],
        imputed: 0,
        unusual: Vec::new(),
    };
    encoded.add_noise(0.3, 0.8, 1);
    let hit = |values: &[f32]| values.iter().filter(|value| **value != 0.0).count();
    assert!(hit(&encoded.values) == 6000 && hit(&encoded.values[..10_000]).abs_diff(3000) < 120);
    assert!((encoded.values.iter().map(|value| value * value).sum::<f32>() / 6000.0 - 0.64).abs() < 0.04);
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn splits_cover_the_rows_and_spread_the_classes(labels in prop::collection::vec(0..4u32, 1..80), folds in 2..6usize, seed: u64) {
        let rows = Vec::from_iter(0..labels.len());
        let count = |rows: &[usize], class| rows.iter().filter(|row| labels[**row] == class).count();
        let sorted = |mut rows: Vec<usize>| { rows.sort_unstable(); rows };
        let parts = Vec::from_iter((0..folds).map(|index| fold(&rows, Some(&labels), [index, folds], seed)));
        prop_assert_eq!(&sorted(parts.iter().flat_map(|(_, test)| test.clone()).collect()), &rows);
        for (train, test) in parts {
            prop_assert!((0..4).all(|class| count(&test, class).abs_diff(count(&rows, class) / folds) <= 1));
            prop_assert_eq!(&sorted([train, test].concat()), &rows);
        }
        let (kept, held) = hold_out(&rows, Some(&labels), 0.25, seed);
        prop_assert!(held.len().abs_diff(rows.len() / 4) <= 1 && (0..4).all(|class| count(&kept, class) >= count(&rows, class).min(1)));
        prop_assert_eq!(sorted([kept, held].concat()), rows);
    }
}
