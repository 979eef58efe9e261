//! Telling titles, the header and the data apart, in text and in workbooks.

use super::dialect::{Record, usual_width};
use super::number::Decimal;
use super::{Cell, Column, Naming, Parsed, Table, TableProblem, check_size, folded};

/// The layout is judged on about this many cells.
const SAMPLE_CELLS: usize = 200_000;
const MAX_TITLE_ROWS: usize = 50;

/// Makes a table of `records`. Without a `decimal` mark, their numbers tell it. A row that has one of
/// `names` is a header.
pub(super) fn assemble(
    mut records: impl Iterator<Item = Parsed<Record>>,
    decimal: Option<Decimal>,
    names: &[&str],
) -> Parsed {
    let (mut head, mut cells) = (Vec::new(), 0);
    while let Some(record) = (cells < SAMPLE_CELLS || head.len() < 10).then(|| records.next()).flatten() {
        let record = record?;
        check_size(head.len(), record.cells.len())?;
        cells += record.cells.len();
        head.push(record);
    }
    let (width, decimal) = (usual_width(&head), decimal.map_or_else(|| decimal_of(&head), Ok)?);
    head.iter_mut().take(MAX_TITLE_ROWS).for_each(|record| uncomment(record, width));
    let (titles, has_header) = Sample::new(&head, width, decimal).preamble(names);
    let mut rows = head.into_iter().map(Ok).chain(records).skip(titles);

    let header = if has_header { rows.next().transpose()? } else { None };
    header.iter().try_for_each(|header| check_width(header, width))?;
    let name = |index| header.as_ref().and_then(|header| header.cells.get(index)).unwrap_or_default().trim();
    let mut columns = Vec::from_iter((0..width).map(|index| Column::new(name(index), index)));
    let mut lines = Vec::new();
    for record in rows {
        let record = record?;
        check_width(&record, width)?;
        check_size(lines.len() + 1, width)?;
        columns.iter_mut().zip(&record.cells).for_each(|(column, cell)| column.push_text(cell, decimal));
        lines.push(record.line as u32);
    }
    let table = Table::new(columns, if has_header { Naming::Header } else { Naming::Position }, lines)?;
    Ok(table
        .with_remark((titles > 0).then(|| format!("title lines skipped: {titles}")))
        .with_remark((decimal == Decimal::Comma).then(|| "decimal commas".to_owned())))
}

fn decimal_of(head: &[Record]) -> Parsed<Decimal> {
    let cells = || head.iter().flat_map(|record| record.filled().map(|cell| (record.line, cell)));
    if let Some(needed) = Decimal::needed_by(cells().map(|(_, cell)| cell)) {
        return Ok(needed);
    }
    match cells().find(|(_, cell)| cell.contains(',') && Decimal::fits_either(cell)) {
        Some((line, cell)) => Err(TableProblem::AmbiguousComma { line, cell: cell.to_owned() }),
        None => Ok(Decimal::Point),
    }
}

/// Empty cells past the last column do no harm.
fn check_width(record: &Record, expected: usize) -> Parsed<()> {
    let found = record.cells.len();
    if found == expected
        || found > expected && record.cells.iter().skip(expected).all(|cell| cell.trim().is_empty())
    {
        return Ok(());
    }
    Err(TableProblem::Ragged { line: record.line, found, expected })
}

/// NumPy writes its header as a comment.
fn uncomment(record: &mut Record, width: usize) {
    let mut cells = Vec::from_iter(&record.cells);
    match cells[0].strip_prefix("# ") {
        Some(name) if cells.len() == width => cells[0] = name,
        None if cells[0] == "#" && cells.len() == width + 1 => _ = cells.remove(0),
        _ => return,
    }
    record.cells = cells.into();
}

/// A table's first rows.
struct Sample<'a> {
    rows: Vec<Vec<Cell<'a>>>,
    width: usize,
    /// For each column, whether it has anything, and whether that is mostly numbers.
    filled: Vec<bool>,
    numeric: Vec<bool>,
}

