//! `temper-fuzzy` as a user runs it.

use std::fs;

use temper::table::Condition;
use temper::{Device, Options, Prediction, TableModel};
use temper_testing::{Sandbox, files, number, wait_until};

/// Every model, briefly.
const TINY: &str = r#"
models = ["rfnn", "fnn", "dropout-mlp", "dropout-cnn", "gni-mlp", "gni-cnn", "bnn-mlp", "bnn-cnn", "gp", "dgp"]
noise_levels = [0.0]
folds = 3
scored_folds = 1
rules = [2, 3]
epochs = 40
learning_rate = 0.03
fnn_rules = [2, 4]
hidden = [16]
dropouts = [0.1]
gni_deviations = [0.1]
baseline_epochs = 15
bnn_hidden = [8]
bnn_start_steps = 80
warmup_draws = 5
draws = 5
max_tree_depth = 3
gp_inducing = 10
dgp_layers = [2]
dgp_inducing = 8
dgp_samples = 5
dgp_steps = 40
"#;
const FIT: &str = "--set rules=[2,3] --set epochs=30 --set learning_rate=0.03";

/// With `rooms.csv`: `room` follows from `x`, and `heat` from both coordinates.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-fuzzy"), TINY);
    let row = |row: usize| {
        let (x, y) = (1000.0 + (row % 3 * 100 + row % 7) as f64, (row % 11) as f64 + 0.5);
        format!("{x},{y},{},{}\n", x + 10.0 * y, ["<b>", "=1+1", "séjour"][row % 3])
    };
    fs::write(
        sandbox.path("rooms.csv"),
        "<x>,y,heat,room\n".to_owned() + &String::from_iter((0..60).map(row)),
    )
    .unwrap();
    sandbox
}

#[test]
fn all_ten_models_learn_the_sample_whatever_the_jobs() {
    let sandbox = sandbox();
    let (stdout, _) = sandbox.run("tiny.toml --out run");
    let rows = sandbox.rows("run/results.csv");
    assert!(
        rows.len() == 10
            && rows.iter().all(|row| row["dataset"] == "sample"
                && number(row, "accuracy") > 0.75
                && number(row, "macro_f1") > 0.75),
        "{stdout}"
    );
    assert!(
        rows.iter().all(|row| row["model"].starts_with("bnn")
            == row["step_size"].parse::<f64>().is_ok_and(|size| size > 0.0))
    );
    sandbox.run("tiny.toml --out jobs --jobs 2");
    sandbox.assert_same_results("jobs", "run");
    sandbox.run("tiny.toml --set models=bnn-mlp --set sampler=hmc --out hmc");
    assert_eq!(
        ["step_size", "leapfrog_steps"].map(|column| number(&sandbox.rows("hmc/results.csv")[0], column)),
        [0.001, 40.0]
    );
}

#[test]
fn the_report_has_each_level_the_confusion_and_the_sets_with_labels_as_text() {
    let sandbox = sandbox();
    let study = "tiny.toml --data rooms.csv --set models=rfnn --set scored_folds=all --set noise_levels=[0,1] --set noise_deviation=30";
    let (stdout, _) = sandbox.run(&format!("{study} --set noisy_test=true --set save_models=true --out run"));
    let words = Vec::from_iter(stdout.split_whitespace()).join(" ");
    assert!(
        words.contains("At noise 0,")
            && words.contains("At noise 1,")
            && words.contains("<b> 20 0 0 =1+1 0 20 0 séjour 0 0 20"),
        "{stdout}"
    );
    assert!(
        sandbox.rows("run/results.csv")[3..].iter().map(|row| number(row, "accuracy")).sum::<f64>() < 2.0
    );
    let page = sandbox.text("run/report.html");
    assert!(
        page.contains("&lt;b&gt;")
            && page.contains("&lt;x&gt;")
            && !page.contains("<b>")
            && !page.contains("<x>")
    );
    assert!(
        ["accuracy-by-noise", "macro-f1-by-noise", "memberships-3"]
            .iter()
            .all(|name| sandbox.path(&format!("run/figures/{name}.svg")).exists())
    );
    assert_eq!(files(&sandbox.path("run")).keys().filter(|path| path.ends_with("model.temper")).count(), 6);
}

