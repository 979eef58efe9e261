//! `fit`, and the sizes that suit photos.

use std::fs::File;

use temper_data::npz::NpzWriter;
use temper_testing::{Sandbox, files, number, values, wait_until};

const FIT: &str = "fit photos.npz --set network=small-cnn --set epochs=12 --set batch_size=8";

/// With `photos.npz`: 60 noisy images, of which the second class's are 0.2 redder.
pub(crate) fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-robust"), "");
    let mut file = NpzWriter::new(File::create(sandbox.path("photos.npz")).unwrap());
    let noise = values(60 * 192, 0).into_iter().enumerate();
    let is_red = |place: usize| place / 192 % 2 == 1 && place % 192 < 64;
    let pixels = noise.map(|(place, noise)| 0.4 + 0.1 * noise + 0.2 * f32::from(is_red(place)));
    file.array("X", &[60, 3, 8, 8], pixels.map(Ok)).unwrap();
    file.array("y", &[60], (0..60_i64).map(|image| Ok(image % 2))).unwrap();
    file.finish().unwrap();
    sandbox
}

#[test]
fn photos_are_trained_and_attacked_at_eight_grey_levels() {
    let sandbox = sandbox();
    let (_, stderr) = sandbox.run(&format!("{FIT} --model model"));
    let scores = "12 validation images: 100.0 % (75.8 to 100.0) clean, and 100.0 % (75.8 to 100.0) under APGD-CE at ε = 8/255";
    assert!(stderr.contains(scores), "{stderr}");
    sandbox.run("evaluate photos.npz --model model --out scores");
    assert_eq!(number(&sandbox.rows("scores/results.csv")[0], "accuracy"), 1.0);

    sandbox.run(
        "attack --model model --data photos.npz --set attacks=fgsm --set check_gradients=false --out attack",
    );
    sandbox.run("--data photos.npz --set trainings=fast --set attacks=fgsm --set batch_size=8 --out study");
    for run in ["attack", "study"] {
        let levels = sandbox
            .rows(&format!("{run}/results.csv"))
            .into_iter()
            .map(|row| 255.0 * number(&row, "epsilon"));
        assert!(levels.eq([2.0, 4.0, 8.0]));
    }
    assert!(sandbox.text("study/config.toml").contains("train_epsilon = 0.03137"));
    sandbox.run("study/config.toml --out study");
}

#[test]
fn a_collapsed_model_is_a_failure_and_is_not_saved() {
    let sandbox = sandbox();
    let sizes = "--set train_epsilon=0.4 --set ramp_share=0";
    let (_, stderr) = sandbox.finish(
        &format!(
            "{FIT} {sizes} --set training=trades --set trades_beta=1e6 --set learning_rate=0.3 --model model"
        ),
        false,
    );
    assert!(stderr.contains("error: training collapsed") && !sandbox.path("model").exists(), "{stderr}");
    let study = format!(
        "--data photos.npz {sizes} --set trainings=pgd --set train_steps=2 --set batch_size=8 --set save_models=true --out run"
    );
    let (_, stderr) = sandbox.finish(&study, false);
    assert!(stderr.contains("training collapsed") && sandbox.rows("run/results.csv").is_empty(), "{stderr}");
    assert!(!files(&sandbox.path("run")).keys().any(|path| path.ends_with("model.temper")));
}

#[test]
fn a_killed_fit_goes_on_to_the_same_model() {
    let sandbox = sandbox();
    let fit = format!("{FIT} --set epochs=40 --set checkpoint_seconds=0 --model");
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
    for run in ["whole", "cut"] {
        sandbox.run(&format!("evaluate photos.npz --model {run}/model --out {run}/scores"));
    }
    assert_eq!(sandbox.rows("cut/scores/results.csv"), sandbox.rows("whole/scores/results.csv"));
}
