//! Models of tables that are made in memory.

use temper::evaluation::Scores;
use temper::*;

use crate::cpu;

/// `kind` follows from `size` alone, and a third of the rows is `large`.
fn shapes(kinds: [&str; 2]) -> Table {
    let size = Values::from_iter((0..60).map(|row| f64::from(row % 3 / 2) * 5.0 + f64::from(row) / 50.0));
    let colour = Values::from_iter((0..60).map(|row| ["red", "blue"][row % 2]));
    let kind = Values::from_iter((0..60).map(|row| kinds[row % 3 / 2]));
    Table::from_columns([("colour", colour), ("size", size), ("kind", kind)]).unwrap()
}

fn dataset(target: &str) -> Dataset {
    Dataset::new(shapes(["small", "large"]), &TargetColumn::Name(target.into()), None).unwrap()
}

fn star() -> StarParams {
    StarParams {
        d: 1,
        hidden: Some(vec![8]),
        dropout: 0.0,
        epochs: 60.into(),
        learning_rate: Some(0.03),
        device: Some(cpu()),
        ..StarParams::default()
    }
}

fn fuzzy() -> FuzzyParams {
    FuzzyParams { rules: vec![2], epochs: 60.into(), device: Some(cpu()), ..FuzzyParams::default() }
}

#[test]
fn each_estimator_fits_predicts_evaluates_and_comes_back_from_its_file() -> Result<()> {
    let data = dataset("kind");
    let folder = tempfile::tempdir().unwrap();
    let paper = StarParams { method: Some(Method::SnapStarShot), epochs: 20.into(), ..star() };
    for model in [star().fit(&data, |_| ())?, paper.fit(&data, |_| ())?, fuzzy().fit(&data, |_| ())?] {
        let new = Table::from_columns([("Size", vec![5.5, 0.5].into()), ("colour", vec!["Red", ""].into())])?;
        let predictions = model.predict(&new)?;
        let labels = predictions
            .iter()
            .map(|answer| if let Prediction::Class { label, .. } = answer { label } else { "" });
        assert!(labels.eq(["large", "small"]) && predictions.imputed() == 1, "{predictions:?}");
        assert!(model.evaluate(&new).unwrap_err().to_string().contains("the target `kind` is missing"));

        let evaluation = model.evaluate(data.table())?;
        let Scores::Classes(scores) = &evaluation.scores else { panic!("a classifier") };
        assert_eq!([scores.model.accuracy.value, scores.baseline.accuracy.value], [1.0, 2.0 / 3.0]);
        assert_eq!(scores.confusion, [[20, 0], [0, 40]]);
        let importance = model.importance(data.table(), |_| ())?;
        assert!(
            importance[0].column == "size" && importance[0].rise > 10.0 * importance[1].rise.abs(),
            "{importance:?}"
        );

        // The baseline keeps the training rows' shares, whatever the scored rows' are.
        let evaluation = model.evaluate(&shapes(["huge", "LARGE"]))?;
        assert_eq!([evaluation.samples, evaluation.of_unknown_classes], [20, 40]);
        assert!((evaluation.metrics()[2].baseline.value - 3f64.ln()).abs() < 1e-12);

        model.save(folder.path().join("model"))?;
        assert_eq!(TableModel::load(folder.path().join("model"), &cpu())?.predict(&new)?, predictions);
        std::fs::write(folder.path().join("notes"), "mine").unwrap();
        assert!(matches!(model.save(folder.path().join("notes")), Err(Error::File { .. })));
    }
    Ok(())
}

#[test]
fn a_regression_and_its_explanation_are_in_the_targets_units() -> Result<()> {
    let data = dataset("size");
    let model = fuzzy().fit(&data, |_| ())?;
    let Some(Prediction::Amount { value, .. }) = model.predict(data.table())?.get(2) else {
        panic!("a regression")
    };
    let explanation = model.explain(data.table(), 2)?;
    assert!(
        (value - 5.6).abs() < 0.6 && (explanation.rules[0].answer[0] - value).abs() < 0.2,
        "{explanation:?}"
    );
    assert!(model.explain(data.table(), 60).is_err());

    // Every row meets one rule, so the rules' means weigh up to the column's: 5 in a third of the rows, and 0.59.
    let rules = model.rules()?.rules;
    let shares: f64 = rules.iter().map(|rule| rule.share).sum();
    let mean: f64 = rules.iter().map(|rule| rule.share * rule.observed[0]).sum();
    assert!((shares - 1.0).abs() < 1e-6 && (mean - (5.0 / 3.0 + 0.59)).abs() < 1e-4, "{rules:?}");

    let r2 = model.evaluate(data.table())?.metrics()[2];
    assert!(r2.model.value > 0.9 && r2.baseline.value.abs() < 1e-12, "{r2:?}");
    Ok(())
}

#[test]
fn an_observer_cancels_at_once_and_bad_input_is_a_typed_error() {
    fn events_until_cancelled(params: &impl Fit<Data = Dataset>) -> Option<usize> {
        let mut events = 0;
        let outcome = params.fit(&dataset("kind"), |_| {
            events += 1;
            if events < 3 { Flow::Continue } else { Flow::Stop }
        });
        matches!(outcome, Err(Error::Cancelled)).then_some(events)
    }
    assert_eq!([events_until_cancelled(&star()), events_until_cancelled(&fuzzy())], [Some(3); 2]);
    let outcome = StarParams { dropout: 1.0, ..star() }.fit(&dataset("kind"), |_| ());
    assert!(matches!(outcome, Err(Error::Setting(invalid)) if invalid.key == "dropout"));
    let ragged = Table::from_columns([("a", vec![1.0].into()), ("b", vec![1.0, 2.0].into())]);
    assert!(ragged.unwrap_err().to_string().contains("`a` has 1 values, but `b` has 2"));
}
