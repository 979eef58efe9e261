//! The command `evaluate`.

mod page;

use std::path::Path;

use temper::evaluation::{Estimate, Metric};
use temper::table::Importance;
use temper::{Evaluation, ImageModel, TableModel};

use super::arguments::{Applied, Evaluate};
use super::{Input, ToolContext};
use crate::report::{self, Provenance};
use crate::table::{Row, write_csv};
use crate::{AtPath, Error, Result, atomic, console};

/// It marks a folder as an evaluation's, which a later one may replace.
const MANIFEST: &str = "evaluation.json";
const OWN_NAMES: [&str; 4] = ["results.csv", "importance.csv", "report.html", "figures"];
const FORMAT: u32 = 1;

/// All that an evaluation found.
struct Findings {
    evaluation: Evaluation,
    /// For a table.
    importance: Vec<Importance>,
    data_digest: String,
}

pub(super) fn run(arguments: &Evaluate, input: Input) -> Result<()> {
    let Applied { data, saved, .. } = &arguments.applied;
    let options = arguments.applied.table_options()?;
    arguments.out.iter().try_for_each(|folder| check_folder(folder))?;
    let context = ToolContext::new(&saved.machine)?;
    let bytes = std::fs::read(&saved.model).at(&saved.model)?;
    let findings = match input {
        Input::Tables => {
            let model = TableModel::from_bytes(&bytes, context.device()).at(&saved.model)?;
            let table = model.read(data, &options)?;
            let evaluation = model.evaluate(&table)?;
            Findings {
                evaluation,
                importance: model.importance(&table, |event| context.show(event))?,
                data_digest: table.digest(),
            }
        }
        Input::Images => {
            let model = ImageModel::from_bytes(&bytes, context.device()).at(&saved.model)?;
            let images = model.open(data)?;
            Findings {
                evaluation: model.evaluate_collection(&images, |event| context.show(event)).map_err(
                    |error| match error {
                        temper::Error::Mismatch(_) => {
                            Error::Data(format!("{}: {error}", data.display()).into())
                        }
                        other => other.into(),
                    },
                )?,
                importance: Vec::new(),
                data_digest: images.scored().fingerprint().map_err(temper::Error::from)?,
            }
        }
    };
    drop(context);

    let digest = temper_data::sha256([&bytes[..], findings.data_digest.as_bytes()]);
    let folder = arguments
        .out
        .clone()
        .unwrap_or_else(|| Path::new("runs").join(format!("evaluate-{}", &digest[..10])));
    let source = format!(
        "{} ({}), and the model {}",
        data.display(),
        census(&findings.evaluation, input),
        saved.model.display()
    );
    check_folder(&folder)?;
    let _lock = atomic::lock(&folder)?;
    let manifest = serde_json::json!({ "format_version": FORMAT, "program_version": env!("CARGO_PKG_VERSION"), "source": source, "digest": digest });
    atomic::write(&folder.join(MANIFEST), format!("{manifest:#}"))?;
    write_tables(&folder, &findings)?;

    let report = page::describe(&findings);
    let provenance = Provenance { data: &source, ..Provenance::default() };
    let page = report::write(&folder, &report, &provenance)?;
    console::print(format_args!("Data: {source}\n\n{}\nReport: {}", report.tables[0], page.display()));
    Ok(())
}

/// Refuses a folder in which a file of someone else's would be replaced.
fn check_folder(folder: &Path) -> Result<()> {
    let occupied = |difference: String| Err(Error::Occupied { folder: folder.to_owned(), difference });
    match OWN_NAMES.into_iter().find(|name| folder.join(name).exists()) {
        _ if folder.is_file() => occupied("is a file, not a folder".into()),
        Some(name) if !folder.join(MANIFEST).is_file() => {
            occupied(format!("holds no evaluation, and one would overwrite its {name}"))
        }
        _ => Ok(()),
    }
}

/// How many samples were scored and left out, in a phrase.
fn census(evaluation: &Evaluation, input: Input) -> String {
    let Evaluation { samples, unlabelled, of_unknown_classes, .. } = *evaluation;
    let left_out =
        [(unlabelled, "without a target"), (of_unknown_classes, "of classes that the model lacks")];
    let left_out = left_out
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("; {count} {why} left out"));
    format!(
        "{samples} {}{}",
        if input == Input::Tables { "rows" } else { "images" },
        String::from_iter(left_out)
    )
}

fn write_tables(folder: &Path, Findings { evaluation, importance, .. }: &Findings) -> Result<()> {
    let metrics = evaluation.metrics();
    let row = |model: &str, estimate: fn(&Metric) -> Estimate| {
        metrics.iter().fold(
            Row::new().with("model", model).with("samples", evaluation.samples),
            |row, metric| {
                let Estimate { value, low, high } = estimate(metric);
                row.with(metric.name, value)
                    .with(format!("{}_low", metric.name), low)
                    .with(format!("{}_high", metric.name), high)
            },
        )
    };
    let results = vec![row("model", |metric| metric.model), row("baseline", |metric| metric.baseline)];
    let columns = importance.iter().map(|Importance { column, rise, deviation }| {
        Row::new().with("column", column).with("importance", rise).with("deviation", deviation)
    });
    // An earlier evaluation of another kind of model has other files.
    let stale = ["importance.csv", "figures/reliability.svg", "figures/residuals.svg"];
    stale.iter().for_each(|name| drop(std::fs::remove_file(folder.join(name))));
    for (name, rows) in [("results.csv", results), ("importance.csv", columns.collect())] {
        if let Some(header) = rows.first().cloned() {
            atomic::write_with(&folder.join(name), |file| {
                write_csv(file, &header, rows.into_iter().map(Ok))
            })?;
        }
    }
    Ok(())
}
