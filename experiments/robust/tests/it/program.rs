//! The study, and `attack` on model files.

use std::fs;

use temper_testing::{Record, Sandbox, files, number, wait_until};
use temper_train::Archive;

const TINY: &str = "per_class = 10\nepochs = 8\nbatch_size = 20\ntrain_epsilon = 0.1\ntrain_steps = 2\n\
                    attacks = [\"fgsm\"]\nepsilons = [0.1]\nsamples = 60\nsave_models = true\n";
const QUICK: &str = "--set samples=12 --set steps=3 --set queries=10 --set targets=2";

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_temper-robust"), TINY)
}

/// With `model`, a plainly trained small CNN, and the row that its study gave it.
fn with_model() -> (Sandbox, Record) {
    let sandbox = sandbox();
    sandbox.run("tiny.toml --set trainings=plain --out study");
    let (_, model) =
        files(&sandbox.path("study")).into_iter().find(|(path, _)| path.ends_with("model.temper")).unwrap();
    fs::write(sandbox.path("model"), model).unwrap();
    let row = sandbox.rows("study/results.csv").remove(0);
    (sandbox, row)
}

#[test]
fn adversarial_training_withstands_what_plain_training_does_not() {
    let sandbox = sandbox();
    let (stdout, _) =
        sandbox.run("tiny.toml --set epochs=16 --set train_epsilon=0.2 --set epsilons=0.2 --out run");
    let rows = sandbox.rows("run/results.csv");
    assert!(
        rows.iter().map(|row| &row["training"]).eq(["plain", "fast", "pgd", "trades"])
            && stdout.contains("embedded sample")
    );
    assert!(
        rows.iter().all(|row| number(row, "clean_correct") > 36.0 && number(row, "noisy_correct") > 12.0),
        "{stdout}"
    );
    assert!(
        rows[1..].iter().all(|row| number(row, "robust_correct") > number(&rows[0], "robust_correct") + 8.0),
        "{stdout}"
    );
    ["mnist", "compose"]
        .iter()
        .for_each(|name| assert!(sandbox.run(&format!("{name} --dry-run")).0.contains("training pgd")));
}

#[test]
fn all_methods_compose_and_a_killed_study_goes_on_to_the_same_results() {
    let sandbox = sandbox();
    let study = "tiny.toml --set networks=t-nn --set trainings=fast --set start_k=2 --set star_d=1 --set checkpoint_seconds=0 --out";
    sandbox.run(&format!("{study} whole"));
    let rows = sandbox.rows("whole/results.csv");
    assert!(
        rows.iter().map(|row| &row["members"]).eq(["1", "2"])
            && rows.iter().all(|row| number(row, "clean_correct") > 20.0),
        "{rows:?}"
    );

    let mut child =
        sandbox.command(&format!("{study} cut")).stdout(std::process::Stdio::null()).spawn().unwrap();
    let has_member = |bytes: &Vec<u8>| bytes.windows(9).any(|window| window == b"member 0/");
    wait_until("the star trains", || {
        files(&sandbox.path("cut")).values().any(has_member) || sandbox.path("cut/results.csv").exists()
    });
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.run(&format!("{study} cut"));
    sandbox.assert_same_results("cut", "whole");
}

