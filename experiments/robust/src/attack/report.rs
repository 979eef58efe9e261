//! Accuracy against ε, signs of masked gradients, and clean and attacked images.

use base64::prelude::{BASE64_STANDARD, Engine};
use temper_data::Augmentation;
use temper_lab::{Failure, Figure, Findings, Picture, Report, Row, Series, Stat, SummaryTable, Table};

use super::{Config, Subject};
use crate::rows::{per_cent, short_epsilon};

/// The most rows of attacked images.
const MAX_STRIPS: usize = 12;

pub(super) fn describe(
    config: &Config,
    subject: &Subject,
    Findings { results, details, .. }: Findings<'_>,
) -> Result<Report, Failure> {
    let introduction = vec![
        "An image counts as robust if the model is right on it both as it is and as the attack leaves it. An attack that \
         fails proves nothing, so each accuracy is an upper bound, and the lowest is the one to quote."
            .to_owned(),
    ];
    let (title, pictures) = ("A model under attack".into(), vec![strip(subject, details)?]);
    if config.smallest {
        let metrics = [
            ("clean_correct", "clean correct", 0),
            ("robust_correct", "not broken", 0),
            ("median_distance", "median distance", 4),
        ];
        let table = SummaryTable::of_means(
            "The smallest changes that were found",
            results,
            &["attack", "norm", "samples"],
            &metrics,
        );
        return Ok(Report { title, introduction, figures: Vec::new(), pictures, tables: vec![table] });
    }
    let mut rows = results.0.clone();
    // On a randomised model, the worst of several lucky draws would be too low.
    if config.attacks.len() > 1 && !(config.tta_lambda > 0.0 && config.tta_lambda < 1.0) {
        rows.extend(
            results
                .group_by(&["epsilon"])
                .iter()
                .filter_map(|(key, rows)| worst_case(key.text("epsilon")?, rows, details)),
        );
    }
    let line = |row: &Row| {
        let text = |column| row.text(column).unwrap_or_default().to_owned();
        let texts = ["attack", "norm", "epsilon", "samples", "clean_correct", "robust_correct"]
            .map(|column| if column == "epsilon" { short_epsilon(row) } else { text(column) });
        texts.into_iter().chain([format!("{:.1}", per_cent(row, "robust_correct"))]).collect()
    };
    let header = ["attack", "norm", "ε", "samples", "clean correct", "robust correct", "robust, %"]
        .map(String::from)
        .into();
    let mut tables = vec![SummaryTable {
        title: "Images that are still classified correctly".into(),
        header,
        rows: rows.iter().map(line).collect(),
    }];
    let signs = details
        .0
        .iter()
        .filter_map(|row| Some(vec![format!("Of {} samples, {}", row.text("samples")?, row.text("sign")?)]));
    let warning = "The gradients may be masked, so trust only attacks that need none, such as square".into();
    tables.extend(
        Some(SummaryTable { title: warning, header: vec!["sign".into()], rows: signs.collect() })
            .filter(|table| !table.rows.is_empty()),
    );

    let curve = |(key, rows): &(Row, Table)| {
        let point =
            |row: &Row, epsilon, column| (epsilon, Stat { mean: per_cent(row, column), deviation: None });
        let attacked =
            rows.0.iter().filter_map(|row| Some(point(row, row.number("epsilon")?, "robust_correct")));
        let mut points =
            Vec::from_iter([point(&rows.0[0], 0.0, "clean_correct")].into_iter().chain(attacked));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Series { label: key.text("attack").unwrap_or_default().into(), points }
    };
    let figure = Figure {
        name: "accuracy-by-epsilon".into(),
        caption: "Accuracy against the size of the change that is allowed.".into(),
        x_label: format!("ε in {}", config.norm),
        y_label: "accuracy, %".into(),
        allow_log_y: false,
        series: Table(rows).group_by(&["attack"]).iter().map(curve).collect(),
    };
    Ok(Report { title, introduction, figures: vec![figure], pictures, tables })
}

/// A row like a result's, for the images that withstand every finished attack at `epsilon`.
fn worst_case(epsilon: &str, results: &Table, details: &Table) -> Option<Row> {
    let marks = details
        .0
        .iter()
        .filter(|row| row.text("epsilon") == Some(epsilon))
        .filter_map(|row| row.text("robust"));
    let marks = Vec::from_iter(marks.map(str::as_bytes));
    let robust = (0..marks.first()?.len())
        .filter(|sample| marks.iter().all(|marks| marks.get(*sample) == Some(&b'1')));
    Some(results.0.first()?.clone().with("attack", "worst case").with("robust_correct", robust.count()))
}

fn strip(subject: &Subject, details: &Table) -> Result<Picture, Failure> {
    let clean = subject.images().batch(
        &Vec::from_iter(0..Subject::SHOWN.min(subject.images().len())),
        Augmentation::default(),
        0,
    );
    let (mut rows, mut names) = (vec![clean], vec!["clean".to_owned()]);
    for (row, images) in details.0.iter().filter_map(|row| Some((row, row.text("images")?))).take(MAX_STRIPS)
    {
        rows.push(BASE64_STANDARD.decode(images)?.into_iter().map(|byte| f32::from(byte) / 255.0).collect());
        names.push(format!(
            "{} at ε = {:.3}",
            row.text("attack").unwrap_or_default(),
            row.number("epsilon").unwrap_or(0.0)
        ));
    }
    let caption = format!("The first images. From the top: {}.", names.join("; "));
    Ok(Picture { name: "attacked-images".into(), caption, shape: subject.images().shape(), rows })
}
