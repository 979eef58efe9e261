//! The study, and `fit` and `predict`.

use std::fs;

use temper_testing::{Sandbox, files, number, wait_until};

const TINY: &str = "d = [1, 2]\nrepeats = 2\nepochs = 3\nhidden = [8]\nbatch_size = 64\n";
const FIT: &str = "--set hidden=[16] --set d=2 --set epochs=40 --set learning_rate=0.02";
const KINDS: [&str; 3] = ["<b>", "=1+1", "écru"];

/// With `shapes.csv`: `kind` follows from `size`, and `weight` from `size` and `colour`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-star"), TINY);
    let row = |row: usize| {
        let (size, blue) = ((row % 3) as f64 + (row % 7) as f64 / 20.0, row % 2);
        let noise = if row.is_multiple_of(10) { "?".into() } else { (row % 11).to_string() };
        format!(
            "{size},{},{noise},{},{}\n",
            ["red", "blue"][blue],
            5000.0 + 100.0 * size + 50.0 * blue as f64,
            KINDS[row % 3]
        )
    };
    fs::write(
        sandbox.path("shapes.csv"),
        "size,colour,noise,weight,kind\n".to_owned() + &String::from_iter((0..90).map(row)),
    )
    .unwrap();
    sandbox
}

#[test]
fn the_study_reports_every_method_and_does_not_depend_on_jobs() {
    let sandbox = sandbox();
    let (stdout, _) = sandbox.run("tiny.toml --out run");
    assert!(stdout.contains("embedded sample, Boston housing (506 rows, 13 features, target `MEDV`, regression; 152 of the rows test)"), "{stdout}");
    let rows = sandbox.rows("run/results.csv");
    assert_eq!(rows.len(), 9 * 2 * 2);
    // In the target's units, whose variance on the paper's test rows is the same in every row.
    let variance = |row| number(row, "mse") / (1.0 - number(row, "r2"));
    assert!(
        rows.iter().all(|row| (variance(row) / variance(&rows[0]) - 1.0).abs() < 1e-6)
            && (50.0..120.0).contains(&variance(&rows[0]))
    );
    assert!(
        rows.iter().all(|row| ["mae", "mape", "train_mse"].iter().all(|column| number(row, column) > 0.0))
    );
    assert!(
        ["error-by-d", "error-by-time", "weights"]
            .iter()
            .all(|name| sandbox.path(&format!("run/figures/{name}.svg")).exists())
    );

    sandbox.run("tiny.toml --out jobs --jobs 2");
    sandbox.assert_same_results("jobs", "run");
    sandbox.run("run/config.toml --out again");
    sandbox.assert_same_results("again", "run");
}

#[test]
fn a_killed_study_goes_on_to_the_same_results() {
    let (sandbox, study) = (sandbox(), "tiny.toml --set repeats=1 --set checkpoint_seconds=0 --out");
    sandbox.run(&format!("{study} whole"));
    let mut child =
        sandbox.command(&format!("{study} cut")).stdout(std::process::Stdio::null()).spawn().unwrap();
    let has_snapshots = |bytes: &Vec<u8>| bytes.windows(18).any(|window| window == b"seconds/snapshot 1");
    wait_until("a member is finished", || {
        files(&sandbox.path("cut")).values().any(has_snapshots) || sandbox.path("cut/results.csv").exists()
    });
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.run(&format!("{study} cut"));
    sandbox.assert_same_results("cut", "whole");
}

#[test]
fn a_study_takes_a_users_table_and_its_model_predicts() {
    let sandbox = sandbox();
    fs::write(sandbox.path("odd.csv"), sandbox.text("shapes.csv").replace("kind", "<script>")).unwrap();
    sandbox.run(
        "tiny.toml --data odd.csv --set epochs=15 --set batch_size=16 --set methods=ensemble --set save_models=true --out run",
    );
    assert!(
        sandbox
            .rows("run/results.csv")
            .iter()
            .all(|row| number(row, "accuracy") > 0.9 && number(row, "cross_entropy") < 0.7)
    );
    assert!(
        sandbox.text("run/report.html").contains("&lt;script&gt;")
            && !sandbox.text("run/report.html").contains("<script>")
    );
    let (_, model) =
        files(&sandbox.path("run")).into_iter().find(|(path, _)| path.ends_with("model.temper")).unwrap();
    fs::write(sandbox.path("model"), model).unwrap();
    assert!(sandbox.run("predict odd.csv --model model").0.lines().nth(1).unwrap().starts_with("<b>,"));
}

