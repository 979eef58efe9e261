//! The one reader of tables: delimited and aligned text, LIBSVM, ARFF, Parquet, workbooks, and MATLAB and
//! NumPy arrays, plain, gzipped or zipped. The contents decide the format, not the file's name.
//!
//! A file is read in three steps. Its format gives the cells as they were written. A [`Schema`] says what
//! they mean: it is guessed once, from a training table and the user's [`Options`], and every later table
//! follows it. The cells and the schema then give the [`Column`]s.

mod column;
mod date;
mod follow;
mod format_1;
mod formats;
mod guess;
mod memory;
mod missing;
mod names;
mod notation;
mod number;
mod options;
mod problem;
mod schema;
mod totals;
pub(crate) mod words;
mod written;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use column::{Cell, Column};
pub(crate) use date::moment;
pub use date::{DateOrder, UNIX_DAYS, date_text};
pub(crate) use guess::{MAX_LABEL_NUMBERS, Target};
pub use memory::Values;
pub use names::ColumnName;
pub(crate) use names::is_identifier_name;
pub use number::Decimal;
pub use options::{Header, Options, Separator};
pub use problem::TableProblem;
pub use schema::{ColumnSchema, Kind, Role, Schema};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The most columns of a table.
pub const MAX_COLUMNS: usize = 100_000;
/// The most cells of a table that is in memory at once: 4 GB of numbers.
pub const MAX_CELLS: usize = 500_000_000;

/// Whole numbers in this range may be years.
pub(crate) const YEARS: std::ops::RangeInclusive<f64> = 1500.0..=2200.0;

type Parsed<T> = std::result::Result<T, TableProblem>;

/// Where a table's columns got their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Naming {
    /// From a header row.
    Header,
    /// From their places: `column 1` and so on.
    Position,
    /// From LIBSVM's indices. An index that the file never mentions is zero in every row.
    Sparse,
}

/// Columns of equal length, with at least one row.
#[derive(Clone, Debug)]
pub struct Table {
    path: PathBuf,
    schema: Schema,
    columns: Vec<Column>,
    lines: Vec<u32>,
    remarks: Vec<String>,
}

impl Table {
    /// Reads a file, and guesses all that it does not say.
    ///
    /// # Errors
    /// If it is unreadable, empty, ragged, ambiguous, or past [`MAX_COLUMNS`] or [`MAX_CELLS`].
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with(path, &Options::default())
    }

    /// Reads a file, and guesses only what `options` leave open.
    ///
    /// # Errors
    /// As [`read`](Self::read), or if `options` name a column or a sheet that is not there.
    pub fn read_with(path: &Path, options: &Options) -> Result<Self> {
        Self::read_for(path, options, None)
    }

    pub(crate) fn read_for(path: &Path, options: &Options, target: Option<Target<'_>>) -> Result<Self> {
        Self::located(guess::read(&mut open(path)?, options, target), path)
    }

    /// Reads a file by the rules that run folders of format 1 were started with.
    pub(crate) fn read_format_1(path: &Path) -> Result<Self> {
        Self::located(format_1::read(&mut open(path)?), path)
    }

    /// Reads a file's contents. Errors call it `name`.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn from_bytes(mut bytes: &[u8], name: &str) -> Result<Self> {
        Self::located(guess::read(&mut bytes, &Options::default(), None), name.as_ref())
    }

    fn located(table: Parsed<Self>, path: &Path) -> Result<Self> {
        let path = path.to_owned();
        match table {
            Ok(table) => Ok(Self { path, ..table }),
            Err(problem) => Err(Error::Table { path, problem }),
        }
    }

    /// The number of rows, without titles, the header and empty rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Each row's line in the file, from 1. In a format without lines, it is the row's number.
    pub fn lines(&self) -> &[u32] {
        &self.lines
    }

    /// The columns, in the order of the [`schema`](Self::schema).
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How the cells were understood.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Where the columns' names come from.
    pub fn naming(&self) -> Naming {
        self.schema.naming
    }

    /// The columns that tell the rows apart and are no features, with their cells as they were written.
    pub fn identifiers(&self) -> impl Iterator<Item = &Column> {
        let described = self.schema.columns.iter().zip(&self.columns);
        described.filter(|(schema, _)| schema.role.is_carried()).map(|(_, column)| column)
    }

    /// What the reader decided that a user may want to check, such as lines taken for a title.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// A SHA-256 of the cells, whatever the format.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        self.columns.iter().for_each(|column| column.hash_into(&mut hasher));
        crate::digest::finish(hasher)
    }

    /// Appends the rows of `other`, which follows the same schema.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        check_size(self.rows() + other.rows(), self.columns.len()).map_err(|problem| self.error(problem))?;
        self.lines.extend(&other.lines);
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, more)| column.append(more));
        Ok(())
    }

    pub(crate) fn set_role(&mut self, column: usize, role: Role) {
        self.schema.columns[column].role = role;
    }

    /// Makes `column` the one target.
    pub(crate) fn set_target(&mut self, column: usize) {
        let targets = self.schema.columns.iter_mut().filter(|column| column.role == Role::Target);
        targets.for_each(|column| column.role = Role::Feature);
        self.set_role(column, Role::Target);
    }

    /// The place of the `column` that the setting `key` names.
    ///
    /// # Errors
    /// If there is none. The error names the nearest.
    pub fn find(&self, key: &'static str, column: &ColumnName) -> Result<usize> {
        let names = names::Names::new(self.columns.iter().map(Column::name));
        names.find(key, column, self.naming()).map_err(|problem| self.error(problem))
    }

    pub(crate) fn error(&self, problem: TableProblem) -> Error {
        Error::Table { path: self.path.clone(), problem }
    }

    /// Refuses a column that should hold numbers or dates, and has a word.
    pub(crate) fn check_numbers(&self, place: usize) -> Result<()> {
        let column = &self.columns[place];
        let Some(row) = column.stray_rows().next() else { return Ok(()) };
        let line = self.lines[row] as usize;
        let cell = column.text(row).unwrap_or_default().into_owned();
        let column = column.name().to_owned();
        Err(self.error(match self.schema.columns[place].kind {
            Kind::Date => TableProblem::NotADate { line, column, cell },
            _ => TableProblem::NotANumber { line, column, cell },
        }))
    }
}

fn open(path: &Path) -> Result<impl Read + use<>> {
    if path.is_dir() {
        return Err(Error::content(path, "it is a folder; give the table's file"));
    }
    File::open(path).map_err(Error::io(path))
}

fn check_size(rows: usize, columns: usize) -> Parsed<()> {
    let fits = columns <= MAX_COLUMNS && rows.saturating_mul(columns) <= MAX_CELLS;
    if fits { Ok(()) } else { Err(TableProblem::TooLarge) }
}

/// The first ten of `items`, and how many more there are.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(10)).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