#[test]
fn attack_scores_a_model_file_as_its_study_did_and_its_weights_alike() {
    let (sandbox, studied) = with_model();
    let flags = "--set attacks=fgsm --set epsilons=0.1 --set samples=60 --set check_gradients=false";
    sandbox.run(&format!("attack --model model {flags} --set batch_size=7 --out file"));
    let row = &sandbox.rows("file/results.csv")[0];
    assert!(
        sandbox
            .text("file/results.csv")
            .starts_with("attack,norm,epsilon,samples,clean_correct,robust_correct,seconds\n")
    );
    assert!(row.iter().all(|(column, value)| studied[column] == *value), "{row:?} and {studied:?}");

    sandbox.run("export --model model --out model.onnx");
    sandbox.run("export --model model --out model.onnx");
    sandbox.assert_refused("export --model model --out model", "so it is not replaced");
    sandbox.run(&format!("attack --model model.onnx --set dataset=sample {flags} --out onnx"));
    assert_eq!(sandbox.rows("onnx/results.csv")[0], *row);

    // The same weights, with PyTorch's names and layout.
    let mut weights = Archive::default();
    for (path, data) in Archive::from_bytes(&fs::read(sandbox.path("model")).unwrap()).unwrap().tensors() {
        let transposed = || {
            burn::tensor::Tensor::<2>::from_data(data.clone(), &temper_testing::devices!(cpu)[0])
                .transpose()
                .into_data()
        };
        weights.put_data(
            path.split_once('.').unwrap().1,
            if data.shape().len() == 2 { transposed() } else { data.clone() },
        );
    }
    fs::write(sandbox.path("weights"), weights.to_bytes()).unwrap();
    sandbox.run(&format!(
        "attack --model weights --set arch=small-cnn --set dataset=sample {flags} --out torch"
    ));
    assert_eq!(sandbox.rows("torch/results.csv")[0], *row);

    sandbox.assert_refused(
        "attack --model weights --set arch=lenet --set dataset=sample",
        "weights: the weights cannot be used: the tensor `fc3.weight` is missing",
    );
    for foreign in ["weights --set arch=small-cnn", "model.onnx"] {
        sandbox
            .assert_refused(&format!("attack --model {foreign}"), "`dataset` or --data must give the images");
    }
    sandbox.assert_refused("attack --model weights", "name the network, as in --set arch=small-cnn");
    sandbox.assert_refused("attack --model model --set arch=lenet", "`arch` is only for PyTorch's weights");
    sandbox.assert_refused("attack", "give the file with --model");
    sandbox.assert_refused("attack --model model --set epsilons=8", "for 8 grey levels write \"8/255\"");
    sandbox.assert_refused("attack --model model --set attacks=cw", "needs norm = \"l2\"");
    sandbox.write_images("tiny", 0);
    sandbox.assert_refused(
        "attack --model model --data tiny",
        "the shape [1, 4, 5], but the model takes [1, 28, 28]",
    );
}

#[test]
fn every_attack_runs_in_workers_and_the_report_has_the_worst_case_and_pictures() {
    let (sandbox, _) = with_model();
    let names = [
        "fgsm",
        "bim",
        "pgd",
        "mi-fgsm",
        "apgd-ce",
        "apgd-dlr",
        "apgd-t",
        "fab-t",
        "square",
        "autoattack",
        "cw",
        "deepfool",
    ];
    let run = format!(
        "attack --model model --set norm=l2 --set epsilons=[0,1.5] --set attacks={} {QUICK}",
        format!("{names:?}").replace(' ', "")
    );
    let (stdout, _) = sandbox.run(&format!("{run} --jobs 2 --out run"));
    let rows = sandbox.rows("run/results.csv");
    assert!(
        rows.len() == 24 && rows.iter().step_by(2).all(|row| row["robust_correct"] == row["clean_correct"])
    );
    let lowest = rows.iter().map(|row| number(row, "robust_correct")).fold(f64::MAX, f64::min);
    let worst: f64 = stdout
        .lines()
        .rfind(|line| line.contains("worst case"))
        .unwrap()
        .split_whitespace()
        .nth(6)
        .unwrap()
        .parse()
        .unwrap();
    assert!(worst <= lowest && lowest < number(&rows[0], "clean_correct"), "{stdout}");
    assert!(
        ["accuracy-by-epsilon.svg", "attacked-images.png"]
            .iter()
            .all(|name| sandbox.path(&format!("run/figures/{name}")).exists())
    );

    sandbox.run("attack --model model --set norm=l2 --set attacks=deepfool --set smallest=true --set samples=6 --out smallest");
    assert!((0.1..4.0).contains(&number(&sandbox.rows("smallest/results.csv")[0], "median_distance")));
    let mixed = "--set tta_lambda=0.9 --set tta_draws=2 --set eot_draws=2 --set attacks=fgsm --set epsilons=[0,0.3] --set check_gradients=false";
    sandbox.run(&format!("attack --model model {mixed} {QUICK} --out mixed"));
    let rows = sandbox.rows("mixed/results.csv");
    assert!(
        number(&rows[0], "robust_correct") >= 6.0 && number(&rows[1], "robust_correct") <= 2.0,
        "{rows:?}"
    );
}

