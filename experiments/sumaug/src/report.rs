//! The table of stages, the curves across them, and a strip of mixed images.

use sumaug::{Batch, Stage, Supply};
use temper::images::{Baseline, Recipe, interleaved};
use temper_data::Split;
use temper_lab::{Failure, Figure, Findings, Picture, Report, Row, Series, SummaryTable, Table};

use crate::config::ScheduleName;
use crate::{Config, published};

const STRIP_LEN: usize = 12;

pub(crate) fn describe(config: &Config, data: &Split, findings: Findings<'_>) -> Result<Report, Failure> {
    let schedule = match config.schedule {
        ScheduleName::Cosine => {
            "Each stage has a fixed length and a cosine learning rate, and keeps its last weights."
        }
        ScheduleName::Gradual => {
            "Here K falls gradually instead: by one in each stage, through which the last image of a sum fades out."
        }
        ScheduleName::Plateau => {
            "Each stage runs to a plateau on a validation split of the training images, and keeps its best weights."
        }
    };
    let introduction = vec![
        "Sum augmentation trains on averages of K images and of their labels. The cascade halves K from stage to stage, \
         after Simionescu, Herscovici and Pascaru, “Cascading Sum Augmentation” (2019). The baseline starts at K = 1."
            .to_owned(),
        format!("{schedule} Test-time mixing averages the logits of an image mixed with many partners. Nothing is chosen on the test images."),
    ];
    let (tables, figures) = (vec![stages(config, data, findings.results)], curves(config, findings.history));
    Ok(Report {
        title: "Cascading sum augmentation".into(),
        introduction,
        figures,
        pictures: vec![strip(config, data, findings)?],
        tables,
        ..Report::default()
    })
}

fn in_per_cent(table: &Table) -> Table {
    let scale = |row: &Row| {
        ["test_error", "tta_error"].into_iter().fold(row.clone(), |scaled, column| {
            row.number(column).into_iter().fold(scaled, |scaled, share| scaled.with(column, 100.0 * share))
        })
    };
    Table(table.0.iter().map(scale).collect())
}

fn stages(config: &Config, data: &Split, results: &Table) -> SummaryTable {
    let keys = ["network", "per_class", "start_k", "stop_k"];
    let metrics =
        [("steps", "steps", 0), ("test_error", "test error", 2), ("tta_error", "with test-time mixing", 2)];
    let mut table = SummaryTable::of_means(
        "Test error in per cent after each stage, mean ± standard deviation",
        &in_per_cent(results),
        &keys,
        &metrics,
    );
    let errors_of = |(stage, _): &(Row, Table)| published::beside(config, data, stage);
    let errors = Vec::from_iter(results.group_by(&keys).iter().map(errors_of));
    if errors.iter().any(Option::is_some) {
        table.header.extend(["published".to_owned(), "published with mixing".to_owned()]);
        for (cells, errors) in table.rows.iter_mut().zip(errors) {
            let (plain, mixed) = errors.unzip();
            cells.extend(
                [plain, mixed.flatten()]
                    .map(|error| error.map_or(String::new(), |error| format!("{error:.2}"))),
            );
        }
    }
    table
}

fn curves(config: &Config, history: &Table) -> Vec<Figure> {
    // Stages that run to a plateau end at other steps in each repeat, so their curves cannot be averaged.
    let apart = config.schedule == ScheduleName::Plateau && config.repeats > 1;
    let keys: &[&str] = if apart { &["start_k", "repeat"] } else { &["start_k"] };
    let baseline = match config.baseline {
        Baseline::Plain => "baseline",
        Baseline::Mixup => "mixup",
        Baseline::Cutmix => "CutMix",
    };
    let label = |key: &Row| {
        let start = key.number("start_k").unwrap_or(1.0) as usize;
        let ks: Vec<_> = config.ks(start).iter().map(usize::to_string).collect();
        let method = if start == 1 { baseline.to_owned() } else { format!("K = {}", ks.join(", ")) };
        key.text("repeat").map_or(method.clone(), |repeat| format!("{method} (repeat {repeat})"))
    };
    let mut figures = Vec::new();
    for (setting, rows) in in_per_cent(history).group_by(&["network", "per_class"]) {
        let [network, per_class] =
            ["network", "per_class"].map(|column| setting.text(column).unwrap_or_default());
        let groups = rows.group_by(keys);
        for (name, column, y_label, remark) in [
            ("test-error", "test_error", "test error, %", "on unmixed images"),
            (
                "train-loss",
                "train_loss",
                "training loss",
                "which for a mixture cannot fall below its labels’ entropy",
            ),
        ] {
            figures.push(Figure {
                name: format!("{name}-{network}-{per_class}"),
                caption: format!(
                    "{network} with {per_class} images per class: the {}, {remark}.",
                    y_label.trim_end_matches(", %")
                ),
                x_label: "steps".into(),
                y_label: y_label.into(),
                allow_log_y: false,
                shaded: None,
                series: groups
                    .iter()
                    .map(|(key, rows)| Series { label: label(key), points: rows.curve("steps", column) })
                    .collect(),
            });
        }
    }
    figures
}

fn strip(config: &Config, data: &Split, findings: Findings<'_>) -> Result<Picture, Failure> {
    let start_k = config.start_k.iter().copied().fold(1, usize::max);
    let mut order = interleaved(&data.train);
    order.truncate(STRIP_LEN * start_k);
    let (images, shape) = (data.train.select(&order), data.train.shape());
    let architecture = config.network[0].architecture(shape, data.classes.len(), 0)?;
    let recipe = Recipe::new(
        config.recipe(start_k, Supply::Scarce),
        architecture,
        &data.classes,
        &images,
        findings.device,
    );
    let mut ks: Vec<usize> = Stage::halvings(start_k, 1).collect();
    ks.reverse();
    let row = |k: &usize| {
        let samples = Vec::from_iter(0..images.len().min(STRIP_LEN * k));
        Ok(recipe.mixed(Batch { samples: &samples, seed: 0 }, *k)?.inputs.into_data().iter().collect())
    };
    let (rows, ks) = (
        ks.iter().map(row).collect::<Result<_, Failure>>()?,
        ks.iter().map(usize::to_string).collect::<Vec<_>>(),
    );
    Ok(Picture {
        name: "mixed-images".into(),
        caption: format!("Training inputs, a row each for K = {}.", ks.join(", ")),
        shape,
        rows,
        ..Picture::default()
    })
}
