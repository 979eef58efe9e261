//! `predict` and `explain` on a table of any length.

use std::path::Path;

use burn::tensor::Tensor;
use temper_data::dataset::Outcome;
use temper_data::table::{Kind, Role, Table, date_text};
use temper_models::TableModel;
use temper_train::metrics::best_class;

use super::{decimals, finite, tensor};
use crate::{Failure, Predictions, ToolContext};

/// Rows are predicted so many at a time that their inputs and outputs are about this many numbers.
const BATCH_VALUES: usize = 1 << 21;
const MAX_BATCH_ROWS: usize = 1 << 15;

/// What is told of a table once it has been read.
#[derive(Default)]
struct Tally {
    rows: usize,
    imputed: usize,
    remarks: Vec<String>,
}

impl Tally {
    fn add(&mut self, part: &Table) {
        self.rows += part.rows();
        self.remarks = part.remarks().to_vec();
    }

    fn tell(self, context: &ToolContext) {
        let gaps = (self.imputed > 0)
            .then(|| format!("missing cells and unseen categories imputed: {}", self.imputed));
        let remarks = gaps.into_iter().chain(self.remarks).map(|remark| format!("; {remark}"));
        context.note(format_args!("Data: {} rows{}", self.rows, String::from_iter(remarks)));
    }
}

/// Number `row`, from 1, of the table at `path` as `model`'s inputs: `[1, inputs]`. The user is told of gaps.
pub fn inputs(
    model: &TableModel,
    path: &Path,
    row: usize,
    context: &ToolContext,
) -> Result<Tensor<2>, Failure> {
    let mut tally = Tally::default();
    let mut found = None;
    model.encoder().read_parts(path, context.table_options(), |part| {
        if let Some(place) = row.checked_sub(tally.rows + 1).filter(|place| *place < part.rows()) {
            found = Some(model.encoder().encode(&part, &[place])?);
        }
        tally.add(&part);
        Ok::<_, Failure>(())
    })?;
    let encoded = found.ok_or_else(|| {
        format!("there is no row {row}: {} has {} rows of data", path.display(), tally.rows)
    })?;
    Tally { imputed: encoded.imputed, ..tally }.tell(context);
    Ok(tensor(encoded, context.device()))
}

/// Writes the output of `predict`: for each row of the table its answer, its line, and its identifiers.
pub fn predict(
    model: &TableModel,
    path: &Path,
    context: &ToolContext,
    out: &mut Predictions<'_>,
) -> Result<(), Failure> {
    let encoder = model.encoder();
    let outcome = encoder.outcome();
    let batch_rows = (BATCH_VALUES / (encoder.inputs() + outcome.outputs())).clamp(1, MAX_BATCH_ROWS);
    let is_date = encoder
        .schema()
        .columns
        .iter()
        .any(|column| column.role == Role::Target && column.kind == Kind::Date);
    let mut tally = Tally::default();
    let mut has_header = false;
    encoder.read_parts(path, context.table_options(), |part| {
        let identifiers = Vec::from_iter(part.identifiers());
        for rows in Vec::from_iter(0..part.rows()).chunks(batch_rows) {
            let encoded = encoder.encode(&part, rows)?;
            tally.imputed += encoded.imputed;
            let (values, spreads) = model.predict(&tensor(encoded, context.device()))?;
            let values = finite(values)?;
            let spreads = spreads.map(finite).transpose()?;
            if !std::mem::replace(&mut has_header, true) {
                out.header(header(outcome, spreads.is_some(), &part))?;
            }
            for (index, row) in rows.iter().enumerate() {
                let span = index * outcome.outputs()..(index + 1) * outcome.outputs();
                let spreads = spreads.as_ref().map(|spreads| &spreads[span.clone()]);
                Answer { outcome, is_date, values: &values[span], spreads }.write(out)?;
                out.number(part.lines()[*row])?;
                identifiers.iter().try_for_each(|column| out.text(&column.text(*row).unwrap_or_default()))?;
                out.end_row()?;
            }
        }
        tally.add(&part);
        Ok::<_, Failure>(())
    })?;
    tally.tell(context);
    Ok(())
}

fn header(outcome: &Outcome, has_spread: bool, table: &Table) -> Vec<String> {
    let mut names = vec!["prediction".to_owned()];
    if let Outcome::Classes(classes) = outcome {
        names.extend(classes.iter().map(|class| format!("probability_{class}")));
    }
    names.extend(has_spread.then(|| "spread".to_owned()));
    names.push("line".to_owned());
    let mut taken = std::collections::HashSet::<String>::from_iter(names.iter().cloned());
    for column in table.identifiers() {
        let mut name = column.name().to_owned();
        while !taken.insert(name.clone()) {
            name.insert_str(0, "input_");
        }
        names.push(name);
    }
    names
}

/// A model's outputs for one row.
struct Answer<'a> {
    outcome: &'a Outcome,
    /// Whether an amount is a date.
    is_date: bool,
    values: &'a [f32],
    spreads: Option<&'a [f32]>,
}

impl Answer<'_> {
    fn write(&self, out: &mut Predictions<'_>) -> Result<(), Failure> {
        match self.outcome {
            Outcome::Classes(names) => {
                let best = best_class(self.values);
                out.text(&names[best])?;
                let mut shares = self.values.iter().chain(self.spreads.map(|spreads| &spreads[best]));
                shares.try_for_each(|share| out.number(format_args!("{share:.6}")))
            }
            Outcome::Amount { mean, deviation } => {
                let amount = mean + deviation * f64::from(self.values[0]);
                let decimals = decimals(*deviation, 6);
                if self.is_date {
                    out.text(&date_text(amount))
                } else {
                    out.number(format_args!("{amount:.decimals$}"))
                }?;
                let spread = self.spreads.map(|spreads| deviation * f64::from(spreads[0]));
                spread.map_or(Ok(()), |spread| out.number(format_args!("{spread:.decimals$}")))
            }
        }
    }
}
