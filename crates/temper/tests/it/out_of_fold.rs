//! What the defaults promise of a table whose truth is known.

use temper::table::{Condition, Validation};
use temper::*;
use temper_testing::values;

use crate::cpu;

/// `rows` numbers, uniform in ±1.
fn uniform(rows: usize, seed: u64) -> Vec<f64> {
    values(rows, seed).into_iter().map(f64::from).collect()
}

fn table<const N: usize>(columns: [(&str, Values); N]) -> Table {
    Table::from_columns(columns).unwrap()
}

fn star() -> StarParams {
    StarParams {
        d: 3,
        hidden: Some(vec![16]),
        learning_rate: Some(0.02),
        epochs: 15.into(),
        device: Some(cpu()),
        ..StarParams::default()
    }
}

fn fit(params: &impl Fit<Data = Dataset, Model = TableModel>, table: Table) -> (TableModel, Validation) {
    let mut found = None;
    let model = params.fit(&Dataset::new(table, &TargetColumn::default(), None).unwrap(), |event| {
        if let Event::Validated(validation) = event {
            found = Some(validation.clone());
        }
    });
    (model.unwrap(), found.unwrap())
}

/// Each row's value, spread and interval.
fn amounts(model: &TableModel, table: &Table) -> Vec<(f64, f64, [f64; 2])> {
    let predictions = model.predict(table).unwrap();
    Vec::from_iter(predictions.iter().map(|prediction| match prediction {
        Prediction::Amount { value, spread: Some(spread), interval: Some(interval) } => {
            (value, spread, interval)
        }
        other => panic!("{other:?}"),
    }))
}

/// `y = 5 x`, with uniform noise that is five times as wide where `x` is positive.
fn uneven(rows: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let x = uniform(rows, seed);
    let y = x
        .iter()
        .zip(uniform(rows, seed + 1))
        .map(|(x, noise)| 5.0 * x + noise * if *x > 0.0 { 1.0 } else { 0.2 });
    let y = y.collect();
    (x, y)
}

#[test]
fn intervals_cover_as_asked_and_follow_the_noise_though_training_has_wild_values() {
    let (mut x, mut y) = uneven(900, 0);
    x[3] = 1e7;
    y[5] = -1e9;
    let (model, validation) =
        fit(&StarParams { coverage: 0.8, ..star() }, table([("x", x.into()), ("y", y.into())]));
    assert!(validation.beats_baseline && validation.folds == Some(3), "{validation}");

    let (x, y) = uneven(2000, 2);
    let answers = amounts(&model, &table([("x", x.clone().into())]));
    let covered =
        answers.iter().zip(&y).filter(|((.., [lower, upper]), y)| (lower..=upper).contains(y)).count();
    assert!((1520..1700).contains(&covered), "{covered} of 2000");
    let errors = answers.iter().zip(&x).map(|((value, ..), x)| (value - 5.0 * x).abs());
    assert!(errors.sum::<f64>() / 2000.0 < 0.15 && answers.iter().all(|(_, spread, _)| *spread < 0.5));

    let probes = table([("x", vec![-0.6, 0.6, 600.0].into())]);
    let answers = amounts(&model, &probes);
    let widths = Vec::from_iter(answers.iter().map(|(.., [lower, upper])| upper - lower));
    assert!(widths[1] > 2.0 * widths[0] && answers[2].0.abs() < 1.0, "{answers:?}");
    let predictions = TableModel::from_bytes(&model.to_bytes(), &cpu()).unwrap().predict(&probes).unwrap();
    assert_eq!(predictions, model.predict(&probes).unwrap());
    assert!(predictions.unusual(2).eq(["x"]) && predictions.unusual(1).next().is_none());
}

