//! Each way of training, clean, under noise and under each attack.

use temper_lab::{Figure, Fraction, Report, Row, Series, SummaryTable, Table};

use super::Config;
use crate::rows::{per_cent, short_epsilon};

const KEYS: [&str; 4] = ["network", "training", "start_k", "members"];

pub(super) fn describe(config: &Config, results: &Table) -> Report {
    let introduction = vec![format!(
        "Adversarial training is at ε = {} in {}. A start K above 1 adds a cascade of sum augmentation, with as many steps in all. \
         More than one member is a star, whose last network trains beside the frozen others. Noise is Gaussian, with the deviation {}. \
         Nothing is chosen on the test images.",
        config.train_epsilon.map(Fraction::short).unwrap_or_default(),
        config.norm,
        config.noise_deviation
    )];
    let keys = Vec::from_iter(
        KEYS.into_iter().filter(|key| *key == "training" || !results.varying(&[key]).is_empty()),
    );
    let heading = |row: &Row| format!("{} {}", row.text("attack").unwrap_or_default(), short_epsilon(row));

    // A row for each model, with a column for each attack and ε.
    let model = |(key, rows): (Row, Table)| {
        let row = key
            .with("clean", per_cent(&rows.0[0], "clean_correct"))
            .with("noise", per_cent(&rows.0[0], "noisy_correct"));
        rows.0.iter().fold(row, |model, row| model.with(heading(row), per_cent(row, "robust_correct")))
    };
    let models = Table(results.group_by(&[&KEYS[..], &["repeat"]].concat()).into_iter().map(model).collect());
    let columns = models.0.iter().take(1).flat_map(|model| model.cells().skip(KEYS.len() + 1));
    let metrics = Vec::from_iter(columns.map(|(column, _)| (column, column, 1)));
    let table = SummaryTable::of_means(
        "Accuracy in per cent: clean, under noise, and by attack and ε",
        &models,
        &keys,
        &metrics,
    );

    let figure = |(key, rows): (Row, Table)| {
        let points = rows.0.iter().flat_map(|row| {
            let clean = (row.number("epsilon") == Some(config.epsilons()[0].0))
                .then(|| row.clone().with("epsilon", 0).with("accuracy", per_cent(row, "clean_correct")));
            clean.into_iter().chain([row.clone().with("accuracy", per_cent(row, "robust_correct"))])
        });
        let attack = key.text("attack").unwrap_or_default();
        Figure {
            name: format!("accuracy-{attack}"),
            caption: format!("Accuracy under {attack}, against the size of the change that is allowed."),
            x_label: format!("ε in {}", config.norm),
            y_label: "accuracy, %".into(),
            allow_log_y: false,
            shaded: None,
            series: Series::by(&Table(points.collect()), &keys, "epsilon", "accuracy"),
        }
    };
    let figures = results.group_by(&["attack"]).into_iter().map(figure).collect();
    Report {
        title: "Training for robustness".into(),
        introduction,
        figures,

        tables: vec![table],
        ..Report::default()
    }
}