#[test]
fn a_killed_search_goes_on_to_the_same_results() {
    let (sandbox, study) =
        (sandbox(), "tiny.toml --set models=rfnn --set rules=[2,3,4] --set checkpoint_seconds=0 --out");
    sandbox.run(&format!("{study} whole"));
    let mut child =
        sandbox.command(&format!("{study} cut")).stdout(std::process::Stdio::null()).spawn().unwrap();
    let has_searched = |bytes: &Vec<u8>| bytes.windows(15).any(|window| window == b"search, rules 3");
    wait_until("two candidates are finished", || files(&sandbox.path("cut")).values().any(has_searched));
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.run(&format!("{study} cut"));
    sandbox.assert_same_results("cut", "whole");
}

#[test]
fn a_fitted_model_predicts_and_explains_in_the_users_words() {
    let sandbox = sandbox();
    let (_, stderr) = sandbox.run(&format!("fit rooms.csv --model model {FIT}"));
    assert!(
        stderr.contains("the best of [2, 3]") && stderr.contains("in 5 folds: accuracy 1.000"),
        "{stderr}"
    );
    let (predictions, _) = sandbox.run("predict rooms.csv --model model");
    assert!(
        predictions
            .lines()
            .skip(1)
            .map(|line| line.split(',').next().unwrap())
            .eq(["<b>", "'=1+1", "séjour"].repeat(20))
    );

    let (rules, _) = sandbox.run("rules --model model");
    let middle = "if 1050 < <x> ≤ 1150, then `room` is =1+1.\n  It covers 33.3 % of the training rows, in which `room` is =1+1 (100 %).";
    assert!(rules.lines().count() == 7 && rules.contains("on 100.0 % of unseen rows"), "{rules}");
    let (explained, _) = sandbox.run("explain rooms.csv --model model --row 2");
    assert!(
        explained.starts_with("Row 2: `room` is predicted to be =1+1 (") && explained.contains(middle),
        "{explained}"
    );
    assert!(
        sandbox.finish("explain rooms.csv --model model --row 61", false).1.contains("there is no row 61")
    );

    fs::write(sandbox.path("far.csv"), "y,<x>,heat\n1e90,-1e90,0\n").unwrap();
    sandbox.run("predict far.csv --model model --out far-out.csv");
    let far = &sandbox.rows("far-out.csv")[0];
    let probabilities = far.keys().filter(|column| column.starts_with("probability_"));
    assert!((probabilities.map(|column| number(far, column)).sum::<f64>() - 1.0).abs() < 1e-4);
}

#[test]
fn the_fuzzy_rules_of_a_studys_network_add_up_to_its_rows_and_its_answer() -> temper::Result<()> {
    let sandbox = sandbox();
    sandbox.run("tiny.toml --data rooms.csv --set models=rfnn --set save_models=true --out run");
    let trial = fs::read_dir(sandbox.path("run/trials")).unwrap().next().unwrap().unwrap().path();
    let model = TableModel::load(trial.join("model.temper"), &Device::flex())?;

    let rules = model.rules()?.rules;
    assert!((rules.iter().map(|rule| rule.share).sum::<f64>() - 1.0).abs() < 1e-4, "{rules:?}");
    let means =
        Vec::from_iter(rules.iter().flat_map(|rule| &rule.conditions).filter_map(
            |condition| match condition {
                Condition::Typically { input, mean, .. } if input == "<x>" => Some(*mean),
                _ => None,
            },
        ));
    assert!(means.len() >= 2 && means.iter().all(|mean| (1000.0..1207.0).contains(mean)), "{rules:?}");

    // The network blends the rules' logits, so its probabilities are their geometric mean, scaled to a sum of 1.
    let explanation = model.explain_file(sandbox.path("rooms.csv"), &Options::default(), 2)?;
    let Some(Prediction::Class { probabilities, .. }) = explanation.prediction.get(0) else {
        panic!("a classifier")
    };
    let blend =
        |class: usize| explanation.rules.iter().map(|rule| rule.answer[class].powf(rule.firing)).product();
    let blended: Vec<f64> = (0..probabilities.len()).map(blend).collect();
    let sum: f64 = blended.iter().sum();
    for (blended, probability) in blended.iter().zip(probabilities) {
        assert!((blended / sum / probability - 1.0).abs() < 1e-3, "{explanation:?}");
    }
    Ok(())
}

