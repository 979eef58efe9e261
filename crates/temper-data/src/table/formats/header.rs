//! Finding a table's header among its first rows.

use std::cmp::Reverse;

use super::record::Record;
use super::{Request, name_key};
use crate::table::missing::is_gap;
use crate::table::written::Written;
use crate::table::{DateOrder, Decimal, Header, Naming, YEARS};

pub(super) const MAX_TITLE_ROWS: usize = 50;

/// What a cell looks like.
#[derive(Clone, Copy, PartialEq)]
enum Look<'a> {
    Gap,
    /// A number or a date.
    Value(f64),
    Word(&'a str),
}

impl<'a> Look<'a> {
    fn of(cell: Written<'a>, request: &Request<'_>) -> Self {
        match cell {
            Written::Empty => Self::Gap,
            Written::Number(value) | Written::Date { days: value, .. } => Self::Value(value),
            Written::Bare(text) | Written::Quoted(text) => {
                let date = || {
                    [DateOrder::DayFirst, DateOrder::MonthFirst].iter().find_map(|order| order.parse(text))
                };
                let is_given_gap = || request.options.missing.iter().flatten().any(|marker| marker == text);
                match Decimal::parse_either(text).or_else(|| date().filter(|_| !request.is_format_1)) {
                    Some(value) => Self::Value(value),
                    None if is_gap(text) || is_given_gap() => Self::Gap,
                    None => Self::Word(text),
                }
            }
        }
    }

    fn value(&self) -> Option<f64> {
        if let Self::Value(value) = self { Some(*value) } else { None }
    }

    fn is_value(&self) -> bool {
        self.value().is_some()
    }

    fn is_word(&self) -> bool {
        matches!(self, Self::Word(_))
    }
}

/// A table's first rows.
pub(super) struct Sample<'a> {
    records: &'a [Record],
    request: &'a Request<'a>,
    rows: Vec<Vec<Look<'a>>>,
    width: usize,
    /// The cells that a row must have.
    needed: usize,
    /// The number of columns that have anything.
    filled: usize,
    /// For each column, whether it has mostly values.
    numeric: Vec<bool>,
}

impl<'a> Sample<'a> {
    pub fn new(records: &'a [Record], request: &'a Request<'a>, width: usize, needed: usize) -> Self {
        let look = |record: &'a Record| Vec::from_iter(record.cells().map(|cell| Look::of(cell, request)));
        let rows = Vec::from_iter(records.iter().map(look));
        let body = &rows[(rows.len() / 2).min(MAX_TITLE_ROWS)..];
        let count = |column: usize, wanted: fn(&Look<'a>) -> bool| {
            body.iter().filter(|row| row.get(column).is_some_and(wanted)).count()
        };
        let numeric = Vec::from_iter(
            (0..width).map(|column| count(column, Look::is_value) > count(column, Look::is_word)),
        );
        let filled =
            (0..width).filter(|column| numeric[*column] || count(*column, Look::is_word) > 0).count();
        Self { records, request, rows, width, needed, filled, numeric }
    }

    /// The number of title rows, and whether a header follows them.
    pub fn preamble(&self) -> (usize, bool) {
        let first_full = self.top().find(|row| self.is_full(*row)).unwrap_or(0);
        let found = || {
            let guessed = || self.has_own_names(first_full).then_some(first_full);
            self.row_of_known_names().or_else(|| self.row_of_words_over_values(first_full)).or_else(guessed)
        };
        let header = match self.request.options.header {
            Some(Header::Absent) => None,
            Some(_) => found().or(Some(first_full)),
            None => found(),
        };
        header.map_or_else(
            || ((0..first_full).take_while(|row| self.is_title(*row)).count(), false),
            |row| (row, true),
        )
    }

    fn top(&self) -> std::ops::Range<usize> {
        0..self.rows.len().min(MAX_TITLE_ROWS)
    }

    fn cells_in(&self, row: usize) -> usize {
        self.rows[row].iter().filter(|cell| **cell != Look::Gap).count()
    }

    /// Whether `row` reaches across the table, as a header or a row of data does and a title does not.
    fn is_full(&self, row: usize) -> bool {
        let cells = &self.rows[row];
        let starts_with_value = cells.iter().find(|cell| **cell != Look::Gap).is_none_or(Look::is_value);
        cells.len() >= self.needed
            && self.records[row].extent() <= self.width
            && (2 * self.cells_in(row) > self.filled || starts_with_value)
    }

    /// A row of several cells may be a damaged row or header, and is not passed over in silence.
    fn is_title(&self, row: usize) -> bool {
        let cells = &self.rows[row];
        // Aligned text cuts a title into any number of words.
        let is_prose = cells.len().abs_diff(self.width) > 1 && self.numeric[0];
        let mut filled = cells.iter().enumerate().filter(|(_, cell)| **cell != Look::Gap);
        match (filled.next(), filled.count()) {
            (Some((_, Look::Word(word))), _) if word.starts_with('#') && cells.len() != self.width => true,
            (Some((column, Look::Word(_))), 0) => cells.len() != self.width || self.numeric[column],
            (Some((_, Look::Word(_))), _) => is_prose,
            _ => false,
        }
    }

