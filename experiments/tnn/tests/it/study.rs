//! What a study leaves behind.

use std::fs;

use temper_testing::number;

use crate::sandbox;

#[test]
fn a_study_fills_a_run_folder_whose_config_repeats_it() {
    let sandbox = sandbox();
    let (stdout, _) = sandbox.run("tiny.toml --seed 5");
    assert!(stdout.contains("the embedded sample") && stdout.contains("adv. gap"), "{stdout}");
    let report = stdout.lines().last().unwrap().strip_prefix("Report: ").unwrap();
    let run = report.strip_suffix("report.html").unwrap();
    assert!(run.starts_with("runs") && run.contains("tnn-"));

    let header = |file: &str| sandbox.text(&format!("{run}{file}")).lines().next().unwrap().to_owned();
    let coordinates = "width,rank,train_size,nuclear_weight,repeat";
    let metrics =
        "adv_train_risk,adv_test_risk,adv_gap,adv_test_accuracy,test_accuracy,norm_product,clean_gap";
    assert_eq!(header("results.csv"), format!("{coordinates},{metrics},seconds"));
    let layers = "stable_rank_1,stable_rank_2,stable_rank_3,norm_1,norm_2,norm_3";
    assert_eq!(header("history.csv"), format!("{coordinates},epoch,adv_risk,{layers},train_seconds"));
    let manifest: serde_json::Value = serde_json::from_str(&sandbox.text(&format!("{run}run.json"))).unwrap();
    assert_eq!((&manifest["format_version"], &manifest["seed"]), (&2.into(), &5.into()));
    assert!(sandbox.text(report).contains(&sandbox.text(&format!("{run}figures/gap.svg"))));

    sandbox.run(&format!("{run}config.toml --out again"));
    sandbox.assert_same_results("again", run);
    sandbox.run("tiny.toml --out other-seed");
    assert_ne!(sandbox.rows("other-seed/results.csv"), sandbox.rows("again/results.csv"));
}

#[test]
fn training_learns_and_the_penalty_lowers_the_stable_rank() {
    let sandbox = sandbox();
    let settings = "--set ranks=full --set train_sizes=80 --set epochs=12 --set learning_rate=0.01 --set nuclear_weights=[0,0.003]";
    sandbox.run(&format!("tiny.toml {settings} --set epsilon=8/255 --set record_every=12 --out run"));
    for row in sandbox.rows("run/results.csv") {
        assert!(
            number(&row, "adv_test_accuracy") > 0.85
                && number(&row, "test_accuracy") >= number(&row, "adv_test_accuracy"),
            "{row:?}"
        );
        assert_eq!(number(&row, "adv_gap"), number(&row, "adv_test_risk") - number(&row, "adv_train_risk"));
    }
    let [start, plain, same_start, penalised] = &sandbox.rows("run/history.csv")[..] else {
        panic!("two rows for each trial")
    };
    assert_eq!(start["stable_rank_2"], same_start["stable_rank_2"]);
    assert!(number(plain, "adv_risk") < number(start, "adv_risk") / 4.0);
    assert!(
        number(penalised, "stable_rank_2") < number(plain, "stable_rank_2") / 2.0,
        "{penalised:?} {plain:?}"
    );
}

#[test]
fn every_transform_trains_on_images_of_any_shape() {
    let sandbox = sandbox();
    sandbox.write_images("a<b>&c", 0);
    for transform in ["dct", "fourier", "haar", "identity", "fitted"] {
        let settings = format!(
            "--set transform={transform} --set train_sizes=all --set optimizer=sgd --set schedule=cosine --set batch_size=12"
        );
        sandbox
            .run(&format!("tiny.toml --data a<b>&c {settings} --set learning_rate=0.01 --out {transform}"));
        let history = sandbox.rows(&format!("{transform}/history.csv"));
        assert_eq!(history[0]["train_size"], "12");
        assert!(number(&history[3], "adv_risk") < number(&history[2], "adv_risk"), "{transform}");
    }
    let page = sandbox.text("dct/report.html");
    assert!(page.contains("a&lt;b&gt;&amp;c") && !page.contains("<b>"));
}

#[test]
fn a_named_data_set_comes_from_the_cache() {
    let sandbox = sandbox();
    sandbox.write_images("cache/mnist", 0);
    let (stdout, _) = sandbox.run("tiny.toml --set dataset=mnist --set train_sizes=4");
    assert!(stdout.contains("Data: MNIST (12 training"), "{stdout}");
}

