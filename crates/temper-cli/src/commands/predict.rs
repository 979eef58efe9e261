//! The command `predict`.

use std::collections::HashSet;
use std::path::Path;

use temper::evaluation::decimals;
use temper::table::Part;
use temper::{ImageModel, Output, Prediction, TableModel};
use temper_data::dataset::Outcome;
use temper_data::photos;
use temper_data::table::{Kind, date_text};

use super::arguments::{Applied, Predict};
use super::{Input, ToolContext};
use crate::predictions::{self, PredictionWriter};
use crate::{AtPath, Error, Failure, Result};

pub(super) fn run(arguments: &Predict, input: Input) -> Result<()> {
    let Applied { data, saved, .. } = &arguments.applied;
    let options = arguments.applied.table_options()?;
    let context = ToolContext::new(&saved.machine)?;
    match input {
        Input::Tables => {
            let model = TableModel::load(&saved.model, context.device())?;
            write(arguments, |out| of_table(&model, data, &options, &context, out))
        }
        Input::Images => {
            let model = ImageModel::load(&saved.model, context.device())?;
            write(arguments, |out| of_images(&model, data, &context, out))
        }
    }
}

/// Opens the output, and puts it in its place if `fill` succeeds.
fn write(
    arguments: &Predict,
    fill: impl FnOnce(&mut PredictionWriter<'_>) -> std::result::Result<(), Failure>,
) -> Result<()> {
    let objection = |old: &Path| {
        let is_data = arguments
            .applied
            .data
            .canonicalize()
            .is_ok_and(|data| old.canonicalize().is_ok_and(|old| old == data));
        let is_replaceable = !is_data && predictions::are_in(old)?;
        Ok((!is_replaceable)
            .then_some("it holds something other than earlier predictions, so it is not replaced"))
    };
    let mut output =
        arguments.out.as_ref().map_or_else(|| Ok(Output::standard()), |out| Output::open(out, objection))?;
    let path = output.path().to_owned();
    let mut out = PredictionWriter::new(output.writer());
    let outcome = fill(&mut out).and_then(|()| out.flush());
    if out.has_failed { outcome.at(&path) } else { outcome.map_err(Error::Data) }?;
    drop(out);
    Ok(output.finish()?)
}

fn answer_columns(classes: &[String]) -> impl Iterator<Item = String> {
    ["prediction".to_owned()].into_iter().chain(classes.iter().map(|class| format!("probability_{class}")))
}

/// How an answer is written.
#[derive(Clone, Copy)]
struct Notation {
    decimals: usize,
    is_date: bool,
}

impl Notation {
    const SHARES: Self = Self { decimals: 6, is_date: false };

    fn of(model: &TableModel) -> Self {
        let Outcome::Amount { deviation, .. } = model.encoder().outcome() else { return Self::SHARES };
        let is_date = model.encoder().schema().target().is_some_and(|target| target.kind == Kind::Date);
        Self { decimals: decimals(*deviation, 6), is_date }
    }

    fn write(
        self,
        prediction: Prediction<'_>,
        out: &mut PredictionWriter<'_>,
    ) -> std::result::Result<(), Failure> {
        match prediction {
            Prediction::Class { label, probabilities, spread } => {
                out.text(label)?;
                probabilities.iter().chain(&spread).try_for_each(|number| self.write_number(*number, out))
            }
            Prediction::Amount { value, spread, interval } => {
                self.write_amount(value, out)?;
                spread.into_iter().try_for_each(|spread| self.write_number(spread, out))?;
                interval.into_iter().flatten().try_for_each(|end| self.write_amount(end, out))
            }
        }
    }

    fn write_amount(self, value: f64, out: &mut PredictionWriter<'_>) -> std::result::Result<(), Failure> {
        if self.is_date { out.text(&date_text(value)) } else { self.write_number(value, out) }
    }

    fn write_number(self, number: f64, out: &mut PredictionWriter<'_>) -> std::result::Result<(), Failure> {
        out.number(format_args!("{number:.*}", self.decimals))
    }
}

/// For each row its answer, its unusual columns, its line, and its identifiers.
fn of_table(
    model: &TableModel,
    path: &Path,
    options: &temper::Options,
    context: &ToolContext,
    out: &mut PredictionWriter<'_>,
) -> std::result::Result<(), Failure> {
    let notation = Notation::of(model);
    let mut rows = 0;
    let mut imputed = 0;
    let mut unusual_rows = 0;
    let mut remarks = Vec::new();
    model.predict_file(path, options, |part| {
        if rows == 0 {
            out.header(table_header(&part))?;
            remarks = part.table.remarks().to_vec();
        }
        let identifiers = Vec::from_iter(part.table.identifiers());
        for (place, (row, prediction)) in part.rows.clone().zip(part.predictions.iter()).enumerate() {
            notation.write(prediction, out)?;
            let unusual = Vec::from_iter(part.predictions.unusual(place));
            unusual_rows += usize::from(!unusual.is_empty());
            out.text(&unusual.join("; "))?;
            out.number(part.table.lines()[row])?;
            identifiers.iter().try_for_each(|column| out.text(&column.text(row).unwrap_or_default()))?;
            out.end_row()?;
        }
        rows += part.rows.len();
        imputed += part.predictions.imputed();
        Ok::<_, Failure>(())
    })?;
    let unusual = (unusual_rows > 0).then(|| format!("rows with cells named in `unusual`: {unusual_rows}"));
    let remarks =
        imputation(imputed).into_iter().chain(unusual).chain(remarks).map(|remark| format!("; {remark}"));
    context.note(format_args!("Data: {rows} rows{}", String::from_iter(remarks)));
    Ok(())
}

/// A remark on so many `imputed` cells, if there are any.
pub(super) fn imputation(imputed: usize) -> Option<String> {
    (imputed > 0).then(|| format!("missing cells and unseen categories imputed: {imputed}"))
}

fn table_header(part: &Part<'_>) -> Vec<String> {
    let mut names = Vec::from_iter(answer_columns(part.predictions.classes()));
    if let Some(Prediction::Class { spread: Some(_), .. } | Prediction::Amount { spread: Some(_), .. }) =
        part.predictions.get(0)
    {
        names.push("spread".into());
    }
    if let Some(Prediction::Amount { interval: Some(_), .. }) = part.predictions.get(0) {
        names.extend(["lower", "upper"].map(String::from));
    }
    names.extend(["unusual", "line"].map(String::from));
    let mut taken = HashSet::<String>::from_iter(names.iter().cloned());
    for column in part.table.identifiers() {
        let mut name = column.name().to_owned();
        while !taken.insert(name.clone()) {
            name.insert_str(0, "input_");
        }
        names.push(name);
    }
    names
}

/// For each image its file and its answer.
fn of_images(
    model: &ImageModel,
    path: &Path,
    context: &ToolContext,
    out: &mut PredictionWriter<'_>,
) -> std::result::Result<(), Failure> {
    let photos::Listing { images, others } = photos::list(path)?;
    if let Some(first) = others.first() {
        context.note(format_args!(
            "{} files that are not images are passed over, such as {}",
            others.len(),
            first.display()
        ));
    }
    let mut done = 0;
    model.predict_files(&images, |files, predictions| {
        if done == 0 {
            out.header(["file".to_owned()].into_iter().chain(answer_columns(predictions.classes())))?;
        }
        for (file, prediction) in files.iter().zip(predictions.iter()) {
            out.text(&file.display().to_string())?;
            Notation::SHARES.write(prediction, out)?;
            out.end_row()?;
        }
        done += files.len();
        context.reached(done as f64 / images.len() as f64);
        Ok(())
    })
}
