//! The studies.

use std::process::Stdio;

use temper_testing::{assert_near, files, number, wait_until};

use crate::sandbox;

#[test]
fn a_study_has_a_row_for_each_stage_and_a_report_with_pictures() {
    let sandbox = sandbox();
    let (stdout, _) = sandbox.run("tiny.toml --out run");
    assert!(stdout.contains("18 training images and 6 test images of 8 × 8 in 3 classes"), "{stdout}");
    let header = "network,per_class,start_k,stop_k,repeat,steps,test_error,tta_error,seconds";
    assert_eq!(sandbox.text("run/results.csv").lines().next(), Some(header));

    // 15 images make 2, 4 and 8 steps an epoch at K = 4, 2 and 1.
    let rows = sandbox.rows("run/results.csv");
    let stages: Vec<_> = rows
        .iter()
        .map(|row| {
            (["start_k", "stop_k", "steps"].map(|column| number(row, column)), !row["tta_error"].is_empty())
        })
        .collect();
    assert_eq!(
        stages,
        [
            ([4.0, 4.0, 4.0], false),
            ([4.0, 2.0, 12.0], true),
            ([4.0, 1.0, 28.0], false),
            ([1.0, 1.0, 16.0], false)
        ]
    );
    let page = sandbox.text("run/report.html");
    assert!(
        page.contains("data:image/png;base64,")
            && page.contains("K = 4, 2, 1")
            && !page.contains("published")
    );
    assert_eq!(image::open(sandbox.path("run/figures/mixed-images.png")).unwrap().height(), 3 * 8 + 2 * 2);
}

#[test]
fn every_variant_trains_in_its_own_way() {
    let sandbox = sandbox();
    let variants = [
        "start_k=2",
        "start_k=2 --set mixing=one-label",
        "start_k=2 --set mixing=uniform",
        "start_k=2 --set mixing=beta",
        "start_k=2 --set mixing=pixel-uniform",
        "start_k=2 --set mixing=pixel-beta --set tta_partners=batch",
        "start_k=1",
        "start_k=1 --set baseline=mixup",
        "start_k=1 --set baseline=cutmix",
        "start_k=1 --set flip=true",
    ];
    let mut losses = std::collections::BTreeSet::new();
    for (number, variant) in variants.iter().enumerate() {
        sandbox.run(&format!("tiny.toml --set network=mlp --set stop_k=2 --set {variant} --out run{number}"));
        assert!(
            losses.insert(sandbox.rows(&format!("run{number}/history.csv"))[0]["train_loss"].clone()),
            "{variant}"
        );
    }
}