impl<'a> Sample<'a> {
    fn new(head: &'a [Record], width: usize, decimal: Decimal) -> Self {
        let parse =
            |record: &'a Record| Vec::from_iter(record.cells.iter().map(|cell| Cell::parse(cell, decimal)));
        let rows = Vec::from_iter(head.iter().map(parse));
        let body = &rows[(rows.len() / 2).min(MAX_TITLE_ROWS)..];
        let count = |column: usize, wanted: fn(&Cell<'_>) -> bool| {
            body.iter().filter(|row| row.get(column).is_some_and(wanted)).count()
        };
        let numeric =
            Vec::from_iter((0..width).map(|column| count(column, is_number) > count(column, is_word)));
        let filled = (0..width).map(|column| numeric[column] || count(column, is_word) > 0).collect();
        Self { rows, width, filled, numeric }
    }

    /// The number of title rows, and whether a header follows them.
    fn preamble(&self, names: &[&str]) -> (usize, bool) {
        let names = std::collections::HashSet::<String>::from_iter(names.iter().map(|name| folded(name)));
        let is_known = |cell: &Cell<'_>| matches!(cell, Cell::Word(word) if names.contains(&folded(word)));
        let top = || self.rows.iter().take(MAX_TITLE_ROWS);
        let first_full = top().position(|row| self.is_full(row)).unwrap_or(0);
        if top().nth(first_full).is_some_and(|row| row.iter().any(is_known)) || self.is_header(first_full) {
            return (first_full, true);
        }
        // Aligned text cuts a title into any number of words.
        let is_prose = |row: &Vec<Cell<'_>>| row.len().abs_diff(self.width) > 1 && self.numeric[0];
        // A row of several cells may be a damaged row or header, and is not passed over in silence.
        let is_title = |row: &&Vec<Cell<'_>>| {
            let mut filled = row.iter().enumerate().filter(|(_, cell)| **cell != Cell::Missing);
            match (filled.next(), filled.count()) {
                (Some((_, Cell::Word(word))), _) if word.starts_with('#') && row.len() != self.width => true,
                (Some((column, Cell::Word(_))), 0) => row.len() != self.width || self.numeric[column],
                (Some((_, Cell::Word(_))), _) => is_prose(row),
                _ => false,
            }
        };
        (top().take(first_full).take_while(is_title).count(), false)
    }

    /// Whether `row` reaches across the table, as a header or a row of data does and a title does not.
    fn is_full(&self, row: &[Cell<'_>]) -> bool {
        let filled = row.iter().filter(|cell| **cell != Cell::Missing).count();
        let starts_with_value = row.iter().find(|cell| **cell != Cell::Missing).is_none_or(is_number);
        let columns = self.filled.iter().filter(|filled| **filled).count();
        row.len() >= self.width
            && row[self.width..].iter().all(|cell| *cell == Cell::Missing)
            && (2 * filled > columns || starts_with_value)
    }

    fn is_header(&self, index: usize) -> bool {
        let Some(row) = self.rows.get(index) else { return false };
        let over_numbers =
            || row.iter().zip(&self.numeric).filter(|(_, numeric)| **numeric).map(|(cell, _)| cell);
        let words = over_numbers().filter(|cell| is_word(cell)).count();
        let numbers = Vec::from_iter(over_numbers().filter_map(|cell| match cell {
            Cell::Number(number) => Some(*number),
            _ => None,
        }));
        if words > 0 && words >= numbers.len() {
            return true;
        }
        let below = &self.rows[index + 1..];
        let recurs = |column: usize| below.iter().any(|other| other.get(column) == Some(&row[column]));
        let mut texts = (0..row.len().min(self.width)).filter(|column| is_word(&row[*column])).peekable();
        let has_names = texts.peek().is_some() && !texts.any(recurs);
        // Years or wavelengths name columns in even steps, and pandas numbers them from 0.
        let step = |pair: &[f64]| pair[1] - pair[0];
        let in_steps = numbers.len() >= 3
            && step(&numbers) > 0.0
            && numbers.windows(2).all(|pair| (step(pair) / step(&numbers) - 1.0).abs() < 1e-6);
        let counts =
            in_steps && numbers[..2] == [0.0, 1.0] && below.iter().any(|other| other.iter().any(is_fraction));
        counts
            || has_names && (in_steps && (words > 0 || numbers[0] >= 100.0) || !self.numeric.contains(&true))
    }
}

fn is_number(cell: &Cell<'_>) -> bool {
    matches!(cell, Cell::Number(_))
}

fn is_fraction(cell: &Cell<'_>) -> bool {
    matches!(cell, Cell::Number(number) if number.fract() != 0.0)
}

fn is_word(cell: &Cell<'_>) -> bool {
    matches!(cell, Cell::Word(_))
}
