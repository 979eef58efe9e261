//! The one reader of tables: delimited and aligned text, LIBSVM, workbooks, and MATLAB and NumPy
//! arrays, plain, gzipped or zipped. The contents decide the format, not the file's name.

mod arrays;
mod column;
mod container;
mod dialect;
mod layout;
mod libsvm;
mod number;
mod problem;
mod text;
mod workbook;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use column::{Cell, Column};
pub use problem::TableProblem;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result};

/// The most columns of a table.
pub const MAX_COLUMNS: usize = 100_000;
/// The most cells of a table: 4 GB in memory.
pub const MAX_CELLS: usize = 500_000_000;

type Parsed<T = Table> = std::result::Result<T, TableProblem>;

/// Where a table's columns got their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    columns: Vec<Column>,
    naming: Naming,
    /// Each row's line in the file, from 1.
    lines: Vec<u32>,
    remarks: Vec<String>,
}

impl Table {
    /// Reads a file.
    ///
    /// # Errors
    /// If it is unreadable, empty, ragged, ambiguous, or past [`MAX_COLUMNS`] or [`MAX_CELLS`].
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_expecting(path, &[])
    }

    /// [`read`](Self::read), where a row that has one of `names` is known to be the header.
    pub(crate) fn read_expecting(path: &Path, names: &[&str]) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::content(path, "it is a folder; give the table's file"));
        }
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        Self::located(container::read(file, names), path)
    }

    /// Reads a file's contents. Errors call it `name`.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn from_bytes(bytes: &[u8], name: &str) -> Result<Self> {
        Self::located(container::read(bytes, &[]), name.as_ref())
    }

    fn located(table: Parsed, path: &Path) -> Result<Self> {
        let path = path.to_owned();
        match table {
            Ok(table) => Ok(Self { path, ..table }),
            Err(problem) => Err(Error::Table { path, problem }),
        }
    }

    fn new(columns: Vec<Column>, naming: Naming, lines: Vec<u32>) -> Parsed {
        if lines.is_empty() {
            return Err(TableProblem::Empty);
        }
        Ok(Self { path: PathBuf::new(), columns, naming, lines, remarks: Vec::new() })
    }

    fn with_remark(mut self, remark: Option<String>) -> Self {
        self.remarks.extend(remark);
        self
    }

    /// The number of rows, without titles, the header and empty rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The columns, in the file's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Where their names come from.
    pub fn naming(&self) -> Naming {
        self.naming
    }

    /// What the reader decided that a user may want to check, such as lines taken for a title.
    pub fn remarks(&self) -> &[String] {
        &self.remarks
    }

    /// A SHA-256 of the cells, whatever the format.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        self.columns[self.used()].iter().for_each(|column| column.hash_into(&mut hasher));
        crate::digest::finish(hasher)
    }

    /// The columns without the nameless, empty ones that spreadsheets leave on either side.
    pub(crate) fn used(&self) -> std::ops::Range<usize> {
        let is_used = |column: &Column| column.is_named() || !column.is_blank();
        let first = self.columns.iter().position(is_used).unwrap_or(0);
        first..self.columns.iter().rposition(is_used).map_or(0, |last| last + 1)
    }

    /// The numbers of the columns called `name`: exactly, or else in another letter case or spacing.
    pub(crate) fn find(&self, name: &str) -> Vec<usize> {
        let matching = |alike: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..self.columns.len()).filter(|index| alike(self.columns[*index].name())))
        };
        let (exact, wanted) = (matching(&|other| other == name), folded(name));
        if exact.is_empty() { matching(&|other| folded(other) == wanted) } else { exact }
    }

    /// Refuses a header that has one name twice.
    pub(crate) fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::new();
        match self.columns.iter().find(|column| !seen.insert(column.name())) {
            Some(column) => Err(self.error(TableProblem::RepeatedName(column.name().to_owned()))),
            None => Ok(()),
        }
    }

    pub(crate) fn error(&self, problem: TableProblem) -> Error {
        Error::Table { path: self.path.clone(), problem }
    }

    /// The error for a cell that should be a number.
    pub(crate) fn stray_word(&self, column: &Column, row: usize) -> Error {
        let (line, cell) = (self.lines[row] as usize, column.text(row).unwrap_or_default().into_owned());
        self.error(TableProblem::NotANumber { line, column: column.name().to_owned(), cell })
    }
}

/// `name` in lower case, with its words joined and its accents composed alike.
pub(crate) fn folded(name: &str) -> String {
    let words = name.split(|letter: char| letter.is_whitespace() || letter == '_');
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ").nfkc().collect::<String>().to_lowercase()
}

fn check_size(rows: usize, columns: usize) -> Parsed<()> {
    let fits = columns <= MAX_COLUMNS && rows.saturating_mul(columns) <= MAX_CELLS;
    if fits { Ok(()) } else { Err(TableProblem::TooLarge) }
}
