//! Telling titles, the header and the data apart, in text and in workbooks.

use std::collections::HashSet;

use super::header::{MAX_TITLE_ROWS, Sample};
use super::record::{Record, usual_width};
use super::{Request, Sink};
use crate::table::written::{Block, Origin, Written, WrittenColumn};
use crate::table::{Decimal, Header, Naming, Parsed, TableProblem, check_size};

/// The layout is judged on about this many cells, and on at least this many rows.
const SAMPLE_CELLS: usize = 200_000;
const MIN_SAMPLE_ROWS: usize = 10;

/// Makes a table of `records`, whose `origin` is known but for its naming.
pub(super) fn assemble(
    mut records: impl Iterator<Item = Parsed<Record>>,
    mut origin: Origin,
    request: &Request<'_>,
    sink: &mut Sink<'_>,
) -> Parsed<()> {
    let mut head = sample(&mut records)?;
    let width = usual_width(&head);
    head.iter_mut().take(MAX_TITLE_ROWS).for_each(|record| uncomment(record, width));
    name_row_names(&mut head, width);
    // Separators at the end of a line add no column.
    let needed = head.iter().filter(|record| record.len() == width).map(Record::extent).max().unwrap_or(0);
    let check_width = |record: &Record| match record.len() >= needed && record.extent() <= width {
        true => Ok(()),
        false => {
            Err(TableProblem::Ragged { line: record.line as usize, found: record.len(), expected: width })
        }
    };

    let (titles, has_header) = match request.options.header {
        Some(Header::Line(_)) => (0, true),
        _ => Sample::new(&head, request, width, needed).preamble(),
    };
    let mut rows = head.into_iter().map(Ok).chain(records).skip(titles);
    let header = if has_header { rows.next().transpose()? } else { None };
    header.iter().try_for_each(check_width)?;
    origin.naming = if has_header { Naming::Header } else { Naming::Position };
    origin.remarks.extend((titles > 0).then(|| format!("title lines skipped: {titles}")));

    let name = |place| header.as_ref().map(|header| header.cell(place).spelling()).unwrap_or_default();
    let mut block = Block::new(origin, (0..width).map(|place| WrittenColumn::named(name(place))).collect());
    // Files that were joined have their header again.
    let repeatable = header.as_ref().filter(|_| needed > 1 && !request.is_format_1);
    for record in rows {
        let record = record?;
        if repeatable.is_some_and(|header| header.cells().eq(record.cells()) && has_words(header)) {
            continue;
        }
        check_width(&record)?;
        block.push(record.line, record.cells());
        sink.give_if_full(&mut block)?;
    }
    sink.give(block)
}

fn has_words(record: &Record) -> bool {
    record.cells().filter_map(Written::text).any(|text| Decimal::parse_either(text).is_none())
}

fn sample(records: &mut impl Iterator<Item = Parsed<Record>>) -> Parsed<Vec<Record>> {
    let mut head = Vec::new();
    let mut cells = 0;
    while cells < SAMPLE_CELLS || head.len() < MIN_SAMPLE_ROWS {
        let Some(record) = records.next().transpose()? else { break };
        check_size(head.len(), record.len())?;
        cells += record.len();
        head.push(record);
    }
    Ok(head)
}

/// NumPy writes its header as a comment.
fn uncomment(record: &mut Record, width: usize) {
    let Written::Bare(first) = record.cell(0) else { return };
    let name = match first.strip_prefix("# ") {
        Some(name) if record.len() == width => Some(Written::bare(name)),
        None if first == "#" && record.len() == width + 1 => None,
        _ => return,
    };
    *record = Record::of(record.line, name.into_iter().chain(record.cells().skip(1)));
}

/// R writes no cell above its row names, which are all different, and are text or count the rows.
fn name_row_names(head: &mut [Record], width: usize) {
    let Some(first) = head.iter().position(|record| record.len() == width).filter(|first| *first > 0) else {
        return;
    };
    let (above, rows) = head.split_at_mut(first);
    let header = &mut above[first - 1];
    let mut seen = HashSet::new();
    let is_name = |(number, record): (u32, &Record)| {
        let cell = record.cell(0);
        let is_text = matches!(cell, Written::Bare(text) if Decimal::parse_either(text).is_none());
        let may_be_name =
            is_text || matches!(cell, Written::Quoted(_)) || cell.spelling() == number.to_string();
        may_be_name && seen.insert(cell.spelling().into_owned())
    };
    let has_numbers = |record: &Record| {
        record.cells().skip(1).filter_map(Written::text).any(|text| Decimal::parse_either(text).is_some())
    };
    let is_header = header.len() + 1 == width
        && header.extent() + 1 == width
        && has_words(header)
        && !has_numbers(header);
    // A title may stand above a header of the full width.
    if is_header && width > 2 && has_numbers(&rows[0]) && (1..).zip(&*rows).all(is_name) {
        *header = Record::of(header.line, [Written::Empty].into_iter().chain(header.cells()));
    }
}
