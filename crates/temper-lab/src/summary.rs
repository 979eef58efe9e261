//! Gathering the finished trials into the run folder's tables, figures and report.

use std::path::{Path, PathBuf};

use crate::folder::{Outcome, rows_of};
use crate::study::Study;
use crate::{Experiment, Findings, Row, Table};
use temper_cli::report::{self, Provenance, StudyRecord};
use temper_cli::{AtPath, Error, Result};
use temper_cli::{atomic, console};

/// About the most rows of one trial's history that a report is given.
const MAX_REPORTED_EPOCHS: usize = 300;

/// Writes the files that cover all trials finished so far, by any process, and prints the tables. Returns why
/// the results do not pass, if they do not.
pub(crate) fn write<E: Experiment>(study: &Study<E>) -> Result<Option<String>> {
    let folder = &study.folder;
    let _lock = atomic::lock(folder)?;
    let (mut results, mut all_details, mut histories) = (Table::default(), Table::default(), Vec::new());
    let (mut devices, mut failures) = (Vec::new(), Vec::new());
    let mut total_seconds = 0.0;
    for (index, trial) in study.trials.iter().enumerate() {
        let files = study.trial_folder(index);
        match files.outcome()? {
            Some(Outcome::Finished { rows, device, details, seconds }) => {
                // The rows of one trial share its time.
                total_seconds += seconds
                    .unwrap_or(rows.iter().filter_map(|row| row.number("seconds")).fold(0.0, f64::max));
                all_details.0.extend(details);
                results.0.extend(rows);
                histories.push(files.history_path());
                devices.push(device);
            }
            Some(Outcome::Failed { cause }) => failures.push(format!("{}: {cause}", E::coordinates(trial))),
            None => {}
        }
    }
    devices.sort();
    devices.dedup();

    let coordinates = study.trials.first().map(E::coordinates).unwrap_or_default();
    let history = thinned(&histories)?;
    write_csv(&folder.join("results.csv"), &coordinates, &results, results.0.iter().cloned().map(Ok))?;
    write_csv(
        &folder.join("history.csv"),
        &coordinates,
        &history,
        histories.iter().flat_map(|path| rows_of(path)),
    )?;

    let record = StudyRecord {
        program: format!("temper-{} {}", E::NAME, env!("CARGO_PKG_VERSION")),
        devices,
        command: study.settings.command(study.backend),
        settings: study.settings.to_toml(),
        finished: histories.len(),
        total: study.trials.len(),
        seconds: total_seconds,
        failures,
    };
    let report = E::report(
        &study.settings.config,
        &study.data.data,
        Findings { results: &results, history: &history, details: &all_details, device: &study.device },
    )
    .map_err(Error::Data)?;
    let StudyRecord { finished, total, .. } = record;
    let page = report::write(folder, &report, &Provenance { data: &study.data.source, study: Some(record) })?;
    report.verdict.iter().for_each(|verdict| console::print(format_args!("\n{verdict}")));
    report.headline.iter().chain(&report.tables).for_each(|table| console::print(format_args!("\n{table}")));
    if finished < total {
        console::print(format_args!("Only {finished} of {total} trials are finished."));
    }
    console::print(format_args!("Report: {}", page.display()));
    Ok(report.failure)
}

/// Evenly spaced rows of each history, with its first and its last.
fn thinned(histories: &[PathBuf]) -> Result<Table> {
    let mut kept = Vec::new();
    for path in histories {
        let last = csv::Reader::from_path(path).at(path)?.byte_records().count().saturating_sub(1);
        let stride = last.div_ceil(MAX_REPORTED_EPOCHS).max(1);
        for (_, row) in rows_of(path).enumerate().filter(|(index, _)| index % stride == 0 || *index == last) {
            kept.push(row?);
        }
    }
    Ok(Table(kept))
}

/// Writes `rows` under the columns of `coordinates` and of the rows in `sample`.
fn write_csv(
    path: &Path,
    coordinates: &Row,
    sample: &Table,
    rows: impl Iterator<Item = Result<Row>>,
) -> Result<()> {
    let header = sample.0.iter().fold(coordinates.clone(), Row::join);
    atomic::write_with(path, |file| temper_cli::table::write_csv(file, &header, rows))
}
