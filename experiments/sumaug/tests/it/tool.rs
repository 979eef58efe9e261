//! `fit` and `predict`.

use std::fs;

use temper_testing::{files, number, wait_until};

use crate::{CLASSES, sandbox};

const FIT: &str = "fit photos --set network=wrn-10-1 --set image_size=8 --set crop_padding=1 --set batch_size=6 --set tta_draws=4";

#[test]
fn a_fitted_model_predicts_in_the_users_words_and_alike_alone_or_in_a_batch() {
    let sandbox = sandbox();
    for stop_k in [1, 2] {
        let (_, stderr) = sandbox.run(&format!(
            "{FIT} --set steps=60 --set stop_k={stop_k} --set validation_share=0.25 --model new/pets.temper"
        ));
        assert!(stderr.contains("Error on 6 validation images: 0.0 %"), "{stderr}");
        sandbox.run("predict photos --model new/pets.temper --out all.csv");
        assert!(
            sandbox
                .text("all.csv")
                .starts_with("file,prediction,probability_<b>,probability_=1+1,probability_écureuil\n")
        );

        let rows = sandbox.rows("all.csv");
        assert!(rows.len() == 24 && rows.is_sorted_by_key(|row| &row["file"]));
        // A label that a spreadsheet would run as a formula is marked as text.
        for (rows, (class, written)) in
            rows.chunks(8).zip(CLASSES.into_iter().zip(["<b>", "'=1+1", "écureuil"]))
        {
            assert!(
                rows.iter()
                    .all(|row| row["prediction"] == written
                        && number(row, &format!("probability_{class}")) > 0.34),
                "{rows:?}"
            );
        }
        let (alone, _) = sandbox.run(&format!("predict {} --model new/pets.temper", rows[19]["file"]));
        assert_eq!(alone.lines().nth(1), sandbox.text("all.csv").lines().nth(20));
    }
}

#[test]
fn a_model_on_a_backbone_needs_no_other_file_and_a_missing_backbone_is_explained() {
    let sandbox = sandbox();
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/../../crates/temper/tests/fixtures/backbones"));
    let (_, stderr) = sandbox.run("fit photos --model model --set backbone=dinov2");
    assert!(stderr.contains("Cross-validated accuracy: 100.0 % (86.2 to 100.0) on 24 images"), "{stderr}");
    sandbox.assert_refused("fit photos --model model --set backbone=dinov3", "is no folder or ONNX file");
    sandbox.assert_refused(
        &format!("{FIT} --model model --set backbone=dinov2"),
        "`network` is for training from",
    );
    fs::remove_dir_all(sandbox.path("dinov2")).unwrap();
    sandbox.run("predict photos/écureuil --model model --out all.csv");
    assert_eq!(sandbox.rows("all.csv").iter().filter(|row| row["prediction"] == "écureuil").count(), 8);
    sandbox.run("evaluate photos --model model --out scores");
    assert_eq!(number(&sandbox.rows("scores/results.csv")[0], "accuracy"), 1.0);

    let mut offline = sandbox.command("fit photos --model other");
    let output =
        offline.env("HF_HUB_CACHE", sandbox.path("hub")).env("HF_HUB_OFFLINE", "1").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let advice = ["model.safetensors in ", "models--facebook--dinov2-small", "backbone=none"];
    assert!(!output.status.success() && advice.iter().all(|words| stderr.contains(words)), "{stderr}");
}

#[test]
fn a_killed_fit_goes_on_to_the_same_model() {
    let sandbox = sandbox();
    let fit = format!("{FIT} --set steps=120 --set checkpoint_seconds=0 --model");
    sandbox.run(&format!("{fit} whole/model"));
    let mut child =
        sandbox.command(&format!("{fit} cut/model")).stderr(std::process::Stdio::null()).spawn().unwrap();
    let has_checkpoint =
        || files(&sandbox.path("cut")).keys().any(|path| path.extension() == Some("checkpoint".as_ref()));
    wait_until("there is a checkpoint", has_checkpoint);
    child.kill().unwrap();
    child.wait().unwrap();
    let (_, stderr) = sandbox.run(&format!("{fit} cut/model"));
    assert!(stderr.contains("Resuming from") && !has_checkpoint(), "{stderr}");
    assert_eq!(
        sandbox.run("predict photos --model cut/model").0,
        sandbox.run("predict photos --model whole/model").0
    );
}

