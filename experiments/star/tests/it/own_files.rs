//! `fit` and `predict` on a user's files: the keys, the output, and what is never lost.

use std::fs;

use temper_testing::{Sandbox, number};

const FIT: &str = "--set hidden=[8] --set d=1 --set epochs=40 --set learning_rate=0.03";

/// With `model`, which was fitted on `houses.csv`, and what `fit` said.
fn fitted(keys: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-star"), "");
    let rows = (0..60).map(|row| {
        format!("{row:05};=owner {row};{}.500;{};{}\n", 1 + row % 9, row % 3, 100 * (row % 9) + 50)
    });
    fs::write(
        sandbox.path("houses.csv"),
        "id;line;area;zone;price\n1;x;900;0;0\n".to_owned() + &String::from_iter(rows),
    )
    .unwrap();
    let (_, stderr) = sandbox
        .run(&format!("fit houses.csv --model model {FIT} --set decimal=comma --set task=regression {keys}"));
    (sandbox, stderr)
}

#[test]
fn the_schema_is_printed_and_kept_and_answers_carry_their_rows_identifiers() {
    let (sandbox, said) = fitted("--set types.zone=category --set ignore=line");
    let schema = "Schema: header=true, separator=semicolon, decimal=comma, missing=auto\n  number: `area`, `price`\n  category: `zone`\n";
    assert!(said.contains(schema), "{said}");
    fs::write(sandbox.path("new.csv"), "Zone;area;line;ID\n1;2.500;=1+1;007\n\n2;8.500;;8\n").unwrap();
    let (predictions, _) = sandbox.run("predict new.csv --model model");
    let tails = Vec::from_iter(predictions.lines().map(|line| line.splitn(6, ',').last().unwrap()));
    assert_eq!(tails, ["line,id,input_line", "2,007,'=1+1", "4,8,"]);
    sandbox.run("predict new.csv --model model --out out.csv");
    sandbox.run("predict new.csv --model model --set decimal=point --out small.csv");
    let answer = |file, row: usize| number(&sandbox.rows(file)[row], "prediction");
    assert!(answer("out.csv", 1) > answer("out.csv", 0) + 300.0 && answer("small.csv", 1) < 300.0);

    sandbox.assert_refused("fit houses.csv --model other", "line 3, `area`: the mark in 1.500");
    sandbox.assert_refused(
        "--data houses.csv --set decimal=semi",
        "--set decimal=semi: `decimal`: expected auto, point or comma",
    );
    sandbox.assert_refused(
        "fit houses.csv --model other --set types.zone=word",
        "`types`: unknown variant `word`",
    );
    sandbox.assert_refused("--set ignore=CRIM", "`ignore` is only for a table that is given with --data");
    let study = "--data houses.csv --set decimal=comma --set types.zone=category --set missing=-1 --set task=regression";
    sandbox.run(&format!("{study} {FIT} --set repeats=1 --set methods=ensemble --out run"));
    assert!(sandbox.run("run/config.toml --out run").1.contains("1 already finished"));
}

