//! The column to predict.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::table::{Column, Kind, MAX_LABEL_NUMBERS, Table, TableProblem};

const MAX_CLASSES: usize = 1000;

/// What kind of answer is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// A number.
    Regression,
    /// One of some labels.
    Classification,
}

/// What a model's outputs stand for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Outcome {
    /// A logit for each of these labels.
    Classes(Vec<String>),
    /// One output, which times `deviation` plus `mean` is in the target's units.
    Amount {
        /// The training rows' mean.
        mean: f64,
        /// Their standard deviation.
        deviation: f64,
    },
}

impl Outcome {
    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Classes(names) => names.len(),
            Self::Amount { .. } => 1,
        }
    }
}

/// Whether a column of numbers holds classes: a few whole numbers that are small or come again and again.
fn numbers_are_classes(column: &Column, is_format_1: bool) -> bool {
    let rows = column.values().count();
    let is_small = column.values().all(|number| number.abs() <= MAX_LABEL_NUMBERS as f64);
    let most = if is_small { rows - 1 } else { rows / 2 };
    let most = if is_format_1 { MAX_LABEL_NUMBERS } else { most.clamp(2, MAX_LABEL_NUMBERS) };
    column.is_whole() && column.has_few_numbers(most)
}

/// Refuses a target in which `NA` stands among codes like it, since a class or some rows would be made up or lost.
fn check_markers(table: &Table, place: usize) -> Result<()> {
    let column = &table.columns()[place];
    let doubtful = table.schema().columns[place].doubtful_row;
    let Some(row) = doubtful else { return Ok(()) };
    let line = table.lines()[row] as usize;
    let cell = column.text(row).unwrap_or_default().into_owned();
    Err(table.error(TableProblem::AmbiguousMarker { line, column: column.name().to_owned(), cell }))
}

/// For classification, the classes' names and the class of each row of the table. The target is the column
/// at `place`, and `rows` have one.
pub(super) fn classes(
    table: &Table,
    place: usize,
    rows: &[usize],
    task: Option<Task>,
) -> Result<Option<(Vec<String>, Vec<u32>)>> {
    check_markers(table, place)?;
    let column = &table.columns()[place];
    let schema = &table.schema().columns[place];
    let has_classes = match task {
        Some(task) => task == Task::Classification,
        None if schema.kind != Kind::Number || schema.declared => schema.kind.is_categorical(),
        None => {
            column.stray_rows().next().is_none() && numbers_are_classes(column, table.schema().is_format_1)
        }
    };
    if !has_classes {
        return table.check_numbers(place).map(|()| None);
    }
    let mut first_rows = HashMap::new();
    for row in rows {
        first_rows.entry(column.text(*row)).or_insert(*row);
        if first_rows.len() > MAX_CLASSES
            || first_rows.len() > MAX_LABEL_NUMBERS && first_rows.len() == rows.len()
        {
            let problem = format!(
                "the target `{}` has another value in every row, or more than {MAX_CLASSES}, so they are not classes; choose another target or task",
                column.name()
            );
            return Err(table.error(TableProblem::Unusable(problem)));
        }
    }
    let mut examples = Vec::from_iter(first_rows.into_values());
    // A word's NaN becomes infinity, so that words come last.
    let size = |row: usize| column.numbers()[row].min(f64::INFINITY);
    examples
        .sort_by(|a, b| size(*a).total_cmp(&size(*b)).then_with(|| column.text(*a).cmp(&column.text(*b))));
    let names = Vec::from_iter(examples.iter().filter_map(|row| column.text(*row)).map(String::from));
    let class_of: HashMap<&str, u32> = names.iter().map(String::as_str).zip(0..).collect();
    let labels = (0..table.rows()).map(|row| column.text(row).map_or(0, |text| class_of[&*text])).collect();
    Ok(Some((names, labels)))
}