#[test]
fn a_diverging_trial_fails_alone() {
    let sandbox = sandbox();
    for jobs in [1, 2] {
        let settings = "--set train_sizes=20 --set optimizer=sgd --set nuclear_weights=[1e38,0]";
        let (_, stderr) =
            sandbox.finish(&format!("tiny.toml {settings} --jobs {jobs} --out run{jobs}"), false);
        assert!(stderr.contains("diverged") && stderr.contains("2 of 4 trials failed"), "{stderr}");
        assert_eq!(sandbox.rows(&format!("run{jobs}/results.csv")).len(), 2);
        assert!(sandbox.text(&format!("run{jobs}/report.html")).contains("2 failed"));
    }
}

#[test]
fn each_rank_may_have_its_own_batch_size() {
    let sandbox = sandbox();
    let gaps = |sizes: &str, out: &str| {
        sandbox.run(&format!(
            "tiny.toml --set ranks=[1,2] --set train_sizes=30 --set repeats=1 --set {sizes} --out {out}"
        ));
        Vec::from_iter(sandbox.rows(&format!("{out}/results.csv")).iter().map(|row| number(row, "clean_gap")))
    };
    let [large, small] = [gaps("batch_size=15", "large"), gaps("batch_size=6", "small")];
    assert_ne!(large, small);
    assert_eq!(gaps("rank_batch_sizes=[15,6]", "mixed"), [large[0], small[1]]);
    sandbox.assert_refused("--set rank_batch_sizes=[5]", "a size for each of the `ranks`");
}

#[test]
fn a_dry_run_shows_each_published_config_and_writes_nothing() {
    let sandbox = sandbox();
    for (name, trials) in [
        ("gap", 400),
        ("gap-authors", 400),
        ("implicit-bias", 2),
        ("nuclear-norm", 2),
        ("ranks-short", 2),
        ("gap --shard 1/3", 133),
    ] {
        let (stdout, _) = sandbox.run(&format!("{name} --dry-run"));
        assert!(
            stdout.contains(&format!("# {trials} trials")) && stdout.contains("dataset = \"mnist\""),
            "{stdout}"
        );
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

#[test]
fn a_config_saved_on_windows_or_with_capitals_reads_the_same() {
    let sandbox = sandbox();
    fs::write(
        sandbox.path("windows.toml"),
        format!("\u{feff}optimizer = 'Adam'\r\n{}", crate::TINY.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(sandbox.run("windows.toml --dry-run"), sandbox.run("tiny.toml --dry-run"));
}

#[test]
fn a_long_history_is_kept_whole_but_drawn_thin() {
    let sandbox = sandbox();
    let command = "tiny.toml --set ranks=2 --set train_sizes=8 --out run";
    sandbox.run(command);
    let (path, text) = temper_testing::files(&sandbox.path("run/trials"))
        .into_iter()
        .find(|(path, _)| path.ends_with("history.csv"))
        .unwrap();
    let header = String::from_utf8(text).unwrap().lines().next().unwrap().to_owned();
    let rows: String = (0..=30_000).map(|epoch| format!("\n6,2,8,0,0,{epoch},0.5,1,2,3,4,5,6,7")).collect();
    fs::write(path, header + &rows).unwrap();

    sandbox.run(command);
    assert_eq!(sandbox.text("run/history.csv").lines().count(), 30_002);
    assert!(sandbox.text("run/report.html").len() < 150_000);
}

#[test]
fn a_saved_model_has_the_reported_accuracy() {
    let (sandbox, device) = (sandbox(), temper_testing::devices!(cpu).remove(0));
    let test = temper_data::mnist::sample().test.with_labels(&[3, 7]);
    let pixels = test.batch(&Vec::from_iter(0..200), Default::default(), 0);
    for (transform, optimizer) in [("dct", "adam"), ("fitted", "sgd")] {
        let settings = format!(
            "--set transform={transform} --set optimizer={optimizer} --set learning_rate=0.03 --set save_models=true"
        );
        sandbox.run(&format!("tiny.toml {settings} --set ranks=2 --set train_sizes=30 --out {transform}"));
        let (_, bytes) = temper_testing::files(&sandbox.path(transform))
            .into_iter()
            .find(|(path, _)| path.ends_with("model.temper"))
            .unwrap();
        let model = temper_models::Model::from_bytes(&bytes, &device).unwrap();
        let images = burn::tensor::Tensor::<1>::from_data(&pixels[..], &device).reshape([200, 1, 28, 28]);
        let predicted = model.probabilities(images).unwrap().argmax(1).into_data();
        let correct = predicted
            .iter::<u32>()
            .zip(test.labels())
            .filter(|(class, label)| model.classes()[*class as usize] == label.to_string());
        assert_eq!(
            correct.count() as f64 / 200.0,
            number(&sandbox.rows(&format!("{transform}/results.csv"))[0], "test_accuracy")
        );
    }
}