#[test]
fn a_fitted_regression_answers_in_the_targets_units() {
    let sandbox = sandbox();
    sandbox.run(&format!("fit rooms.csv --target heat --model model {FIT}"));
    sandbox.run("predict rooms.csv --model model --out out.csv");
    let pairs = sandbox.rows("out.csv").into_iter().zip(sandbox.rows("rooms.csv"));
    assert!(
        pairs
            .into_iter()
            .all(|(found, row)| (number(&found, "prediction") - number(&row, "heat")).abs() < 20.0)
    );
}

#[test]
fn hard_tables_give_finite_results_or_a_clear_error() {
    let sandbox = sandbox();
    let write = |features: usize, cell: &dyn Fn(usize, usize) -> usize| {
        // The class `rare` has one row.
        let row = |row| {
            String::from_iter((0..features).map(|feature| format!("{}.5,", cell(row, feature))))
                + if row == 5 { "rare\n" } else { ["a\n", "b\n"][row % 2] }
        };
        fs::write(sandbox.path("hard.csv"), String::from_iter((0..12).map(row))).unwrap();
    };
    let study = "tiny.toml --data hard.csv --set epochs=2 --set baseline_epochs=2 --set bnn_start_steps=2 --set dgp_steps=2";
    type Cell = fn(usize, usize) -> usize;
    let tables: [(usize, Cell); 3] =
        [(1000, |row, feature| (row * 7 + 3) * (feature + 1) % 13), (1, |row, _| row), (3, |_, _| 4)];
    for (features, cell) in tables {
        write(features, &cell);
        sandbox.run(&format!(
            "{study} --set scored_folds={} --out run-{features}",
            if features == 1 { 3 } else { 1 }
        ));
        assert!(
            sandbox
                .rows(&format!("run-{features}/results.csv"))
                .iter()
                .all(|row| (0.0..=1.0).contains(&number(row, "macro_f1")))
        );
    }
    sandbox.assert_refused("--data hard.csv --set folds=2", "`rules` asks for more rules than the 6 rows");
    sandbox.assert_refused("--data hard.csv --set folds=13", "`folds` is more than the table's 12 rows");
    sandbox.assert_refused("--data rooms.csv --set target=heat", "a study scores classifiers");
    sandbox.assert_refused("shuttle", "give it with --data");
    sandbox.assert_refused("--set noise_levels=[2]", "`noise_levels` must be from 0 to 1");
    for name in ["gas-drift", "drive-diagnosis", "flow-meter", "wine", "magic", "shuttle", "robot", "wifi"] {
        assert!(sandbox.run(&format!("{name} --dry-run")).0.contains("# 200 trials"));
    }
}

#[test]
fn batch_norm_baselines_learn_a_table_whose_ranges_are_set_by_outliers() {
    let sandbox = sandbox();
    let row = |row: usize| {
        let cell = |feature: usize| {
            if (row + feature * 7) % 150 < 3 { 60 } else { row % 2 * 10 + (row * 7 + feature * 3) % 5 }
        };
        String::from_iter((0..64).map(|feature| format!("{}.5,", cell(feature)))) + ["a\n", "b\n"][row % 2]
    };
    fs::write(sandbox.path("outliers.csv"), String::from_iter((0..150).map(row))).unwrap();
    let models = r#"models=["dropout-mlp","dropout-cnn","gni-mlp","gni-cnn"]"#;
    let (stdout, _) = sandbox
        .run(&format!("tiny.toml --data outliers.csv --set baseline_epochs=5 --set {models} --out run"));
    let rows = sandbox.rows("run/results.csv");
    assert!(rows.len() == 4 && rows.iter().all(|row| number(row, "accuracy") > 0.9), "{stdout}");
}

/// `fixtures/format-1` was written by the first release. It must keep opening, so it is never written again.
#[test]
fn a_stored_model_predicts_and_has_its_rules() {
    let sandbox = sandbox();
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1"));
    sandbox.run("predict rows.csv --model model.temper --out found.csv");
    sandbox.assert_alike("found.csv", "predictions.csv");
    assert_eq!(sandbox.run("rules --model model.temper").0.matches("% of the training rows").count(), 2);
    assert!(sandbox.run("explain rows.csv --model model.temper --row 1").0.contains("Here it fires"));
}