#[test]
fn a_run_killed_within_a_later_stage_resumes_on_either_schedule() {
    for schedule in [
        "cosine --set stage_epochs=[1,2,12,2]",
        "plateau --set halve_after=[0,0,0,0] --set stop_after=[1,1,12,1]",
    ] {
        let sandbox = sandbox();
        let study = format!("tiny.toml --set start_k=4 --set checkpoint_seconds=0 --set schedule={schedule}");
        sandbox.run(&format!("{study} --threads 1 --out plain"));
        let mut child = sandbox
            .command(&format!("{study} --out run"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let in_second_stage = |(path, bytes): (&std::path::PathBuf, &Vec<u8>)| {
            path.ends_with("history.csv")
                && String::from_utf8_lossy(bytes)
                    .lines()
                    .filter(|line| line.split(',').nth(6) == Some("2"))
                    .count()
                    >= 3
        };
        wait_until("the second stage is under way", || {
            files(&sandbox.path("run")).iter().any(in_second_stage)
        });
        child.kill().unwrap();
        child.wait().unwrap();
        let (_, stderr) = sandbox.run(&format!("{study} --out run"));
        assert!(stderr.contains("1 to run"), "{stderr}");
        sandbox.assert_same_results("run", "plain");
    }
}

#[test]
fn the_event_file_has_a_record_for_each_row_of_the_history() {
    let sandbox = sandbox();
    sandbox.run("tiny.toml --set start_k=1 --set network=mlp --out run");
    let (_, bytes) = files(&sandbox.path("run"))
        .into_iter()
        .find(|(path, _)| path.to_string_lossy().contains("tfevents"))
        .unwrap();
    assert_eq!(bytes[..8], 26u64.to_le_bytes());
    let tag = b"\x0a\x0atrain_loss\x15";
    let logged = bytes
        .windows(tag.len() + 4)
        .filter_map(|window| window.strip_prefix(tag))
        .map(|value| f32::from_le_bytes(value.try_into().unwrap()).into());
    let expected: Vec<f64> =
        sandbox.rows("run/history.csv").iter().map(|row| number(row, "train_loss")).collect();
    assert_near(&logged.collect::<Vec<f64>>(), &expected, 1e-6, "losses");
}

#[test]
fn the_backends_agree() {
    let (sandbox, mut expected) = (sandbox(), None);
    let backends = [
        ("flex", cfg!(feature = "flex")),
        ("ndarray", cfg!(feature = "ndarray")),
        ("wgpu", cfg!(feature = "wgpu-untuned")),
    ];
    for (backend, _) in backends.into_iter().filter(|(_, compiled)| *compiled) {
        let settings =
            "--set start_k=2 --set stop_k=2 --set batch_size=8 --set learning_rate=0.01 --set flip=true";
        sandbox.run(&format!("tiny.toml {settings} --backend {backend} --out {backend}"));
        let losses: Vec<f64> = sandbox
            .rows(&format!("{backend}/history.csv"))
            .iter()
            .map(|row| number(row, "train_loss"))
            .collect();
        assert!(losses.len() == 2 && losses[1] < losses[0], "{losses:?}");
        assert_near(&losses, expected.get_or_insert(losses.clone()), 1e-3, backend);
    }
}

#[test]
fn the_gradual_cascade_lowers_k_by_one_and_fades_between() {
    let sandbox = sandbox();
    let run = |schedule: &str, start_k: usize| {
        let out = format!("{schedule}-{start_k}");
        sandbox.run(&format!(
            "tiny.toml --set schedule={schedule} --set start_k={start_k} --set record_every=1 --out {out}"
        ));
        sandbox.rows(&format!("{out}/history.csv"))
    };
    let mut ks = Vec::from_iter(run("gradual", 4).iter().map(|row| number(row, "k")));
    ks.dedup();
    assert_eq!(ks, [4.0, 3.0, 2.0, 1.0]);
    // From K = 2 the stages are the usual ones, and the fading begins after the first epoch.
    let [gradual, plain] = [run("gradual", 2), run("cosine", 2)];
    assert_eq!(gradual[0], plain[0]);
    assert_ne!(gradual[1]["train_loss"], plain[1]["train_loss"]);
}

#[test]
fn each_published_config_is_valid() {
    for (name, trials) in
        [("small", 6), ("cifar10", 24), ("cifar100", 16), ("cifar10-tta", 6), ("cifar100-tta", 6)]
    {
        assert!(
            sandbox().run(&format!("{name} --dry-run")).0.contains(&format!("# {trials} trials")),
            "{name}"
        );
    }
}

#[test]
fn bad_settings_are_named() {
    let sandbox = sandbox();
    let cases = [
        ("network=resnet", "`resnet` is none of wrn-DEPTH-WIDEN"),
        ("network=wrn-15-2", "the depth is 15"),
        ("network=lenet", "cannot be lenet: the side of LeNet's images is 8"),
        ("per_class=7", "has only 6 training images of class <b>"),
        ("start_k=0", "`start_k` must be from 1"),
        ("stop_k=8", "`stop_k` is above 4"),
        ("tta_lambda=0", "`tta_lambda` must be"),
        ("crop_padding=5", "`crop_padding` must be from 0 to 4"),
        ("precision=half", "only with `--backend wgpu`"),
        ("schedule=plateau --set per_class=1", "none for validation"),
    ];
    for (setting, words) in cases {
        sandbox.assert_refused(&format!("tiny.toml --set {setting}"), words);
    }
}
