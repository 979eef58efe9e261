//! A table with a target: which columns are features, what is to be learnt, and from which rows.

mod cells;
mod cycle;
mod encoder;
mod feature;
mod meaning;
mod robust;
mod role;
mod target;
mod wild;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

pub use cells::Extent;
pub use cycle::Cycle;
pub use encoder::{Encoded, Encoder, Truth, UnusualCell};
pub use feature::{Coding, Feature, LARGEST_INPUT, Scaling};
pub use meaning::Meaning;
pub use robust::{Robust, StandIn};
pub use target::{Outcome, Task};

use crate::split::{deal_groups, hold_out, hold_out_groups};
/// Which column is the target.
pub use crate::table::ColumnName as TargetColumn;
use crate::table::words::folded;
use crate::table::{Cell, Column, Naming, Options, Role, Table, TableProblem, Target, listed};
use crate::{Error, Result, sha256};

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
    /// Reads a training table, in which a row that has the name `target` is the header. See [`new`](Self::new).
    ///
    /// # Errors
    /// As [`Table::read_with`] and [`new`](Self::new).
    pub fn read(path: &Path, options: &Options, target: &TargetColumn, task: Option<Task>) -> Result<Self> {
        let has_labels = task == Some(Task::Classification);
        Self::new(Table::read_for(path, options, Some(Target { column: target, has_labels }))?, target, task)
    }

    /// Reads a table by the rules that run folders of format 1 were started with, to finish such a run.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn read_format_1(path: &Path, target: &TargetColumn, task: Option<Task>) -> Result<Self> {
        Self::new(Table::read_format_1(path)?, target, task)
    }

    /// Takes `target` to be predicted from the other columns. Without a `task`, a target of text, or of
    /// at most 20 different whole numbers that repeat, means classification.
    ///
    /// # Errors
    /// If the target is unknown or constant, a column of numbers has a stray word, or no feature is left.
    pub fn new(mut table: Table, target: &TargetColumn, task: Option<Task>) -> Result<Self> {
        let mut names = std::collections::HashSet::new();
        if let Some(column) = table.columns().iter().find(|column| !names.insert(column.name())) {
            return Err(table.error(TableProblem::RepeatedName(column.name().to_owned())));
        }
        let target = table.find("target", target)?;
        table.set_target(target);
        let column = &table.columns()[target];
        let name = column.name().to_owned();
        let rows = Vec::from_iter((0..table.rows()).filter(|row| column.cell(*row) != Cell::Missing));
        if rows.iter().all(|row| column.cell(*row) == column.cell(rows[0])) {
            return Err(table.error(TableProblem::ConstantTarget(name)));
        }
        let left_out = role::assign(&mut table)?;
        let described =
            table.schema().columns.iter().enumerate().filter(|(_, column)| column.role == Role::Feature);
        let features = Vec::from_iter(described.map(|(place, column)| (place, column.kind.is_categorical())));
        if features.is_empty() {
            return Err(nothing_to_learn_from(&table, &name, left_out));
        }
        let classes = target::classes(&table, target, &rows, task)?;
        Ok(Self { table, features, left_out, target, rows, classes })
    }

    /// Refuses a table in which no feature varies, since a model of it would be of no use.
    ///
    /// # Errors
    /// If all features are constant.
    pub fn check_features_vary(&self) -> Result<()> {
        let features = || self.features.iter().map(|(place, _)| &self.table.columns()[*place]);
        let varies = |column: &Column| {
            let mut cells =
                self.rows.iter().map(|row| column.cell(*row)).filter(|cell| *cell != Cell::Missing);
            let first = cells.next();
            cells.any(|cell| Some(cell) != first)
        };
        if features().any(varies) {
            return Ok(());
        }
        let constant = features().map(|column| format!("`{}` (constant)", column.name()));
        let target = self.table.columns()[self.target].name();
        Err(nothing_to_learn_from(&self.table, target, self.left_out.iter().cloned().chain(constant)))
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

    /// As [`amounts`](Self::amounts), but a wild one is the nearest that is not. A value is wild if it is among the
    /// outermost few, and three times as far from the others as they spread.
    pub fn tame_amounts(&self, rows: &[usize]) -> Vec<f64> {
        let amounts = self.amounts(rows);
        let [low, .., high] = *wild::tame(&wild::sorted(amounts.iter().copied())) else { return amounts };
        amounts.into_iter().map(|amount| amount.clamp(low, high)).collect()
    }

    /// The columns of numbers that have [wild](Self::tame_amounts) values, the target's too, each with their count.
    pub fn wild_counts(&self) -> Vec<(&str, usize)> {
        let features = self.features.iter().filter(|(_, categorical)| !categorical).map(|(place, _)| *place);
        let counts = features.chain(self.classes.is_none().then_some(self.target)).map(|place| {
            let column = &self.table.columns()[place];
            let values = wild::sorted(self.rows.iter().map(|row| column.numbers()[*row]));
            (column.name(), values.len() - wild::tame(&values).len())
        });
        counts.filter(|(_, count)| *count > 0).collect()
    }

    /// For each of `rows`, a number that rows with the same features share. They count from 0.
    fn groups(&self, rows: &[usize]) -> Vec<usize> {
        let mut hashes = vec![DefaultHasher::new(); rows.len()];
        for column in self.features.iter().map(|(place, _)| &self.table.columns()[*place]) {
            for (hash, row) in hashes.iter_mut().zip(rows) {
                match column.cell(*row) {
                    Cell::Word(word) => word.hash(hash),
                    _ => column.numbers()[*row].to_bits().hash(hash),
                }
            }
        }
        let mut groups = HashMap::new();
        let group = |hash: &DefaultHasher| {
            let next = groups.len();
            *groups.entry(hash.finish()).or_insert(next)
        };
        hashes.iter().map(group).collect()
    }

    /// The `rows` that train, and the random `share` that validates, which may be none. Classes are spread
    /// evenly, and copies of a row stay on one side, where they cannot give each other's target away.
    pub fn validation_split(&self, rows: &[usize], share: f64, seed: u64) -> (Vec<usize>, Vec<usize>) {
        let labels = self.labels(rows);
        let groups = self.groups(rows);
        let different = groups.iter().max().map_or(0, |last| last + 1);
        if different == rows.len() || self.has_few_combinations(rows) {
            return hold_out(rows, labels.as_deref(), share, seed);
        }
        hold_out_groups(rows, labels.as_deref(), &groups, share, seed)
    }

    /// For each of [`rows`](Self::rows), its fold from 0. There are `count` folds, or fewer if there are too few
    /// rows. Classes and copies of a row are treated as by [`validation_split`](Self::validation_split).
    ///
    /// # Panics
    /// If `count` is 0.
    pub fn folds(&self, count: usize, seed: u64) -> Vec<usize> {
        let mut groups = self.groups(&self.rows);
        if groups.iter().all(|group| *group == 0) || self.has_few_combinations(&self.rows) {
            groups = (0..self.rows.len()).collect();
        }
        deal_groups(self.labels(&self.rows).as_deref(), &groups, count, seed)
    }

    /// Whether the features have so few values that rows repeat by nature, as new ones will too.
    fn has_few_combinations(&self, rows: &[usize]) -> bool {
        let mut combinations = 1;
        self.features.iter().all(|(place, _)| {
            let column = &self.table.columns()[*place];
            let values = std::collections::HashSet::<_>::from_iter(rows.iter().map(|row| column.text(*row)));
            combinations *= values.len();
            combinations <= rows.len()
        })
    }

    /// For classification, each class with its number of rows.
    pub fn class_counts(&self) -> Option<String> {
        let (names, labels) = self.classes.as_ref()?;
        Some(crate::class_counts(names, self.rows.iter().map(|row| labels[*row])))
    }

    /// A SHA-256 of the cells and of the choice of target.
    pub fn digest(&self) -> String {
        sha256([format!("{} {}", self.table.digest(), self.target).as_bytes()])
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
        let repeats = rows - self.groups(&self.rows).into_iter().max().map_or(0, |last| last + 1);
        let parts = [
            Some(format!("{rows} rows, {features} features{kinds}, target `{target}`, {task}")),
            (self.table.naming() == Naming::Position).then(|| "no header".to_owned()),
            self.classes().and_then(near_twins),
            (gaps > 0).then(|| format!("missing cells imputed: {gaps}")),
            (unlabelled > 0).then(|| format!("rows without a target left out: {unlabelled}")),
            (repeats > 0).then(|| format!("rows with an earlier row's features: {repeats}")),
            (!self.left_out.is_empty())
                .then(|| format!("left out: {}", listed(self.left_out.iter().cloned()))),
        ];
        Vec::from_iter(parts.into_iter().flatten().chain(self.table.remarks().iter().cloned())).join("; ")
    }
}

fn nothing_to_learn_from(table: &Table, target: &str, useless: impl IntoIterator<Item = String>) -> Error {
    let useless = listed(useless);
    let cause = if useless.is_empty() {
        useless
    } else {
        format!(", unless the key `types` gives one its kind; left out: {useless}")
    };
    table.error(TableProblem::Unusable(format!("there is no column to learn `{target}` from{cause}")))
}

/// A remark on labels that may be one, typed in two ways.
fn near_twins(classes: &[String]) -> Option<String> {
    let mut seen = HashMap::new();
    let plain = |name: &str| folded(name.trim_end_matches('.'));
    let (first, second) = classes.iter().find_map(|name| Some((seen.insert(plain(name), name)?, name)))?;
    Some(format!("`{first}` and `{second}` count as different classes"))
}