#[test]
fn a_fitted_classifier_predicts_in_the_users_words_whatever_the_columns_order() {
    let sandbox = sandbox();
    let (_, stderr) = sandbox.run(&format!("fit shapes.csv --model model {FIT}"));
    assert!(stderr.contains("90 rows, 4 features (1 categorical), target `kind`, classification into 3 classes; missing cells imputed: 9"), "{stderr}");
    assert!(stderr.contains("Out of fold, on 90 rows in 2 folds: accuracy 1.000, log loss 0.0"), "{stderr}");
    assert!(
        stderr.contains("accuracy 0.333, log loss 1.099\n")
            && stderr.contains("The star takes the blend's loss"),
        "{stderr}"
    );
    let (predictions, _) = sandbox.run("predict shapes.csv --model model");
    assert!(
        predictions.starts_with(
            "prediction,probability_<b>,probability_=1+1,probability_écru,spread,unusual,line\n"
        )
    );
    let labels = predictions.lines().skip(1).map(|line| line.split(',').next().unwrap());
    assert!(labels.eq(["<b>", "'=1+1", "écru"].repeat(30)), "{predictions}");

    let rewritten = |keep: &[usize], skip| {
        let line = |line: &str| {
            Vec::from_iter(keep.iter().map(|place| line.split(',').nth(*place).unwrap()))
                .join(";")
                .replace('.', ",")
                + "\r\n"
        };
        fs::write(
            sandbox.path("new.csv"),
            String::from_iter(sandbox.text("shapes.csv").lines().skip(skip).map(line)),
        )
        .unwrap();
    };
    for (keep, skip) in
        [(&[3, 2, 0, 1][..], 0), (&[4, 1, 0, 3, 2], 0), (&[0, 1, 2, 3], 1), (&[0, 1, 2, 3, 4], 1)]
    {
        rewritten(keep, skip);
        let answers =
            |text: &str| Vec::from_iter(text.lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()));
        assert_eq!(
            answers(&sandbox.run("predict new.csv --model model").0),
            answers(&predictions),
            "{keep:?}"
        );
    }
    rewritten(&[0, 2, 4], 0);
    sandbox.assert_refused("predict new.csv --model model --out out.csv", "missing: `colour`, `weight`");
}

#[test]
fn a_reloaded_regression_by_the_papers_method_gives_the_error_that_its_fit_measured() {
    let sandbox = sandbox();
    let (_, stderr) = sandbox
        .run(&format!("fit shapes.csv --target weight --model model {FIT} --set method=snap-star-shot"));
    assert!(stderr.contains("On 18 rows that a first fit did not see: RMSE "), "{stderr}");
    let measured: f64 =
        stderr.lines().find_map(|line| line.trim().strip_prefix("all")).unwrap().trim().parse().unwrap();
    sandbox.run("predict shapes.csv --model model --out out.csv");
    let (predicted, truth) = (sandbox.rows("out.csv"), sandbox.rows("shapes.csv"));
    let mse = predicted
        .iter()
        .zip(&truth)
        .map(|(found, row)| (number(found, "prediction") - number(row, "weight")).powi(2))
        .sum::<f64>()
        / 90.0;
    assert!(mse < 400.0 && (mse / measured - 1.0).abs() < 1e-3, "{mse} and {measured}");
    assert!(predicted.iter().all(|row| (0.01..100.0).contains(&number(row, "spread"))));
}

#[test]
fn a_regression_gives_an_interval_and_names_the_cells_that_it_does_not_believe() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        "fit shapes.csv --target weight --model model {FIT} --set hidden=8 --set weight_decay=AUTO"
    ));
    fs::write(sandbox.path("new.csv"), "size,colour,noise,kind\n1.1,red,3,=1+1\n1.1,green,3000,=1+1\n")
        .unwrap();
    for _replaces_its_own in 0..2 {
        sandbox.run("predict new.csv --model model --out out.csv");
    }
    assert!(sandbox.text("out.csv").starts_with("prediction,spread,lower,upper,unusual,line\n"));
    for (row, unusual) in sandbox.rows("out.csv").iter().zip(["", "colour; noise"]) {
        let [lower, value, upper] = ["lower", "prediction", "upper"].map(|column| number(row, column));
        assert!(
            row["unusual"] == unusual && lower < value && value < upper && (value - 5110.0).abs() < 40.0,
            "{row:?}"
        );
    }
    sandbox.assert_refused(
        "fit shapes.csv --model model --set coverage=90",
        "`coverage` must be above 0 and below 1",
    );
    sandbox.assert_refused("fit shapes.csv --model model --set method=stars", "snap-star-shot");
}