#[test]
fn a_studys_model_predicts_too() {
    let sandbox = sandbox();
    sandbox.run("tiny.toml --set start_k=1 --set baseline_epochs=6 --set save_models=true --out run");
    let (_, model) =
        files(&sandbox.path("run")).into_iter().find(|(path, _)| path.ends_with("model.temper")).unwrap();
    fs::write(sandbox.path("model.temper"), model).unwrap();
    sandbox.run("predict photos/écureuil --model model.temper --out all.csv");
    assert_eq!(sandbox.rows("all.csv").iter().filter(|row| row["prediction"] == "écureuil").count(), 8);

    sandbox.run("evaluate photos --model model.temper --out scores");
    let rows = sandbox.rows("scores/results.csv");
    assert!(
        number(&rows[0], "balanced_accuracy") > 0.6
            && (number(&rows[1], "log_loss") - 3f64.ln()).abs() < 1e-9,
        "{rows:?}"
    );
    let page = sandbox.text("scores/report.html");
    assert!(
        page.contains("<th>&lt;b&gt;</th>") && page.contains(&sandbox.text("scores/figures/reliability.svg"))
    );
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let sandbox = sandbox();
    sandbox.run(&format!("{FIT} --set steps=1 --model model"));
    fs::write(sandbox.path("cut"), &fs::read(sandbox.path("model")).unwrap()[..9000]).unwrap();
    sandbox.assert_refused("predict photos --model cut", "cut: not a usable model file: it is truncated");
    sandbox.assert_refused("predict photos --model none", "none: ");
    sandbox.assert_refused("predict photos --model model --out model", "is not replaced");
    sandbox
        .assert_refused(&format!("{FIT} --model tiny.toml"), "it is not a model file, so it is not replaced");
    sandbox.assert_refused(&format!("{FIT} --model photos"), "it is a folder");
    sandbox.assert_refused(&format!("{FIT} --model model --set step=3"), "the nearest is `steps`");
    sandbox.assert_refused(
        &format!("{FIT} --model model --set batch_size=0"),
        "--set batch_size=0: `batch_size` must be",
    );
    sandbox.assert_refused("fit photos/écureuil --model model", "at least two subfolders");

    fs::write(sandbox.path("photos/écureuil/broken.jpg"), "not a photo").unwrap();
    sandbox.assert_refused(&format!("{FIT} --model model"), "broken.jpg: the image cannot be read");
    sandbox
        .assert_refused("predict photos --model model --out all.csv", "broken.jpg: the image cannot be read");
}

#[test]
fn deep_images_are_predicted_on_the_scale_that_their_model_keeps() {
    let sandbox = sandbox();
    for (class, level) in [("dim", 20u16), ("lit", 100)] {
        fs::create_dir_all(sandbox.path(&format!("scans/{class}"))).unwrap();
        for number in 0..6 {
            let pixels = (0..64).flat_map(|pixel| (level + (pixel + number) % 7).to_be_bytes());
            let file = b"P5 8 8 65535\n".iter().copied().chain(pixels);
            fs::write(sandbox.path(&format!("scans/{class}/{number}.pgm")), Vec::from_iter(file)).unwrap();
        }
    }
    let (_, stderr) =
        sandbox.run(&format!("{} --set steps=60 --model model", FIT.replace("photos", "scans")));
    assert!(stderr.contains("values 20 to 106 as black to white\nClasses: `dim` 6, `lit` 6\n"), "{stderr}");
    for class in ["dim", "lit"] {
        sandbox.run(&format!("predict scans/{class} --model model --out out.csv"));
        assert!(sandbox.rows("out.csv").iter().all(|row| row["prediction"] == class));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_batch_that_cannot_fit_the_memory_is_refused() {
    let sandbox = sandbox();
    let output = std::process::Command::new("sh")
        .args(["-c", "ulimit -v 4000000 && exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_temper-sumaug")])
        .args("fit photos --model model --threads 1 --set backbone=none --set image_size=512".split(' '))
        .current_dir(sandbox.path(""))
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && stderr.contains("GB are free; lower it to"), "{stderr}");
}