    /// The row with the target's name, or with most of the names that a model was trained on.
    fn row_of_known_names(&self) -> Option<usize> {
        let known = self.request.known_names(self.width);
        let names_in = |row: usize| {
            let cells = self.records[row].cells().filter(|cell| !cell.is_empty());
            std::collections::HashSet::<String>::from_iter(cells.map(|cell| name_key(&cell.spelling())))
                .intersection(&known)
                .count()
        };
        let candidates =
            self.top().filter(|row| !known.is_empty() && self.is_full(*row)).map(|row| (names_in(row), row));
        let (names, row) =
            candidates.max_by_key(|(names, row)| (*names, self.cells_in(*row), Reverse(*row)))?;
        // Small numbers as names are found in rows of data too.
        let is_plain = known.iter().all(|name| name.parse::<f64>().is_ok());
        let is_below_data = self.top().take(row).any(|above| self.is_data(above));
        let needed = if is_plain { known.len() } else { known.len().min(self.width).div_ceil(2) };
        (names >= needed && !(is_plain && is_below_data)).then_some(row)
    }

    fn over_values(&self, row: usize) -> impl Iterator<Item = (usize, &Look<'a>)> {
        self.rows[row].iter().enumerate().filter(|(column, _)| self.numeric.get(*column) == Some(&true))
    }

    fn is_data(&self, row: usize) -> bool {
        self.is_full(row) && self.over_values(row).all(|(_, cell)| !cell.is_word())
    }

    /// The fullest row above the data that has words where the columns have values.
    fn row_of_words_over_values(&self, first_full: usize) -> Option<usize> {
        let has_words = |row: &usize| {
            let words = self.over_values(*row).filter(|(_, cell)| cell.is_word()).count();
            words > 0 && words >= self.over_values(*row).filter(|(_, cell)| cell.is_value()).count()
        };
        if self.request.is_format_1 {
            return Some(first_full).filter(|row| *row < self.rows.len()).filter(has_words);
        }
        // Below the first full row, a word that comes again in its column is a stray value.
        let is_header = |row: &usize| *row == first_full || self.has_unique_words(*row);
        let above_data =
            self.top().take_while(|row| !self.is_data(*row) || self.cells_in(*row) < self.filled.min(2));
        let candidates = above_data.filter(|row| self.is_full(*row)).filter(has_words).filter(is_header);
        candidates.max_by_key(|row| (self.cells_in(*row), Reverse(*row)))
    }

    /// Whether `row` has words, and none of them comes again in its column.
    fn has_unique_words(&self, row: usize) -> bool {
        let cells = &self.rows[row];
        let recurs = |column: usize| {
            self.rows[row + 1..].iter().any(|other| other.get(column) == Some(&cells[column]))
        };
        let mut words = (0..cells.len().min(self.width)).filter(|column| cells[*column].is_word()).peekable();
        words.peek().is_some() && !words.any(recurs)
    }

    /// Whether `row` is a header though it has no words over values: in a table of words, or of years,
    /// wavelengths or pandas' numbers.
    fn has_own_names(&self, row: usize) -> bool {
        if row >= self.rows.len() {
            return false;
        }
        if !self.numeric.contains(&true) {
            let had_none = self.request.training.is_some_and(|schema| schema.naming == Naming::Position);
            return !had_none && self.has_unique_words(row);
        }
        let below = &self.rows[row + 1..];
        let (columns, values): (Vec<_>, Vec<_>) =
            self.over_values(row).filter_map(|(column, cell)| Some((column, cell.value()?))).unzip();
        let has_words = self.over_values(row).any(|(_, cell)| cell.is_word());
        let steps = Vec::from_iter(values.windows(2).map(|pair| pair[1] - pair[0]));
        let is_ordered = steps.len() >= 2 && steps.iter().all(|step| step * steps[0] > 0.0);
        let is_year = |value: f64| value.fract() == 0.0 && YEARS.contains(&value);
        let cells_below = || below.iter().flatten().filter_map(Look::value);
        let are_years = !values.is_empty()
            && values.iter().copied().all(is_year)
            && 4 * cells_below().filter(|value| is_year(*value)).count() < cells_below().count();
        if are_years && (is_ordered || has_words) && !self.request.is_format_1 {
            return true;
        }
        if !is_ordered {
            return false;
        }
        let is_even = steps[0] > 0.0 && steps.iter().all(|step| (step / steps[0] - 1.0).abs() < 1e-6);
        let has_fractions = || cells_below().any(|value| value.fract() != 0.0);
        let is_far_off = |(column, value): (&usize, &f64)| {
            let others = || below.iter().filter_map(|other| other.get(*column)?.value());
            let low = others().fold(f64::INFINITY, f64::min);
            let high = others().fold(f64::NEG_INFINITY, f64::max);
            (low - value).max(value - high) > 3.0 * (high - low)
        };
        is_even && values[..2] == [0.0, 1.0] && has_fractions()
            || is_even && self.has_unique_words(row) && (has_words || values[0] >= 100.0)
            || !self.request.is_format_1
                && below.len() >= 5
                && 4 * columns.iter().zip(&values).filter(|pair| is_far_off(*pair)).count() > 3 * values.len()
    }
}
