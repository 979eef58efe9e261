//! The tables and figures: the gap if the number of images varies, else the course of training.

use temper_lab::{Figure, Report, Series, SummaryTable, Table};

use crate::{Config, OptimizerName};

const NETWORK_KEYS: [&str; 3] = ["width", "rank", "nuclear_weight"];

pub(crate) fn describe(config: &Config, results: &Table, history: &Table) -> Report {
    let keys = results.varying(&NETWORK_KEYS);
    let metrics = [
        ("adv_train_risk", "adv. train risk", 3),
        ("adv_test_risk", "adv. test risk", 3),
        ("adv_gap", "adv. gap", 3),
        ("clean_gap", "clean gap", 3),
        ("adv_test_accuracy", "adv. test accuracy", 3),
        ("test_accuracy", "test accuracy", 3),
    ];
    let title = "After training, mean ± standard deviation";
    let mut tables =
        vec![SummaryTable::of_means(title, results, &[&keys[..], &["train_size"]].concat(), &metrics)];

    let (title, figures) = if config.train_sizes.len() > 1 {
        ("Tubal rank and the adversarial generalisation gap", gap_figures(results, history, &keys))
    } else {
        tables.push(first_and_last(config, history, &keys));
        ("The ranks of t-product layers under adversarial training", training_figures(history, &keys))
    };
    Report { title: title.into(), introduction: introduction(config), figures, tables, ..Report::default() }
}

fn introduction(config: &Config) -> Vec<String> {
    let Config { digits: [first, second], epochs, learning_rate, .. } = config;
    let mut batch_sizes =
        Vec::from_iter(config.ranks.iter().map(|rank| config.batch_size_of(*rank).to_string()));
    batch_sizes.dedup();
    let batch_size = batch_sizes.join(" and ");
    let optimizer = if config.optimizer == OptimizerName::Adam { "Adam" } else { "SGD" };
    let widths: Vec<_> = config.widths.iter().map(usize::to_string).collect();
    vec![
        format!(
            "Networks of three t-product layers of width {} learn to tell {first} from {second}, after Wang et al., \
             “Transformed Low-Rank Parameterization Can Help Robust Generalization for Tensor Neural Networks” \
             (NeurIPS 2023). They train on FGSM examples at ε = {}/255 for {epochs} epochs, with {optimizer} at a \
             rate of {learning_rate} and batches of {batch_size}.",
            widths.join(" or "),
            (config.epsilon.0 * 255e2).round() / 1e2,
        ),
        "Adversarial risk is the mean logistic loss on FGSM examples made against the current weights, and the gap \
         is the test risk less the training risk. FGSM is a weak attack, so the adversarial accuracies are upper \
         bounds on robustness."
            .into(),
    ]
}

fn figure(name: &str, caption: &str, [x_label, y_label]: [&str; 2], series: Vec<Series>) -> Figure {
    Figure {
        name: name.into(),
        caption: caption.into(),
        x_label: x_label.into(),
        y_label: y_label.into(),
        allow_log_y: false,
        shaded: None,
        series,
    }
}

fn gap_figures(results: &Table, history: &Table, keys: &[&str]) -> Vec<Figure> {
    let gap = Series::by(results, keys, "train_size", "adv_gap");
    let mut against_root = gap.clone();
    against_root
        .iter_mut()
        .flat_map(|series| &mut series.points)
        .for_each(|(size, _)| *size = size.sqrt().recip());
    let accuracy = Series::by(results, keys, "train_size", "adv_test_accuracy");

    let largest = history.0.iter().filter_map(|row| row.number("train_size")).fold(0.0, f64::max);
    let at_largest =
        Table(history.0.iter().filter(|row| row.number("train_size") == Some(largest)).cloned().collect());
    let risk = Series::by(&at_largest, keys, "epoch", "adv_risk");
    vec![
        figure(
            "gap",
            "The gap against the number of training images.",
            ["training images N", "adversarial gap"],
            gap,
        ),
        figure(
            "gap-inverse-root",
            "The same against 1/√N, in which the paper’s bound is linear.",
            ["1/√N", "adversarial gap"],
            against_root,
        ),
        figure(
            "accuracy",
            "Accuracy on FGSM examples of the test images.",
            ["training images N", "adversarial test accuracy"],
            accuracy,
        ),
        figure(
            "risk",
            &format!("The course of training at N = {largest}."),
            ["epoch", "adversarial training risk"],
            risk,
        ),
    ]
}

fn training_figures(history: &Table, keys: &[&str]) -> Vec<Figure> {
    let course = |name: &str, column: &str, caption: &str, label: &str| Figure {
        allow_log_y: true,
        shaded: None,
        ..figure(name, caption, ["epoch", label], Series::by(history, keys, "epoch", column))
    };
    let mut figures = Vec::new();
    for layer in 1..=3 {
        let caption = format!("Layer {layer}: its squared Frobenius norm over its squared spectral norm.");
        figures.push(course(
            &format!("stable-rank-{layer}"),
            &format!("stable_rank_{layer}"),
            &caption,
            &format!("stable rank of layer {layer}"),
        ));
        let caption = format!("Layer {layer}: its Frobenius norm.");
        figures.push(course(
            &format!("norm-{layer}"),
            &format!("norm_{layer}"),
            &caption,
            &format!("norm of layer {layer}"),
        ));
    }
    figures.push(course(
        "risk",
        "adv_risk",
        "The risk on FGSM examples of the training images.",
        "adversarial training risk",
    ));
    figures
}

fn first_and_last(config: &Config, history: &Table, keys: &[&str]) -> SummaryTable {
    let ends = [Some(0.0), Some(config.epochs as f64)];
    let rows = Table(history.0.iter().filter(|row| ends.contains(&row.number("epoch"))).cloned().collect());
    let metrics = [
        ("adv_risk", "adv. risk", 3),
        ("stable_rank_1", "stable rank 1", 1),
        ("stable_rank_2", "stable rank 2", 1),
        ("stable_rank_3", "stable rank 3", 1),
        ("norm_1", "norm 1", 2),
        ("norm_2", "norm 2", 2),
        ("norm_3", "norm 3", 2),
    ];
    SummaryTable::of_means(
        "The layers before and after training",
        &rows,
        &[keys, &["epoch"]].concat(),
        &metrics,
    )
}
