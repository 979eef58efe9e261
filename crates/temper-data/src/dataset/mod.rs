//! A table with a target: which columns are features, what is to be learnt, and from which rows.

mod encoder;
mod feature;
mod target;

pub use encoder::{Encoded, Encoder};
pub use feature::Scaling;
use feature::{Role, role_of};
pub use target::{Outcome, TargetColumn, Task};

use crate::table::{Cell, Naming, Table, TableProblem, folded};
use crate::{Result, sha256};

/// A table, ready to learn from. Its rows count from 0 as in the table.
#[derive(Clone, Debug)]
pub struct Dataset {
    table: Table,
    /// Each feature's column, and whether it is categorical.
    features: Vec<(usize, bool)>,
    left_out: Vec<String>,
    target: usize,
    /// The rows that have a target.
    rows: Vec<usize>,
    /// For classification, the classes' names and each row's class.
    classes: Option<(Vec<String>, Vec<u32>)>,
}

impl Dataset {
    /// Takes `target` to be predicted from the other columns. Without a `task`, a target of text or of
    /// at most 20 different whole numbers means classification.
    ///
    /// # Errors
    /// If the target is unknown or constant, a column of numbers has a stray word, or no feature is left.
    pub fn new(table: Table, target: &TargetColumn, task: Option<Task>) -> Result<Self> {
        table.check_names()?;
        let target = target.find(&table)?;
        let column = &table.columns()[target];
        let rows = Vec::from_iter((0..table.rows()).filter(|row| column.cell(*row) != Cell::Missing));
        if rows.iter().all(|row| column.cell(*row) == column.cell(rows[0])) {
            return Err(table.error(TableProblem::ConstantTarget(column.name().to_owned())));
        }
        let (mut features, mut left_out) = (Vec::new(), Vec::new());
        for index in table.used().filter(|index| *index != target) {
            let column = &table.columns()[index];
            match role_of(&table, column)? {
                Role::Number => features.push((index, false)),
                Role::Category => features.push((index, true)),
                Role::Useless(why) => left_out.push(format!("`{}` ({why})", column.name())),
            }
        }
        if features.is_empty() {
            let problem = format!("there is no column to learn `{}` from", column.name());
            let cause = if left_out.is_empty() {
                String::new()
            } else {
                format!("; left out: {}", listed(&left_out))
            };
            return Err(table.error(TableProblem::Unusable(problem + &cause)));
        }
        let classes = target::classes(&table, column, &rows, task)?;
        Ok(Self { table, features, left_out, target, rows, classes })
    }

    /// The table.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The rows that have a target.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// For classification, the labels as they were written: numbers by size, then words in order.
    pub fn classes(&self) -> Option<&[String]> {
        self.classes.as_ref().map(|(names, _)| &names[..])
    }

    /// For classification, the class of each of `rows`.
    pub fn labels(&self, rows: &[usize]) -> Option<Vec<u32>> {
        self.classes.as_ref().map(|(_, labels)| rows.iter().map(|row| labels[*row]).collect())
    }

    /// The target of each of `rows` in its own units, or NaN where it is a word.
    pub fn amounts(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|row| self.table.columns()[self.target].numbers()[*row]).collect()
    }

    /// A SHA-256 of the cells and of the choice of target.
    pub fn digest(&self) -> String {
        sha256([format!("{} {}", self.table.digest(), self.target - self.table.used().start).as_bytes()])
    }

    /// What was understood, in a phrase: rows, features, target, task, gaps and what is left out.
    pub fn describe(&self) -> String {
        let columns = self.table.columns();
        let categorical = self.features.iter().filter(|(_, categorical)| *categorical).count();
        let gaps = |(index, _): &(usize, bool)| {
            self.rows.iter().filter(|row| columns[*index].cell(**row) == Cell::Missing).count()
        };
        let (gaps, unlabelled) =
            (self.features.iter().map(gaps).sum::<usize>(), self.table.rows() - self.rows.len());
        let task = self
            .classes()
            .map_or("regression".into(), |names| format!("classification into {} classes", names.len()));
        let kinds = if categorical > 0 { format!(" ({categorical} categorical)") } else { String::new() };
        let (rows, features, target) = (self.rows.len(), self.features.len(), columns[self.target].name());
        let parts = [
            Some(format!("{rows} rows, {features} features{kinds}, target `{target}`, {task}")),
            (self.table.naming() == Naming::Position).then(|| "no header".to_owned()),
            self.classes().and_then(near_twins),
            (gaps > 0).then(|| format!("missing cells imputed: {gaps}")),
            (unlabelled > 0).then(|| format!("rows without a target left out: {unlabelled}")),
            (!self.left_out.is_empty()).then(|| format!("left out: {}", listed(&self.left_out))),
        ];
        Vec::from_iter(parts.into_iter().flatten().chain(self.table.remarks().iter().cloned())).join("; ")
    }
}

/// A remark on labels that may be one, typed in two ways.
fn near_twins(classes: &[String]) -> Option<String> {
    let mut seen = std::collections::HashMap::new();
    let plain = |name: &str| folded(name.trim_end_matches('.'));
    let (first, second) = classes.iter().find_map(|name| Some((seen.insert(plain(name), name)?, name)))?;
    Some(format!("`{first}` and `{second}` count as different classes"))
}

/// The first ten of `items`, and how many more there are.
fn listed(items: &[String]) -> String {
    match items.split_at_checked(10) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
