//! What can be wrong with a table.

use super::{MAX_CELLS, MAX_COLUMNS};

/// Why a table cannot be read, or cannot be used as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableProblem {
    /// It has no row of data.
    #[error("the table is empty: it has no rows of data")]
    Empty,
    /// A row has more or fewer cells than the others.
    #[error(
        "line {line} has {found} cells, but the other rows have {expected}; if the row is right, set the key `separator` or `header`"
    )]
    Ragged {
        /// The row's line, from 1.
        line: usize,
        /// Its cells.
        found: usize,
        /// The others'.
        expected: usize,
    },
    /// A quote opens a cell, and would swallow the rows after it.
    #[error("line {line}: a quote opens a cell and is not closed at its end")]
    OpenQuote {
        /// The quote's line, from 1.
        line: usize,
    },
    /// A column of numbers holds something else.
    #[error(
        "line {line}, `{column}`: {cell:?} is not a finite number, but the column holds numbers; if it stands for a missing value, list it in the key `missing`, or else give `fit` the key `types` or `ignore`"
    )]
    NotANumber {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// A column of dates holds something else.
    #[error(
        "line {line}, `{column}`: {cell:?} is not a date like the column's others; if it stands for a missing value, list it in the key `missing`, or else give `fit` the key `types` or `ignore`"
    )]
    NotADate {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// Nothing tells whether a point or a comma groups thousands or starts the decimals.
    #[error(
        "line {line}, `{column}`: the mark in {cell} could stand before thousands or decimals; set the key `decimal` to point or comma"
    )]
    AmbiguousNumber {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// Nothing tells whether dates start with the day or the month.
    #[error(
        "line {line}, `{column}`: {cell} could have the day or the month first; set the key `date_order` to day-first or month-first"
    )]
    AmbiguousDate {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// A target has `NA` among codes that look like it.
    #[error(
        "line {line}, `{column}`: {cell} could be a class or a missing value; set the key `missing` to [] if it is a class, or else to {cell}"
    )]
    AmbiguousMarker {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// It is past a limit.
    #[error("the table is too large: the limits are {MAX_COLUMNS} columns and {MAX_CELLS} cells")]
    TooLarge,
    /// Two columns have one name.
    #[error("two columns are named `{0}`")]
    RepeatedName(String),
    /// No column has the target's name or number.
    #[error("there is no column `{target}` to take as the target; {hint}")]
    UnknownTarget {
        /// The name or number.
        target: String,
        /// What there is.
        hint: String,
    },
    /// No column has the name or number that a key gives.
    #[error("there is no column `{column}` for the key `{key}`; {hint}")]
    UnknownColumn {
        /// The key.
        key: &'static str,
        /// The name or number.
        column: String,
        /// What there is.
        hint: String,
    },
    /// The target has one value, or none.
    #[error(
        "the target `{0}` is constant or empty, so there is nothing to learn; the key `target` names another"
    )]
    ConstantTarget(String),
    /// A model needs columns that the table lacks.
    #[error("the model needs columns that are missing: {0}")]
    MissingColumns(String),
    /// The file is damaged, or does not hold what is needed.
    #[error("{0}")]
    Unusable(String),
    /// The file could not be read to its end.
    #[error("it cannot be read: {0}")]
    Io(#[from] std::io::Error),
}

impl TableProblem {
    /// Wraps the error of a library that reads `format`.
    pub(super) fn damaged<E: std::fmt::Display>(format: &str) -> impl Fn(E) -> Self {
        move |cause| Self::Unusable(format!("it is not a readable {format} ({cause})"))
    }
}
