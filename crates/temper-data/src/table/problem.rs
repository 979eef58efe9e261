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
    #[error("line {line} has {found} cells, but the other rows have {expected}")]
    Ragged {
        /// The row's line, from 1.
        line: usize,
        /// Its cells.
        found: usize,
        /// The others'.
        expected: usize,
    },
    /// A column of numbers holds something else.
    #[error(
        "line {line}, `{column}`: {cell:?} is not a finite number, but the column holds numbers; a missing value is empty, ? or NA"
    )]
    NotANumber {
        /// The cell's line, from 1.
        line: usize,
        /// Its column's name.
        column: String,
        /// Its text.
        cell: String,
    },
    /// Nothing in the file tells whether commas group thousands or start the decimals.
    #[error(
        "line {line}: the comma in {cell} could mark thousands or decimals; save the numbers with decimal points and no grouping"
    )]
    AmbiguousComma {
        /// The cell's line, from 1.
        line: usize,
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
    /// The target has one value, or none.
    #[error("the target `{0}` is constant or empty, so there is nothing to learn")]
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
