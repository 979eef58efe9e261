//! `attack` on models of tables.

use std::fs;

use temper::{Dataset, Fit, FuzzyParams, Options, StarParams, TargetColumn};
use temper_graph::{Element, OnnxWriter};
use temper_testing::{Sandbox, number, values};

const QUICK: &str = "--set attacks=apgd-ce --set steps=5 --set epsilons=0.5 --set samples=40";

/// With `data.csv`, as a German spreadsheet saves it. Its `price` and its `kind` follow from the other columns.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-robust"), "");
    let mut text = "id;size;rooms;floor;sold;+town;price;kind\n".to_owned();
    for (row, draws) in values(4 * 80, 0).chunks(4).enumerate() {
        let size = 60.0 + 30.0 * draws[0];
        let rooms = (4.0 + 3.0 * draws[1]).round();
        let town = ["=Ulm", "Jena", "Kiel"][row % 3];
        let price = size + 8.0 * rooms + 10.0 * (row % 3) as f32 + 3.0 * draws[2];
        let size = if row % 9 == 4 { String::new() } else { format!("{size:.2}").replace('.', ",") };
        let kind = if price > 100.0 { "dear" } else { "cheap" };
        text +=
            &format!("h{row};{size};{rooms};{};{}.03.2024;{town};{price:.0};{kind}\n", row % 5, 1 + row % 28);
    }
    fs::write(sandbox.path("data.csv"), text).unwrap();
    sandbox
}

#[test]
fn attacked_rows_keep_their_constraints_and_give_the_reported_answers() -> temper::Result<()> {
    let sandbox = sandbox();
    let star = StarParams {
        d: 1,
        hidden: Some(vec![8]),
        epochs: 30.into(),
        learning_rate: Some(0.03),
        ..StarParams::default()
    };
    let fuzzy = FuzzyParams { rules: vec![2], epochs: 30.into(), ..FuzzyParams::default() };
    for (target, other) in [("kind", "price"), ("price", "kind")] {
        let options = Options { ignore: vec![TargetColumn::Name(other.into())], ..Options::default() };
        let data =
            Dataset::read(&sandbox.path("data.csv"), &options, &TargetColumn::Name(target.into()), None)?;
        let model = if target == "kind" { fuzzy.fit(&data, |_| ()) } else { star.fit(&data, |_| ()) }?;
        model.save(sandbox.path("model"))?;
        let (stdout, _) = sandbox.run(&format!("attack --model model --data data.csv {QUICK} --set fixed=Floor --set corruptions=all --out {target}"));
        let result = &sandbox.rows(&format!("{target}/results.csv"))[0];
        assert!(
            if target == "kind" {
                number(result, "robust_correct") < number(result, "clean_correct") - 5.0
            } else {
                number(result, "mean_shift") > 10.0
            },
            "{stdout}"
        );
        assert_eq!(sandbox.rows(&format!("{target}/corruptions.csv")).len(), 10);

        let attacked =
            model.read(sandbox.path(&format!("{target}/examples/apgd-ce_0.5.csv")), &Options::default())?;
        let reported = sandbox.rows(&format!("{target}/examples/answers/apgd-ce_0.5.csv"));
        assert_eq!(reported.len(), 40);
        for (prediction, reported) in model.predict(&attacked)?.iter().zip(&reported) {
            match prediction {
                temper::Prediction::Class { label, .. } => assert_eq!(label, reported["prediction"]),
                temper::Prediction::Amount { value, .. } => {
                    assert!((value - number(reported, "prediction")).abs() < 1e-3)
                }
            }
        }
        for (clean, column) in data.table().columns().iter().zip(attacked.columns()).take(5).skip(1) {
            let extent = temper_data::dataset::Extent::of(clean.numbers().iter().copied()).unwrap();
            let reach = if clean.name() == "floor" { 0.0 } else { 0.5 * extent.deviation };
            for (clean, cell) in clean.numbers().iter().zip(column.numbers()) {
                let is_allowed =
                    (cell - clean).abs() <= reach && (extent.range[0]..=extent.range[1]).contains(cell);
                assert!(
                    is_allowed && (!extent.is_whole || cell.fract() == 0.0)
                        || cell.is_nan() && clean.is_nan(),
                    "{clean} became {cell}"
                );
            }
        }
    }
    sandbox.assert_refused("attack --model model", "give them with --data");
    for (setting, words) in [
        ("fixed=flor", "the nearest name is `floor`"),
        ("norm=l2", "must be linf"),
        ("fail_below=0.5", "a regression"),
        ("corruptions=jpeg", "not for a table"),
    ] {
        sandbox.assert_refused(&format!("attack --model model --data data.csv --set {setting}"), words);
    }
    Ok(())
}

#[test]
fn a_linear_onnx_file_is_pushed_by_its_weights_times_the_spreads() {
    let sandbox = sandbox();
    let writer = OnnxWriter::default();
    let row = writer.input("row", Element::Float, &[2]);
    writer.output(
        "y",
        writer.op("MatMul", &[row, writer.floats(&[2, 1], [3.0, -2.0])]),
        Element::Float,
        &[1],
    );
    fs::write(sandbox.path("model.onnx"), writer.finish(&[]).unwrap()).unwrap();
    // Each column's standard deviation is √(1/6), and every row can move at least one way without leaving the range.
    let rows = [[0.0, 1.0], [0.5, 0.5], [1.0, 0.0]].repeat(4).into_iter();
    let lines = rows
        .enumerate()
        .map(|(place, [a, b])| format!("{a},{b},{}\n", 3.0 * a - 2.0 * b + place as f64 / 100.0));
    fs::write(sandbox.path("rows.csv"), format!("a,b,y\n{}", String::from_iter(lines))).unwrap();
    sandbox.run("attack --model model.onnx --data rows.csv --set epsilons=0.3 --set steps=30 --out run");
    for row in sandbox.rows("run/results.csv") {
        assert!((number(&row, "mean_shift") - 0.3 * 5.0 / 6f64.sqrt()).abs() < 1e-4, "{row:?}");
    }
    sandbox
        .assert_refused("attack --model model.onnx --data rows.csv --set target=a", "no better than a guess");
    sandbox.assert_refused("attack --model model.onnx --data data.csv", "The table has 80 rows, 6 features");
}
