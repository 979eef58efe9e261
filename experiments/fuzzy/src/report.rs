//! A table for each level of noise, the curves over them, a confusion matrix and membership plots.

use temper_lab::{Figure, Findings, Report, Row, Series, Stat, SummaryTable, Table};

use crate::{Config, Data};

/// A confusion matrix of more classes could not be read.
const MAX_SHOWN_CLASSES: usize = 30;
const CURVE_POINTS: u32 = 120;

pub(crate) fn describe(
    config: &Config,
    data: &Data,
    Findings { results, details, .. }: Findings<'_>,
) -> Report {
    let tested = if config.noisy_test { "So do the test cells." } else { "Test rows stay clean." };
    let introduction = vec![
        "RFNN is a fuzzy network whose rules fire by a learned engine instead of fuzzy AND, after Zhang et al., “Robust Fuzzy \
         Neural Network with an Adaptive Inference Engine” (2023). What that paper calls mAP is the accuracy here."
            .to_owned(),
        format!(
            "The rows are cut into {} stratified folds. At a noise level p, that share of the training cells, scaled from −1 to 1, \
             gets Gaussian noise of deviation {}. {tested} Settings are chosen on a validation split of the training rows.",
            config.folds, config.noise_deviation
        ),
    ];
    let curves = [("accuracy", "accuracy", "accuracy"), ("macro-f1", "macro_f1", "macro F1")].map(
        |(name, column, label)| {
            let series = |(key, rows): &(Row, Table)| Series {
                label: key.text("model").unwrap_or_default().into(),
                points: rows.curve("noise", column),
            };
            Figure {
                name: format!("{name}-by-noise"),
                caption: format!("The {label} on the test folds, against the share of noisy cells."),
                x_label: "noise level".into(),
                y_label: label.into(),
                allow_log_y: false,
                shaded: None,
                series: results.group_by(&["model"]).iter().map(series).collect(),
            }
        },
    );
    let levels = results.group_by(&["noise"]);
    let tables = levels
        .iter()
        .map(|(level, rows)| scores(level, rows))
        .chain(samplers(results))
        .chain(confusion(data, details));
    Report {
        title: "The robust fuzzy network under noise".into(),
        introduction,
        figures: curves.into_iter().chain(memberships(details)).collect(),

        tables: tables.collect(),
        ..Report::default()
    }
}

fn having(table: &Table, column: &str) -> Table {
    Table(table.0.iter().filter(|row| row.text(column).is_some()).cloned().collect())
}

fn scores(level: &Row, rows: &Table) -> SummaryTable {
    let metrics = [("accuracy", "accuracy", 3), ("macro_f1", "macro F1", 3), ("seconds", "seconds", 1)];
    let mut table = SummaryTable::of_means(
        format!("At {level}, mean ± standard deviation over the folds"),
        rows,
        &["model"],
        &metrics,
    );
    table.header.push("chosen most often".into());
    for (cells, (_, folds)) in table.rows.iter_mut().zip(rows.group_by(&["model"])) {
        let commonest = folds.group_by(&["setting"]).into_iter().rev().max_by_key(|(_, folds)| folds.0.len());
        cells.push(commonest.and_then(|(key, _)| key.text("setting").map(String::from)).unwrap_or_default());
    }
    table
}

fn samplers(results: &Table) -> Option<SummaryTable> {
    let (rows, title) = (having(results, "divergences"), "The samplers, after their warm-up");
    let metrics = [
        ("divergences", "divergences", 1),
        ("step_size", "step size", 4),
        ("leapfrog_steps", "steps per draw", 0),
        ("moved", "share that moved", 2),
    ];
    (!rows.0.is_empty()).then(|| SummaryTable::of_means(title, &rows, &["model", "noise"], &metrics))
}

fn confusion(data: &Data, details: &Table) -> Option<SummaryTable> {
    let (cells, classes) = (
        having(details, "truth"),
        data.dataset.classes().filter(|classes| classes.len() <= MAX_SHOWN_CLASSES)?,
    );
    let mut counts = vec![vec![0.0; classes.len()]; classes.len()];
    for cell in &cells.0 {
        counts[cell.number("truth")? as usize][cell.number("predicted")? as usize] += cell.number("count")?;
    }
    let (first, line) = (cells.0.first()?, |(class, counts): (&String, Vec<f64>)| {
        [class.clone()].into_iter().chain(counts.iter().map(f64::to_string)).collect()
    });
    Some(SummaryTable {
        title: format!(
            "What {} predicted for each true class at noise {}, over the folds",
            first.text("model")?,
            first.text("noise")?
        ),
        header: ["true class".to_owned()].into_iter().chain(classes.iter().cloned()).collect(),
        rows: classes.iter().zip(counts).map(line).collect(),
    })
}

fn memberships(details: &Table) -> Vec<Figure> {
    let curve = |set: &Row| {
        let [low, high, centre, width, share] =
            ["low", "high", "centre", "width", "share"].map(|column| set.number(column).unwrap_or(0.0));
        let places =
            (0..=CURVE_POINTS).map(|point| low + (high - low) * f64::from(point) / f64::from(CURVE_POINTS));
        Series {
            label: format!("rule {}, {:.0} %", set.text("rule").unwrap_or_default(), 100.0 * share),
            points: places
                .map(|x| (x, Stat { mean: (-0.5 * ((x - centre) / width).powi(2)).exp(), deviation: None }))
                .collect(),
        }
    };
    let figure = |(number, (key, sets)): (usize, (Row, Table))| {
        let feature = key.text("feature").unwrap_or_default();
        Figure {
            name: format!("memberships-{number}"),
            caption: format!(
                "The fuzzy sets in {feature} of the first fold’s RFNN, for the rules with the largest shares of the firing."
            ),
            x_label: feature.into(),
            y_label: "membership".into(),
            allow_log_y: false,
            shaded: None,
            series: sets.0.iter().map(curve).collect(),
        }
    };
    (1..).zip(having(details, "feature").group_by(&["feature"])).map(figure).collect()
}