#[test]
fn images_train_lenets() {
    let sandbox = sandbox();
    fs::create_dir(sandbox.path("idx")).unwrap();
    for split in ["train", "t10k"] {
        let pixels = (0..8 * 256).map(|pixel: usize| (pixel / 256 % 2 * 200 + pixel % 13) as u8);
        let images = [0, 0, 8, 3, 0, 0, 0, 8, 0, 0, 0, 16, 0, 0, 0, 16].into_iter().chain(pixels);
        fs::write(sandbox.path(&format!("idx/{split}-images-idx3-ubyte")), Vec::from_iter(images)).unwrap();
        fs::write(
            sandbox.path(&format!("idx/{split}-labels-idx1-ubyte")),
            [0, 0, 8, 1, 0, 0, 0, 8, 0, 1, 0, 1, 0, 1, 0, 1],
        )
        .unwrap();
    }
    sandbox.run("fashion-mnist --data idx --set d=1 --set epochs=6 --set methods=classic-star --set save_models=true --out run");
    assert_eq!(number(&sandbox.rows("run/results.csv")[0], "accuracy"), 1.0);
    let (_, model) =
        files(&sandbox.path("run")).into_iter().find(|(path, _)| path.ends_with("model.temper")).unwrap();
    fs::write(sandbox.path("model"), model).unwrap();
    sandbox.assert_refused("predict shapes.csv --model model", "it is a model for images, not for tables");
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let sandbox = sandbox();
    for (text, words) in [
        ("", "bad.csv: the table is empty"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 cells"),
        ("a,b\n1,2\n3,2\n", "`b` is constant"),
    ] {
        fs::write(sandbox.path("bad.csv"), text).unwrap();
        sandbox.assert_refused("fit bad.csv --model model", words);
        sandbox.assert_refused("--data bad.csv", words);
    }
    sandbox.assert_refused("fit shapes.csv --model model --target wieght", "the nearest name is `weight`");
    sandbox.assert_refused(
        "fit shapes.csv --model model --set task=regression",
        "line 2, `kind`: \"<b>\" is not a finite number",
    );
    sandbox.assert_refused("fit shapes.csv --model shapes.csv", "it is not a model file");
    sandbox.assert_refused("--set methods=star", "there is no method `star`");
    sandbox.assert_refused("--set hidden=[0]", "--set hidden=[0]: `hidden` gives no network");
    sandbox.assert_refused(
        "million-song --data shapes.csv",
        "`test_rows` names row 463715, but the table's rows are 0 to 89",
    );
    ["boston", "fashion-mnist", "million-song"]
        .iter()
        .for_each(|name| assert!(sandbox.run(&format!("{name} --dry-run")).0.contains("repeat 0")));
}

/// `fixtures/format-1` was written by the first release. It must keep opening, so it is never written again.
#[test]
fn a_stored_model_predicts_and_a_stored_run_goes_on_from_its_checkpoint() {
    let sandbox = sandbox();
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1"));
    sandbox.run("predict rows.csv --model model.temper --out found.csv");
    sandbox.assert_alike("found.csv", "predictions.csv");
    let (_, stderr) = sandbox.run("run/config.toml --out run");
    assert!(stderr.contains("1 to run") && stderr.contains("1 already finished"), "{stderr}");
    sandbox.assert_alike("run/results.csv", "results.csv");

    let model = fs::read(sandbox.path("model.temper")).unwrap();
    fs::write(sandbox.path("cut"), &model[..model.len() - 1]).unwrap();
    sandbox.assert_refused("predict rows.csv --model cut", "it is truncated");
    let (mut newer, marker) = (model.clone(), br#""format":"1""#);
    newer[model.windows(marker.len()).position(|window| window == marker).unwrap() + marker.len() - 2] = b'9';
    fs::write(sandbox.path("newer"), newer).unwrap();
    sandbox.assert_refused(
        "predict rows.csv --model newer",
        "it has format 9, and this version of Temper reads formats 1 to 2",
    );
    let manifest = sandbox.text("run/run.json");
    fs::write(
        sandbox.path("run/run.json"),
        manifest.replace("\"format_version\": 1", "\"format_version\": 9"),
    )
    .unwrap();
    sandbox.assert_refused("run/config.toml --out run", "has run format 9");
}
