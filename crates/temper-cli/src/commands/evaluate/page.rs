//! An evaluation as a report.

use temper::evaluation::{AmountEvaluation, ClassEvaluation, Residual, Scores, significant};
use temper::table::Importance;

use super::Findings;
use crate::report::{Figure, Report, Series, SummaryTable};
use crate::table::Stat;

/// With more classes, the confusion matrix gives way to a list of its largest entries.
const MAX_MATRIX_CLASSES: usize = 30;
const MAX_LISTED: usize = 50;
/// The residuals are drawn in at most this many groups, of at least this many rows.
const RESIDUAL_GROUPS: usize = 20;
const MIN_GROUP_ROWS: usize = 5;

/// Its first table has the scores.
pub(super) fn describe(Findings { evaluation, importance, .. }: &Findings) -> Report {
    let metrics = evaluation.metrics().into_iter();
    let scores = SummaryTable {
        title: "Scores, with 95 % intervals".into(),
        header: ["score", "model", "baseline"].map(String::from).into(),
        rows: metrics
            .map(|metric| {
                vec![metric.name.replace('_', " "), metric.model.to_string(), metric.baseline.to_string()]
            })
            .collect(),
    };
    let mut report =
        Report { title: "A model on labelled data".into(), tables: vec![scores], ..Report::default() };
    let (baseline, loss) = match &evaluation.scores {
        Scores::Classes(scores) => {
            report.figures.push(reliability(scores));
            report.tables.push(confusion(scores));
            let whose = if scores.has_training_shares {
                "in training"
            } else {
                "in these data, since the model's file does not have the training's"
            };
            (format!("the classes' shares {whose}"), "log loss")
        }
        Scores::Amounts(scores) => {
            report.figures.push(residuals(scores));
            ("the training rows' mean".to_owned(), "RMSE")
        }
    };
    report.introduction.push(format!(
        "The baseline always answers with {baseline}. The intervals are Wilson's for the accuracy, and else the bootstrap's. \
         The scores tell how the model will do only if it was not trained on these data."
    ));
    report.tables.extend((!importance.is_empty()).then(|| columns(importance, loss)));
    report
}

fn point(x: f64, mean: f64) -> (f64, Stat) {
    (x, Stat { mean, deviation: None })
}

fn reliability(scores: &ClassEvaluation) -> Figure {
    let bins = &scores.reliability;
    let ideal = [bins[0].confidence.min(0.5), 1.0].map(|confidence| point(confidence, confidence));
    let sizes = Vec::from_iter(bins.iter().map(|bin| bin.samples.to_string())).join(", ");
    Figure {
        name: "reliability".into(),
        caption: format!(
            "How often the model is right, by the probability that it gives its answer. The points stand for {sizes} samples."
        ),
        x_label: "probability".into(),
        y_label: "accuracy".into(),
        allow_log_y: false,
        shaded: None,
        series: vec![
            Series {
                label: "model".into(),
                points: bins.iter().map(|bin| point(bin.confidence, bin.accuracy)).collect(),
            },
            Series { label: "calibrated".into(), points: ideal.into() },
        ],
    }
}

fn confusion(ClassEvaluation { classes, confusion, .. }: &ClassEvaluation) -> SummaryTable {
    if classes.len() <= MAX_MATRIX_CLASSES {
        let row = |(class, counts): (&String, &Vec<usize>)| {
            [class.clone()].into_iter().chain(counts.iter().map(usize::to_string)).collect()
        };
        return SummaryTable {
            title: "Confusion matrix: a row for each true class, and a column for each answer".into(),
            header: ["truth".to_owned()].into_iter().chain(classes.iter().cloned()).collect(),
            rows: classes.iter().zip(confusion).map(row).collect(),
        };
    }
    let pairs = (0..classes.len()).flat_map(|truth| (0..classes.len()).map(move |answer| (truth, answer)));
    let mut mistakes =
        Vec::from_iter(pairs.filter(|(truth, answer)| truth != answer && confusion[*truth][*answer] > 0));
    mistakes.sort_by_key(|(truth, answer)| std::cmp::Reverse(confusion[*truth][*answer]));
    let row = |(truth, answer): (usize, usize)| {
        vec![classes[truth].clone(), classes[answer].clone(), confusion[truth][answer].to_string()]
    };
    SummaryTable {
        title: "The most common confusions".into(),
        header: ["truth", "answer", "count"].map(String::from).into(),
        rows: mistakes.into_iter().take(MAX_LISTED).map(row).collect(),
    }
}

fn residuals(scores: &AmountEvaluation) -> Figure {
    let mut rows = scores.residuals.clone();
    rows.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    let groups = (rows.len() / MIN_GROUP_ROWS).clamp(1, RESIDUAL_GROUPS);
    let summary = |group: &[Residual]| {
        let predicted = group.iter().map(|row| row.predicted).sum::<f64>() / group.len() as f64;
        Some((predicted, Stat::of(&Vec::from_iter(group.iter().map(|row| row.truth - row.predicted)))?))
    };
    let points = Vec::from_iter(
        temper_kernels::threads::even_ranges(rows.len(), groups).filter_map(|group| summary(&rows[group])),
    );
    let zero = [0, points.len() - 1].map(|end| point(points[end].0, 0.0));
    Figure {
        name: "residuals".into(),
        caption: "The truth less the prediction: its mean and standard deviation in groups of rows with like predictions.".into(),
        x_label: "prediction".into(),
        y_label: "residual".into(),
        allow_log_y: false,
shaded: None,
        series: vec![Series { label: "model".into(), points }, Series { label: "no error".into(), points: zero.into() }],
    }
}

fn columns(importance: &[Importance], loss: &str) -> SummaryTable {
    let row = |Importance { column, rise, deviation }: &Importance| {
        vec![column.clone(), significant(*rise, 3), significant(*deviation, 2)]
    };
    SummaryTable {
        title: format!("Permutation importance: how much the {loss} rises when a column is shuffled"),
        header: ["column", "rise", "standard deviation"].map(String::from).into(),
        rows: importance.iter().map(row).collect(),
    }
}
