//! `attack` on PyTorch's weights. Each folder in `fixtures` has generated images and a network that PyTorch
//! trained on them. The counts are PyTorch's, clean and under FGSM.

use std::fs;

use temper_testing::{Sandbox, number};

const ATTACK: &str = "attack --model weights.pt --data images --set image_size=8 --set attacks=fgsm --set check_gradients=false";

fn sandbox(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-robust"), "");
    sandbox.copy_in(format!("{}/tests/fixtures/{fixture}", env!("CARGO_MANIFEST_DIR")));
    sandbox
}

fn counts(sandbox: &Sandbox, keys: &str, out: &str) -> Vec<f64> {
    sandbox.run(&format!("{ATTACK} {keys} --out {out}"));
    let rows = sandbox.rows(&format!("{out}/results.csv"));
    [number(&rows[0], "clean_correct")]
        .into_iter()
        .chain(rows.iter().map(|row| number(row, "robust_correct")))
        .collect()
}

#[test]
fn the_weights_give_their_normalisation_channels_and_outputs() {
    for (fixture, keys, expected) in [
        (
            "dropped-tensors",
            "--set arch=small-cnn --set epsilons=[0.05,0.1,0.15]",
            &[40.0, 40.0, 29.0, 14.0][..],
        ),
        ("left-over-tensors", "--set arch=wrn-10-1 --set epsilons=0.1", &[18.0, 14.0]),
        ("shape-from-folder", "--set arch=small-cnn --set epsilons=0.05", &[18.0, 18.0]),
        ("missing-class", "--set arch=small-cnn --set epsilons=0.05", &[18.0, 18.0]),
        ("class-order", "--set arch=small-cnn --set epsilons=0.05", &[36.0, 35.0]),
    ] {
        assert_eq!(counts(&sandbox(fixture), keys, "run"), expected, "{fixture}");
    }
    sandbox("dropped-tensors").assert_refused(
        &format!("{ATTACK} --set arch=small-cnn --set mean=0.9"),
        "the weights hold their own",
    );
}

#[test]
fn classes_lists_the_folders_and_a_renamed_one_is_no_finished_run() {
    let sandbox = sandbox("missing-class");
    let keys = "--set arch=small-cnn --set epsilons=0.05";
    counts(&sandbox, keys, "run");
    let rename = |from: &str, to: &str| fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    // The empty folder keeps its place among names that are no numbers.
    (0..4).for_each(|class| rename(&format!("images/{class}"), &format!("images/class-{class}")));
    assert_eq!(counts(&sandbox, keys, "named"), [18.0, 18.0]);
    fs::remove_dir_all(sandbox.path("images/class-2")).unwrap();
    [(0, 0), (1, 1), (3, 2)]
        .iter()
        .for_each(|(from, to)| rename(&format!("images/class-{from}"), &format!("images/{to}")));
    sandbox.assert_refused(&format!("{ATTACK} {keys} --out run"), "the data differ");
    rename("images/2", "images/-ant");
    sandbox.assert_refused(
        &format!("{ATTACK} {keys}"),
        "`classes` must list the folders in the order of the 4 outputs",
    );
    assert_eq!(counts(&sandbox, &format!("{keys} --set classes=[0,1,2,\"-ant\"]"), "listed"), [18.0, 18.0]);
}

#[test]
fn an_order_that_the_models_answers_speak_against_is_not_scored() {
    let sandbox = sandbox("dropped-tensors");
    fs::rename(sandbox.path("images/ant"), sandbox.path("images/emmet")).unwrap();
    sandbox.assert_refused(&format!("{ATTACK} --set arch=small-cnn"), "would fit emmet, bee, cat, dog");
}

/// `fixtures/format-1` was written by the first release, which left the weights' normalisation out.
#[test]
fn a_stored_attack_goes_on_as_it_began() {
    let sandbox = sandbox("dropped-tensors");
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1"));
    let (_, stderr) = sandbox.run("attack run/config.toml --out run");
    assert!(stderr.contains("1 already finished") && stderr.contains("has format 1"), "{stderr}");
    sandbox.assert_alike("run/results.csv", "results.csv");
}

#[test]
fn an_epsilon_that_greys_every_image_is_not_trained_with() {
    sandbox("format-1").assert_refused("--set train_epsilon=8", "for 8 grey levels write \"8/255\"");
}
