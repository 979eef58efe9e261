//! Rows of results, and the statistics that reports take of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::{self, Display};
use std::io::Write;

use serde::{Deserialize, Serialize};

use crate::Failure;

/// Named values in order, each as it stands in a CSV file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row(Vec<(String, String)>);

impl Row {
    /// A row without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column, or replaces the value of one that the row has.
    pub fn with(mut self, column: impl Into<String>, value: impl Display) -> Self {
        let (column, value) = (column.into(), value.to_string());
        match self.0.iter_mut().find(|(name, _)| *name == column) {
            Some((_, old)) => *old = value,
            None => self.0.push((column, value)),
        }
        self
    }

    /// [`with`](Self::with) for each column of `other`.
    pub fn join(self, other: &Self) -> Self {
        other.cells().fold(self, |row, (column, value)| row.with(column, value))
    }

    /// The value in `column`, if the row has one.
    pub fn text(&self, column: &str) -> Option<&str> {
        self.cells().find(|(name, _)| *name == column).map(|(_, value)| value)
    }

    /// The value in `column`, if it is a number.
    pub fn number(&self, column: &str) -> Option<f64> {
        self.text(column)?.parse().ok()
    }

    /// The columns and their values.
    pub fn cells(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(column, value)| (column.as_str(), value.as_str()))
    }

    /// Only the given columns, in the given order.
    pub fn select(&self, columns: &[&str]) -> Self {
        columns.iter().filter_map(|column| Some((*column, self.text(column)?))).collect()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Row {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(cells: I) -> Self {
        Self(cells.into_iter().map(|(column, value)| (column.to_owned(), value.to_owned())).collect())
    }
}

impl Display for Row {
    /// `width 28, train size 500`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells: Vec<_> =
            self.cells().map(|(column, value)| format!("{} {value}", column.replace('_', " "))).collect();
        formatter.write_str(&cells.join(", "))
    }
}

/// Rows of `results.csv` or `history.csv`.
#[derive(Clone, Debug, Default)]
pub struct Table(pub Vec<Row>);

impl Table {
    /// The rows grouped by their values in `columns`, in the order of first appearance.
    pub fn group_by(&self, columns: &[&str]) -> Vec<(Row, Table)> {
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for row in &self.0 {
            let key: Vec<_> = columns.iter().map(|column| row.text(column)).collect();
            let place = *places.entry(key).or_insert_with(|| {
                groups.push((row.select(columns), Table::default()));
                groups.len() - 1
            });
            groups[place].1.0.push(row.clone());
        }
        groups
    }

    /// Those of `columns` in which the rows differ.
    pub fn varying<'a>(&self, columns: &[&'a str]) -> Vec<&'a str> {
        let varies = |column: &&str| self.0.iter().any(|row| row.text(column) != self.0[0].text(column));
        columns.iter().copied().filter(varies).collect()
    }

    /// The statistics of the numbers in `column`, if it has any.
    pub fn stat(&self, column: &str) -> Option<Stat> {
        Stat::of(&Vec::from_iter(self.0.iter().filter_map(|row| row.number(column))))
    }

    /// The statistics of `y` at each value of `x`, in ascending order of `x`.
    pub fn curve(&self, x: &str, y: &str) -> Vec<(f64, Stat)> {
        let slim = Table(self.0.iter().map(|row| row.select(&[x, y])).collect());
        let mut points: Vec<_> = slim
            .group_by(&[x])
            .iter()
            .filter_map(|(at, rows)| Some((at.number(x)?, rows.stat(y)?)))
            .collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points
    }
}

/// Writes `rows` under the columns of `header`.
pub fn write_csv(
    file: impl Write,
    header: &Row,
    rows: impl Iterator<Item = crate::error::Result<Row>>,
) -> Result<(), Failure> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(header.cells().map(|(column, _)| as_text(column).into_owned()))?;
    for row in rows {
        let row = row?;
        let cells: HashMap<_, _> = row.cells().collect();
        writer.write_record(
            header.cells().map(|(column, _)| as_text(cells.get(column).unwrap_or(&"")).into_owned()),
        )?;
    }
    Ok(writer.flush()?)
}

/// A cell that a spreadsheet would run as a formula gets the apostrophe that marks it as text.
pub(crate) fn as_text(cell: &str) -> Cow<'_, str> {
    let is_formula =
        cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.len() > 1 && cell.parse::<f64>().is_err();
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

/// Writes `rows` of text as CSV, where a spreadsheet will take none of it for a formula.
pub fn write_cells(
    file: impl std::io::Write,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> std::result::Result<(), crate::Failure> {
    let mut writer = csv::Writer::from_writer(file);
    for row in rows {
        writer.write_record(row.iter().map(|cell| as_text(cell).into_owned()))?;
    }
    Ok(writer.flush()?)
}

/// A mean and its spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation, if there are at least two values.
    pub deviation: Option<f64>,
}

impl Stat {
    /// The statistics of `values`, if there are any.
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len();
        let mean = values.iter().sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (count > 0)
            .then(|| Self { mean, deviation: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()) })
    }
}

impl Display for Stat {
    /// `mean ± deviation`, with the format's precision or three decimals.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = formatter.precision().unwrap_or(3);
        let number = |value: f64| {
            match value.abs() {
                1e7.. => format!("{value:.2e}"),
                // No minus before a zero.
                size if size < 0.5 * 0.1f64.powi(decimals as i32) => format!("{size:.decimals$}"),
                _ => format!("{value:.decimals$}"),
            }
        };
        formatter.write_str(&number(self.mean))?;
        self.deviation.map_or(Ok(()), |deviation| write!(formatter, " ± {}", number(deviation)))
    }
}
