//! The scores against scikit-learn's and SciPy's, from `scripts/make_table_fixtures.py`.

use std::collections::HashMap;

use proptest::prelude::*;
use temper::evaluation::{AmountEvaluation, AmountScores, ClassEvaluation, ClassScores, Residual};
use temper_testing::{assert_near, seeded};

fn fixture() -> HashMap<String, Vec<f64>> {
    serde_json::from_str(include_str!("../fixtures/evaluation.json")).unwrap()
}

#[track_caller]
fn assert_each_near(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .for_each(|(found, expected)| assert_near(&[*found], &[*expected], 1e-9, "a score"));
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|class| class.to_string()).collect()
}

#[test]
fn a_classifiers_scores_and_its_baselines_are_scikit_learns() {
    let fixture = fixture();
    let labels = Vec::from_iter(fixture["labels"].iter().map(|label| *label as u32));
    let found = ClassEvaluation::new(&names(4), &fixture["probabilities"], &labels, Some(&fixture["shares"]))
        .unwrap();
    let values = |scores: ClassScores| {
        [scores.accuracy, scores.balanced_accuracy, scores.log_loss, scores.calibration_error]
            .map(|score| score.value)
    };
    assert_each_near(&values(found.model), &fixture["class_scores"]);
    assert_each_near(&values(found.baseline), &fixture["class_baseline"]);
    assert_each_near(&[found.model.accuracy.low, found.model.accuracy.high], &fixture["accuracy_interval"]);
    assert!(
        found
            .confusion
            .concat()
            .into_iter()
            .map(|count| count as f64)
            .eq(fixture["confusion"].iter().copied())
    );
    let gaps = found.reliability.iter().map(|bin| bin.samples as f64 * (bin.confidence - bin.accuracy).abs());
    assert_each_near(&[gaps.sum::<f64>() / 120.0], &fixture["class_scores"][3..]);
}

#[test]
fn a_regressions_scores_and_its_baselines_are_scikit_learns() {
    let fixture = fixture();
    let rows = fixture["predicted"]
        .iter()
        .zip(&fixture["truth"])
        .map(|(&predicted, &truth)| Residual { predicted, truth });
    let found = AmountEvaluation::new(rows.collect(), 1e6 + 1.0).unwrap();
    let values = |scores: AmountScores| [scores.rmse, scores.mae, scores.r2].map(|score| score.value);
    assert_each_near(&values(found.model), &fixture["amount_scores"]);
    assert_each_near(&values(found.baseline), &fixture["amount_baseline"]);
    // The two draw other resamples.
    assert_near(
        &[found.model.mae.low, found.model.mae.high],
        &fixture["mae_interval"],
        0.015,
        "the interval",
    );
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_score_is_finite_and_lies_in_its_interval(rows in prop::collection::vec((0..=10u32, 0..2u32), 1..12)) {
        let (tenths, labels): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let probabilities = Vec::from_iter(tenths.iter().flat_map(|tenths| [10 - tenths, *tenths].map(|tenths| f64::from(tenths) / 10.0)));
        let classes = ClassEvaluation::new(&names(2), &probabilities, &labels, None).unwrap().model;
        let rows = tenths.iter().zip(&labels).map(|(predicted, truth)| Residual { predicted: (*predicted).into(), truth: (*truth).into() });
        let amounts = AmountEvaluation::new(rows.collect(), 0.5).unwrap().model;
        for score in [classes.accuracy, classes.balanced_accuracy, classes.log_loss, classes.calibration_error, amounts.rmse, amounts.r2] {
            prop_assert!(score.low.is_finite() && score.low <= score.value && score.value <= score.high, "{score:?}");
        }
    }
}
