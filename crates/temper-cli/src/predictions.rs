//! The CSV file that `predict` writes.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::Failure;
use crate::table::as_text;

/// Where `predict` puts its rows, cell by cell. The first row is the header.
pub(crate) struct PredictionWriter<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    cell: String,
    /// Whether a failure was the output's, and not the data's.
    pub has_failed: bool,
}

impl<'a> PredictionWriter<'a> {
    /// Predictions that go to `output`.
    pub fn new(output: &'a mut dyn Write) -> Self {
        Self { writer: csv::Writer::from_writer(output), cell: String::new(), has_failed: false }
    }

    fn noting(&mut self, outcome: csv::Result<()>) -> Result<(), Failure> {
        self.has_failed |= outcome.is_err();
        Ok(outcome?)
    }

    /// Adds a cell of text, which a spreadsheet will not take for a formula.
    pub fn text(&mut self, text: &str) -> Result<(), Failure> {
        let outcome = self.writer.write_field(&*as_text(text));
        self.noting(outcome)
    }

    /// Adds a number.
    pub fn number(&mut self, number: impl Display) -> Result<(), Failure> {
        self.cell.clear();
        write!(self.cell, "{number}")?;
        let outcome = self.writer.write_field(&self.cell);
        self.noting(outcome)
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> Result<(), Failure> {
        let outcome = self.writer.write_record(None::<&[u8]>);
        self.noting(outcome)
    }

    /// Adds a whole row of text.
    pub fn header(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Failure> {
        names.into_iter().try_for_each(|name| self.text(name.as_ref()))?;
        self.end_row()
    }

    /// Writes what is still held back.
    pub fn flush(&mut self) -> Result<(), Failure> {
        let outcome = self.writer.flush();
        self.noting(outcome.map_err(Into::into))
    }
}

/// Whether the file at `path` starts with a header that `predict` writes.
pub(crate) fn are_in(path: &Path) -> io::Result<bool> {
    const MAX_HEADER_BYTES: u64 = 1 << 20;
    let mut reader = csv::Reader::from_reader(File::open(path)?.take(MAX_HEADER_BYTES));
    let Ok(header) = reader.headers() else { return Ok(false) };
    let mut names = header.iter().peekable();
    let has_files = names.next_if_eq(&"file").is_some();
    if names.next() != Some("prediction") {
        return Ok(false);
    }
    let classes = std::iter::from_fn(|| names.next_if(|name| name.starts_with("probability_"))).count();
    for optional in ["spread", "lower", "upper", "unusual"] {
        names.next_if_eq(&optional);
    }
    Ok(if has_files {
        classes > 0 && names.next().is_none()
    } else {
        names.next().is_none_or(|name| name == "line")
    })
}
