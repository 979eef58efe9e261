//! The command `predict`.

use std::collections::HashSet;
use std::path::Path;

use temper::evaluation::decimals;
use temper::table::Part;
use temper::{ImageModel, Output, Prediction, TableModel};
use temper_data::dataset::Outcome;
use temper_data::photos;
use temper_data::table::{Kind, Role, date_text};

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
        let schema = model.encoder().schema();
        let is_date =
            schema.columns.iter().any(|column| column.role == Role::Target && column.kind == Kind::Date);
        Self { decimals: decimals(*deviation, 6), is_date }
    }

    fn write(
        self,
        prediction: Prediction<'_>,
        out: &mut PredictionWriter<'_>,
    ) -> std::result::Result<(), Failure> {
        let decimals = self.decimals;
        let (numbers, spread) = match &prediction {
            Prediction::Class { label, probabilities, spread } => {
                out.text(label)?;
                (*probabilities, spread)
            }
            Prediction::Amount { value, spread } if self.is_date => {
                out.text(&date_text(*value))?;
                (&[][..], spread)
            }
            Prediction::Amount { value, spread } => (std::slice::from_ref(value), spread),
        };
        numbers.iter().chain(spread).try_for_each(|number| out.number(format_args!("{number:.decimals$}")))
    }
}

/// For each row its answer, its line, and its identifiers.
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
    let mut remarks = Vec::new();
    model.predict_file(path, options, |part| {
        if rows == 0 {
            out.header(table_header(&part))?;
            remarks = part.table.remarks().to_vec();
        }
        let identifiers = Vec::from_iter(part.table.identifiers());
        for (row, prediction) in part.rows.clone().zip(part.predictions.iter()) {
            notation.write(prediction, out)?;
            out.number(part.table.lines()[row])?;
            identifiers.iter().try_for_each(|column| out.text(&column.text(row).unwrap_or_default()))?;
            out.end_row()?;
        }
        rows += part.rows.len();
        imputed += part.predictions.imputed();
        Ok::<_, Failure>(())
    })?;
    let remarks = imputation(imputed).into_iter().chain(remarks).map(|remark| format!("; {remark}"));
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
    names.push("line".into());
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
