//! `certify`, and the trainings for it.

use temper_testing::number;

use crate::onnx::{is_bright, shade};

/// The model calls an image bright if its first channel's mean is over ½, so that distance is the exact radius in L∞.
#[test]
fn proofs_and_attacks_meet_on_a_linear_model() {
    let sandbox = crate::onnx::sandbox("Sigmoid", is_bright);
    let certify = "certify --model model.onnx --data data.npz --set mean=[0.5,0,0] --set epsilons=[0.1,0.2]";
    let (stdout, _) = sandbox.run(&format!("{certify} --out run"));
    let safe =
        |epsilon: f64| (0..40).filter(|image| f64::from(shade(*image) - 0.5).abs() > epsilon).count() as f64;
    assert!(
        sandbox
            .text("run/results.csv")
            .starts_with("method,norm,epsilon,samples,clean_correct,certified_correct")
    );
    for (file, column, rows) in [("results", "certified_correct", 4), ("attacks", "robust_correct", 2)] {
        let found = sandbox.rows(&format!("run/{file}.csv"));
        assert!(
            found.len() == rows
                && found.iter().all(|row| number(row, column) == safe(number(row, "epsilon")))
        );
    }
    assert!(
        stdout.contains("proved right on 60.0 % of the images and is wrong or can be misled on 40.0 %"),
        "{stdout}"
    );
    let (_, stderr) = sandbox.finish(&format!("{certify} --set fail_below=0.7 --out run"), false);
    assert!(stderr.contains("the certified accuracy is 0.600"), "{stderr}");
}

#[test]
fn an_operator_without_bounds_points_to_smoothing_which_is_labelled() {
    let sandbox = crate::onnx::sandbox("Tanh", is_bright);
    let certify = "certify --model model.onnx --data data.npz --set mean=[0.5,0,0] --set samples=4";
    sandbox.assert_refused(certify, "bounds cannot pass through Tanh; smoothing takes any network");
    sandbox.assert_refused(&format!("{certify} --set methods=lipschitz"), "needs a single t-NN");
    let (stdout, _) = sandbox.run(&format!("{certify} --set methods=smoothing --set draws=200 --out run"));
    assert!(stdout.contains("the smoothed classifier is certified"), "{stdout}");
    let rows = sandbox.rows("run/results.csv");
    assert!(rows.iter().map(|row| number(row, "epsilon")).eq([0.125, 0.25, 0.5]));
    // With 200 draws no radius reaches 0.5.
    assert!(number(&rows[0], "certified_correct") > 0.0 && number(&rows[2], "certified_correct") == 0.0);
}

#[test]
fn training_on_bounds_makes_intervals_prove_what_they_otherwise_do_not() {
    let sandbox = crate::fit::sandbox();
    let keys = "--set batch_size=8 --set epochs=25";
    let certified = |training: &str| {
        sandbox.run(&format!(
            "fit photos.npz {keys} --set network=small-cnn --set training={training} --model {training}"
        ));
        sandbox.run(&format!("certify --model {training} --data photos.npz --set methods=ibp --set epsilons=8/255 --set attacks=[] --out {training}-run"));
        number(&sandbox.rows(&format!("{training}-run/results.csv"))[0], "certified_correct")
    };
    let [noise, ibp, crown_ibp] = ["noise", "ibp", "crown-ibp"].map(certified);
    assert!(noise < 30.0 && ibp.min(crown_ibp) > 54.0, "{noise} {ibp} {crown_ibp}");

    let study = format!("--data photos.npz {keys} --set trainings=ibp --set attacks=fgsm");
    sandbox.run(&format!("{study} --out study"));
    for row in sandbox.rows("study/results.csv") {
        assert!((1.0..=number(&row, "robust_correct")).contains(&number(&row, "certified_correct")));
    }
    sandbox.assert_refused(&format!("{study} --set networks=wrn-10-1"), "trains only small-cnn");
    sandbox.assert_refused(&format!("{study} --set start_k=2"), "needs start_k = 1");
}