#[test]
fn saved_pictures_fool_predict_and_the_verdict_decides_the_exit_status() {
    let (sandbox, _) = with_model();
    let attack = "attack --model model --set samples=20 --set steps=10 --set attacks=apgd-ce --set check_gradients=false --set save_examples=true";
    for (norm, epsilon) in [("linf", 0.1), ("l2", 1.5), ("l1", 8.0)] {
        sandbox.run(&format!(
            "{attack} --set norm={norm} --set epsilons={epsilon} --set quantize=true --out {norm}"
        ));
        let row = &sandbox.rows(&format!("{norm}/results.csv"))[0];
        sandbox.run(&format!("predict {norm}/examples/apgd-ce_{epsilon} --model model --out {norm}.csv"));
        let answers = sandbox.rows(&format!("{norm}.csv"));
        assert_eq!(answers.len() as f64, number(row, "clean_correct") - number(row, "robust_correct"));
        let images = temper_data::mnist::sample().test.first(20);
        for answer in answers {
            let index: usize = answer["file"].rsplit(['/', '\\', '.']).nth(1).unwrap().parse().unwrap();
            let pixels =
                temper_data::photos::read_image(&sandbox.path(&answer["file"]), [1, 28, 28]).unwrap();
            let changes =
                pixels.iter().zip(images.image(index)).map(|(a, b)| f64::from(a.abs_diff(*b)) / 255.0);
            let size = match norm {
                "linf" => changes.fold(0.0, f64::max),
                "l2" => changes.map(|change| change * change).sum::<f64>().sqrt(),
                _ => changes.sum(),
            };
            assert!(
                size <= epsilon + 1e-9 && number(&answer, "prediction") != f64::from(images.labels()[index])
            );
        }
    }

    let again = format!("{attack} --set epsilons=0.1 --set quantize=true --out linf --set fail_below=");
    let (stdout, stderr) = sandbox.finish(&format!("{again}0.99"), false);
    assert!(
        stderr.contains("0 to run")
            && stderr.contains("`fail_below` is 0.99")
            && stdout.contains("This model "),
        "{stderr}"
    );
    sandbox.run(&format!("{again}0.01"));
    let page = sandbox.text("linf/report.html");
    let parts = [
        "This model ",
        "(95 % interval)",
        "<svg",
        "by class",
        "checks of the gradients",
        "predicted: ",
        "temper-robust attack --model ",
    ];
    assert!(parts.map(|part| page.find(part).unwrap()).is_sorted());
}

#[test]
fn corruptions_have_a_file_of_their_own() {
    let (sandbox, _) = with_model();
    sandbox.run("attack --model model --set samples=30 --set attacks=fgsm --set epsilons=0.1 --set corruptions=all --set check_gradients=false --out run");
    assert!(
        sandbox
            .text("run/corruptions.csv")
            .starts_with("corruption,severity,samples,correct\ngaussian-noise,1,30,")
    );
    let results = sandbox.rows("run/results.csv");
    let rows = sandbox.rows("run/corruptions.csv");
    let clean = number(&results[0], "clean_correct");
    assert!(
        results.len() == 1
            && rows.len() == 45
            && rows.iter().step_by(5).all(|row| number(row, "correct") >= clean - 4.0)
    );
    assert!(rows.iter().any(|row| number(row, "correct") < clean));
    sandbox.assert_refused("attack --model model --set corruptions=missing", "which is not for images");
}

#[test]
fn a_trials_time_counts_once_however_many_rows_it_has() {
    let sandbox = sandbox();
    let started = std::time::Instant::now();
    sandbox.run(
        "tiny.toml --set trainings=plain --set epsilons=[0.01,0.02,0.03,0.04,0.05,0.06,0.07,0.08] --out run",
    );
    let page = sandbox.text("run/report.html");
    let seconds: f64 =
        page.split(" seconds of trial time").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(seconds <= started.elapsed().as_secs_f64() + 0.5);
}
