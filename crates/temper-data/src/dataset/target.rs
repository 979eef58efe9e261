//! The column to predict.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::feature::{MAX_LABEL_NUMBERS, first_stray_word, looks_like_labels};
use crate::Result;
use crate::table::{Cell, Column, Naming, Table, TableProblem, folded};

const MAX_CLASSES: usize = 1000;

/// What kind of answer is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// A number.
    Regression,
    /// One of some labels.
    Classification,
}

/// Which column is the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a column's name or number")]
pub enum TargetColumn {
    /// Counted from 1, or backwards from −1.
    Number(i64),
    /// A name. If no column has it and it is a number, that column.
    Name(String),
}

impl Default for TargetColumn {
    /// The last column.
    fn default() -> Self {
        Self::Number(-1)
    }
}

impl TargetColumn {
    pub(super) fn find(&self, table: &Table) -> Result<usize> {
        let (name, mut used) = (
            match self {
                Self::Number(number) => number.to_string(),
                Self::Name(name) => name.clone(),
            },
            table.used(),
        );
        let count = used.len();
        let numbered = name.parse::<i64>().ok().and_then(|number| {
            let place = usize::try_from(number.unsigned_abs()).ok()?.checked_sub(1)?;
            if number > 0 { used.nth(place) } else { used.nth_back(place) }
        });
        let named = table.find(&name).first().copied();
        let found = if matches!(self, Self::Number(_)) { numbered.or(named) } else { named.or(numbered) };
        found.ok_or_else(|| {
            let likeness = |column: &&Column| {
                (1e6 * strsim::jaro_winkler(&folded(column.name()), &folded(&name))) as u64
            };
            let hint = match table.columns().iter().max_by_key(likeness) {
                Some(nearest) if table.naming() == Naming::Header && name.parse::<i64>().is_err() => {
                    format!("the nearest name is `{}`", nearest.name())
                }
                _ => format!("give a number from 1 to {count}"),
            };
            table.error(TableProblem::UnknownTarget { target: name, hint })
        })
    }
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

/// For classification, the classes' names and the class of each row of the table.
pub(super) fn classes(
    table: &Table,
    column: &Column,
    rows: &[usize],
    task: Option<Task>,
) -> Result<Option<(Vec<String>, Vec<u32>)>> {
    let first_word = column.word_rows().next();
    let stray = match task {
        Some(Task::Regression) => first_word,
        Some(Task::Classification) => None,
        None => first_stray_word(column),
    };
    if let Some(row) = stray {
        return Err(table.stray_word(column, row));
    }
    if task.map_or(first_word.is_none() && !looks_like_labels(column), |task| task == Task::Regression) {
        return Ok(None);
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
    let size = |row: usize| if let Cell::Number(number) = column.cell(row) { number } else { f64::INFINITY };
    examples
        .sort_by(|a, b| size(*a).total_cmp(&size(*b)).then_with(|| column.text(*a).cmp(&column.text(*b))));
    let names = Vec::from_iter(examples.iter().filter_map(|row| column.text(*row)).map(String::from));
    let class_of: HashMap<&str, u32> = names.iter().map(String::as_str).zip(0..).collect();
    let labels = (0..table.rows()).map(|row| column.text(row).map_or(0, |text| class_of[&*text])).collect();
    Ok(Some((names, labels)))
}
