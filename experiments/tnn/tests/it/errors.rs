//! Bad input gives one line that names the cause, and changes no file.

use std::fs;

use crate::sandbox;

#[test]
fn bad_settings() {
    let sandbox = sandbox();
    fs::write(sandbox.path("typo.toml"), "epochs = 2\n\nlearnig_rate = 0.1\n").unwrap();
    fs::write(sandbox.path("zero.toml"), "epochs = 2\nranks = [0]\n").unwrap();
    fs::write(sandbox.path("broken.toml"), "epochs = 2\nranks = [4,\nwidths = 3").unwrap();
    let cases = [
        ("typo.toml", "typo.toml, line 3: unknown key `learnig_rate`; the nearest is `learning_rate`"),
        ("zero.toml", "zero.toml, line 2: `ranks` must be from 1 to the width, 28, or \"full\", not 0"),
        ("broken.toml", "broken.toml, line 3: not valid TOML"),
        ("gapp", "nor one of the published configs (gap, "),
        ("--set rank=4", "the nearest is `ranks`"),
        ("--set epsilon=-0.1", "--set epsilon=-0.1: `epsilon` must be from 0 to below 0.5"),
        ("--set epsilon=nan", "`epsilon` must be"),
        ("--set epochs=many", "`epochs`: invalid type"),
        ("--set epochs", "write KEY=VALUE"),
        ("--set optimizer=lbfgs", "expected `adam` or `sgd`"),
        ("--set ranks=[4,full]", "need quotes"),
        ("--set ranks=[4,4]", "lists 4 twice"),
        ("--set ranks=[]", "must list 1 to"),
        ("--set widths=1000000", "from 1 to 2048"),
        ("--set repeats=1000000000000", "the limit is 100000"),
        ("--set seed=-1", "`seed`"),
        ("--set digits=[3,11]", "no training image with that label"),
        ("--set train_sizes=801", "asks for 801 images, but the embedded sample of MNIST has only 800"),
    ];
    for (arguments, words) in cases {
        sandbox.assert_refused(arguments, words);
    }
}

#[test]
fn bad_data() {
    let sandbox = sandbox();
    sandbox.assert_refused("gap --data nowhere", "nowhere: ");
    sandbox.write_images("data", 0);
    let path = sandbox.path("data/train-images-idx3-ubyte");
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..100]).unwrap();
    sandbox.assert_refused("gap --data data", "train-images-idx3-ubyte: the file is truncated");
    bytes[4..8].copy_from_slice(&1_000_000_000u32.to_be_bytes());
    fs::write(&path, bytes).unwrap();
    sandbox.assert_refused("gap --data data", "claims the shape [1000000000, 4, 5]");
}

#[test]
fn a_folder_that_belongs_to_something_else() {
    let sandbox = sandbox();
    for (folder, shade) in [("data", 0), ("moved", 0), ("other", 1)] {
        sandbox.write_images(folder, shade);
    }
    let run = "tiny.toml --set train_sizes=4 --out run";
    sandbox.run(&format!("{run} --data data"));
    sandbox.run(&format!("{run} --data moved --set checkpoint_seconds=5"));
    sandbox.assert_refused(&format!("{run} --data data --set epochs=3"), "`epochs` is 2 there and 3 here");
    sandbox.assert_refused(&format!("{run} --data data --seed 1"), "`seed` is 0 there and 1 here");
    sandbox.assert_refused(&format!("{run} --data other"), "the data differ");

    fs::write(sandbox.path("run/run.json"), r#"{"format_version": 9}"#).unwrap();
    sandbox.assert_refused(&format!("{run} --data data"), "has run format 9");
    fs::write(sandbox.path("data/results.csv"), "a user's own").unwrap();
    sandbox.assert_refused("tiny.toml --out data", "would overwrite its results.csv");
    sandbox.assert_refused("tiny.toml --out tiny.toml", "is a file");
}

#[test]
fn a_backend_that_is_not_there() {
    let words = if cfg!(feature = "wgpu-untuned") {
        "wgpu has no adapter 99; use wgpu:0"
    } else {
        "build again with `--features wgpu`"
    };
    sandbox().assert_refused("--backend wgpu:99", words);
}

#[test]
#[cfg(all(feature = "wgpu-untuned", target_os = "linux"))]
fn wgpu_without_a_driver() {
    let sandbox = sandbox();
    let hidden = [
        ("VK_ICD_FILENAMES", "none"),
        ("VK_DRIVER_FILES", "none"),
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "none"),
    ];
    let output = sandbox.command("--backend wgpu").envs(hidden).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && stderr.contains("wgpu finds no adapter; install"), "{stderr}");
}
