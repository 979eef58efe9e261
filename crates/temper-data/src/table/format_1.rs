//! A table as a run folder of format 1 understood it, so that the run's other trials see the same values.

use std::io::Read;
use std::path::PathBuf;

use super::formats::{self, Request};
use super::number::usable;
use super::words::composed;
use super::written::{Block, Written, WrittenColumn};
use super::{Column, ColumnSchema, Decimal, Kind, MAX_LABEL_NUMBERS, Options, Parsed, Role, Schema, Table};

/// Missing in any letter case, quoted or not.
const GAPS: [&str; 6] = ["?", "NA", "N/A", "#N/A", "NaN", "null"];
/// One decimal mark for the whole table was judged on this many cells.
const SAMPLE_CELLS: usize = 200_000;

pub(super) fn read(source: &mut dyn Read) -> Parsed<Table> {
    let options = Options::default();
    let block = formats::read_whole(source, &Request { is_format_1: true, ..Request::new(&options) })?;
    let decimal = decimal_of(&block);
    let mut columns = Vec::new();
    let mut schemas = Vec::new();
    for place in block.inside_margins(0) {
        let column = values(&block.name(place), &block.columns[place], decimal);
        let kind = if holds_labels(&column) { Kind::Category } else { Kind::Number };
        schemas.push(ColumnSchema::new(block.name(place), kind, Role::Feature));
        columns.push(column);
    }
    let schema = Schema::of_format_1(block.origin.naming, schemas);
    Ok(Table { path: PathBuf::new(), schema, columns, lines: block.lines, remarks: block.origin.remarks })
}

pub(super) fn is_gap(text: &str) -> bool {
    text.is_empty() || GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text))
}

fn decimal_of(block: &Block) -> Decimal {
    let rows = (SAMPLE_CELLS / block.columns.len().max(1)).max(10);
    let texts = block.columns.iter().flat_map(|column| column.cells().take(rows).filter_map(Written::text));
    let reads = |decimal: Decimal, text| isize::from(decimal.parse(text).is_some());
    let lead: isize = texts.map(|text| reads(Decimal::Comma, text) - reads(Decimal::Point, text)).sum();
    if lead > 0 { Decimal::Comma } else { Decimal::Point }
}

fn values(name: &str, written: &WrittenColumn, decimal: Decimal) -> Column {
    let mut column = Column::new(name);
    for cell in written.cells() {
        let number = match cell {
            Written::Number(number) | Written::Date { serial: number, .. } => usable(number),
            other => other.text().and_then(|text| decimal.parse(text)),
        };
        match number {
            Some(number) => column.push_number(number, cell.text()),
            None if is_gap(&cell.spelling()) => column.push_gap(),
            None => column.push_word(&cell.spelling(), None),
        }
    }
    column.merge_words(|tally| composed(tally.word), |_| 0);
    column
}

fn holds_labels(column: &Column) -> bool {
    let words = column.stray_rows().count();
    let numbers = column.values().count();
    let are_labels =
        words > 1 && numbers <= 9 * words && column.is_whole() && column.has_few_numbers(MAX_LABEL_NUMBERS);
    words > 0 && (words >= numbers || are_labels)
}