#[test]
fn predictions_replace_only_predictions() {
    let (sandbox, _) = fitted("");
    fs::write(sandbox.path("new.csv"), "area,zone\n2500,1\n").unwrap();
    fs::write(sandbox.path("scores.csv"), "prediction,truth\n1,2\n").unwrap();
    fs::write(sandbox.path("photo.png"), b"\x89PNG\r\n").unwrap();
    for kept in ["houses.csv", "new.csv", "model", "scores.csv", "photo.png"] {
        sandbox
            .assert_refused(&format!("predict new.csv --model model --out {kept}"), "so it is not replaced");
    }
    fs::write(sandbox.path("out.csv"), "").unwrap();
    fs::write(sandbox.path("out.csv.partial"), "mine").unwrap();
    sandbox.run("predict houses.csv --model model --out out.csv");
    sandbox.run("predict new.csv --model model --out out.csv");
    assert_eq!((sandbox.rows("out.csv").len(), &*sandbox.text("out.csv.partial")), (1, "mine"));
    sandbox.assert_refused("predict scores.csv --model model --out out.csv", "missing: `area`");
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_permissions_and_a_log_its_lines() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (sandbox, _) = fitted("");
    fs::write(sandbox.path("out.csv"), "").unwrap();
    fs::set_permissions(sandbox.path("out.csv"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("out.csv", sandbox.path("link.csv")).unwrap();
    sandbox.run("predict houses.csv --model model --out link.csv");
    assert!(sandbox.path("link.csv").is_symlink());
    assert_eq!(fs::metadata(sandbox.path("out.csv")).unwrap().permissions().mode() & 0o777, 0o640);

    for out in ["/dev/stdout", "/dev/fd/1"] {
        fs::write(sandbox.path("log"), "earlier\n").unwrap();
        let log = fs::File::options().append(true).open(sandbox.path("log")).unwrap();
        let mut predict = sandbox.command(&format!("predict houses.csv --model model --out {out}"));
        assert!(predict.stdout(log).output().unwrap().status.success());
        assert_eq!(sandbox.text("log"), "earlier\n".to_owned() + &sandbox.text("out.csv"));
    }
}

#[test]
fn a_diverged_fit_keeps_the_old_model_and_a_damaged_model_is_refused() {
    let (sandbox, _) = fitted("");
    let mut model = fs::read(sandbox.path("model")).unwrap();
    for rate in ["1e3", "1e30"] {
        let fit = format!(
            "fit houses.csv --model model {FIT} --set decimal=comma --set task=regression --set learning_rate={rate}"
        );
        let (_, stderr) = sandbox.finish(&fit, false);
        assert!(stderr.contains("diverged") && fs::read(sandbox.path("model")).unwrap() == model, "{stderr}");
    }
    let last = model.len() - 4;
    model[last] ^= 1;
    fs::write(sandbox.path("damaged"), model).unwrap();
    sandbox.assert_refused("predict houses.csv --model damaged", "do not match their checksum");
}

/// Today's rules would leave the table's counter out, join its towns, keep its `Na` and read its dates.
#[test]
fn what_format_1_stored_of_an_untidy_table_gives_its_old_answers() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-star"), "");
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/untidy"));
    sandbox.run("predict table.csv --model model.temper --out found.csv");
    sandbox.assert_alike("found.csv", "predictions.csv");
    let (_, stderr) = sandbox.run("tiny.toml --data table.csv");
    assert!(stderr.contains("1 to run") && stderr.contains("has format 1"), "{stderr}");
    sandbox.assert_alike("runs/star-49becf39a0/results.csv", "results.csv");
    assert!(
        sandbox.run("tiny.toml --data table.csv --out runs/star-49becf39a0").1.contains("2 already finished")
    );
    assert!(sandbox.run("tiny.toml --data table.csv").0.contains("`serial` (row numbers)"));

    let mut model = fs::read(sandbox.path("model.temper")).unwrap();
    let last = model.len() - 4;
    model[last..].copy_from_slice(&f32::NAN.to_le_bytes());
    fs::write(sandbox.path("damaged"), model).unwrap();
    sandbox.assert_refused("predict table.csv --model damaged", "it is damaged");
}

#[test]
fn what_format_2_stored_gives_its_answers() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_temper-star"), "");
    sandbox.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2"));
    sandbox.run("predict table.csv --model model.temper --out found.csv");
    sandbox.assert_alike("found.csv", "predictions.csv");
    assert!(sandbox.run("run/config.toml --out run").1.contains("1 already finished"));
    sandbox.assert_alike("run/results.csv", "results.csv");
    for model in ["out-of-fold/star", "out-of-fold/fuzzy"] {
        sandbox.run(&format!("predict out-of-fold/rows.csv --model {model}.temper --out found.csv"));
        sandbox.assert_alike("found.csv", &format!("{model}.csv"));
    }
}

#[test]
fn evaluate_scores_the_predictions_beside_the_training_mean_and_replaces_only_its_own_folder() {
    let (sandbox, _) = fitted("");
    fs::write(
        sandbox.path("new.csv"),
        "PRICE;zone;area\n150;1;2.500\n;1;3.500\n750;2;8.500\n1.050;0;9.500\n",
    )
    .unwrap();
    sandbox.run("predict new.csv --model model --out out.csv");
    let (stdout, _) = sandbox.run("evaluate new.csv --model model --out scores");
    assert!(stdout.contains("3 rows; 1 without a target left out"), "{stdout}");

    let truth = [(0, 150.0), (2, 750.0), (3, 1050.0)];
    let mean_error = |answer: &dyn Fn(usize) -> f64| {
        truth.iter().map(|(row, price)| (answer(*row) - price).abs()).sum::<f64>() / 3.0
    };
    let training_mean = (0..60).map(|row| f64::from(100 * (row % 9) + 50)).sum::<f64>() / 61.0;
    let expected = [
        mean_error(&|row| number(&sandbox.rows("out.csv")[row], "prediction")),
        mean_error(&|_| training_mean),
    ];
    for (row, (name, mae)) in
        sandbox.rows("scores/results.csv").iter().zip(["model", "baseline"].into_iter().zip(expected))
    {
        assert!(
            row["model"] == name && (number(row, "mae") - mae).abs() < 1e-2 && number(row, "mae_low") < mae,
            "{row:?}"
        );
    }
    assert_eq!(sandbox.rows("scores/importance.csv")[0]["column"], "area");
    assert!(sandbox.text("scores/report.html").contains(&sandbox.text("scores/figures/residuals.svg")));

    sandbox.run("evaluate houses.csv --model model --out scores");
    fs::write(sandbox.path("results.csv"), "mine").unwrap();
    sandbox.assert_refused("evaluate new.csv --model model --out .", "would overwrite its results.csv");
    fs::write(sandbox.path("new.csv"), "zone;area\n1;2.500\n").unwrap();
    sandbox.assert_refused("evaluate new.csv --model model", "the target `price` is missing or empty");
}