#[test]
fn probabilities_are_the_true_ones_where_only_a_gap_tells() {
    let x = uniform(900, 0).into_iter().enumerate().map(|(row, x)| if row % 3 == 0 { f64::NAN } else { x });
    let chances = uniform(900, 1).into_iter().enumerate();
    let labels = chances
        .map(|(row, chance)| if chance < if row % 3 == 0 { 0.6 } else { -0.6 } { "yes" } else { "no" });
    let (model, _) = fit(&star(), table([("x", Values::from_iter(x)), ("left", Values::from_iter(labels))]));
    let predictions = model.predict(&table([("x", vec![f64::NAN, 0.0].into())])).unwrap();
    for (prediction, truth) in predictions.iter().zip([0.8, 0.2]) {
        assert!(
            matches!(prediction, Prediction::Class { probabilities: [_, yes], .. } if (yes - truth).abs() < 0.07),
            "{prediction:?}"
        );
    }
}

#[test]
fn noise_is_said_to_be_no_better_than_guessing() {
    let labels =
        Values::from_iter(uniform(200, 2).into_iter().map(|chance| if chance < 0.0 { "a" } else { "b" }));
    let (model, validation) =
        fit(&star(), table([("x", uniform(200, 0).into()), ("z", uniform(200, 1).into()), ("y", labels)]));
    assert!(validation.to_string().contains("no better than guessing"), "{validation}");
    let predictions =
        model.predict(&table([("x", uniform(50, 3).into()), ("z", uniform(50, 4).into())])).unwrap();
    assert!(
        predictions.iter().all(
            |it| matches!(it, Prediction::Class { probabilities: [a, _], .. } if (a - 0.5).abs() < 0.25)
        )
    );
}

/// Whether a row with this `age` and `sex` meets `condition`, by what is printed.
fn meets(condition: &Condition, age: f64, sex: &str) -> bool {
    match condition {
        Condition::Within { or_missing, .. } if age.is_nan() => *or_missing,
        Condition::Within { above, at_most, .. } => {
            above.is_none_or(|low| age > low) && at_most.is_none_or(|high| age <= high)
        }
        Condition::Is { category: Some(category), .. } => sex == category,
        Condition::Is { category: None, .. } => age.is_nan(),
        Condition::IsNot { .. } => !age.is_nan(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn following_the_printed_rules_gives_the_networks_answers() {
    let ages =
        Vec::from_iter((0..300).map(|row| if row % 11 == 0 { f64::NAN } else { f64::from(row * 7 % 61) }));
    let sexes = Vec::from_iter((0..300).map(|row| ["female", "male"][row % 2]));
    let saved =
        ages.iter().zip(&sexes).map(|(age, sex)| if *sex == "female" || *age <= 12.0 { "yes" } else { "no" });
    let passengers = table([
        ("age", ages.clone().into()),
        ("sex", sexes.clone().into()),
        ("saved", Values::from_iter(saved)),
    ]);
    let params = FuzzyParams {
        epochs: 15.into(),
        validation_share: 0.34,
        device: Some(cpu()),
        ..FuzzyParams::default()
    };
    let (model, _) = fit(&params, passengers.clone());

    let book = model.rules().unwrap();
    let printed = Vec::from_iter(
        book.rules.iter().map(|rule| Vec::from_iter(rule.conditions.iter().map(Condition::to_string))),
    );
    assert_eq!(
        printed,
        [&["sex is female"][..], &["sex is male", "age > 12.5 (or missing)"], &["sex is male", "age ≤ 12.5"]]
    );
    assert!(
        book.agreement > Some(0.98) && book.rules[0].share == 0.5 && book.rules[0].observed == [0.0, 1.0],
        "{book:?}"
    );
    for row in 0..40 {
        let is_met =
            |rule: &usize| book.rules[*rule].conditions.iter().all(|it| meets(it, ages[row], sexes[row]));
        let explained = model.explain(&passengers, row).unwrap().rules.into_iter().map(|fired| fired.rule);
        assert!(explained.eq((0..book.rules.len()).filter(is_met)), "row {row}");
    }
}
