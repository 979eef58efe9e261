//! Weka's ARFF: a declaration of each column, then rows with commas, or sparse ones in braces.

use std::io::BufRead;

use super::Sink;
use super::record::Record;
use super::split::{Dialect, Lines};
use crate::table::written::{Block, Origin, Written, WrittenColumn};
use crate::table::{Kind, Naming, Parsed, Separator, TableProblem, check_size};

const QUOTES: &[char] = &['\'', '"'];
const COMMAS: Dialect = Dialect { separator: Separator::COMMA, quotes: QUOTES };

fn is_comment(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '%')
}

/// What follows `keyword`, if `line` starts with it in any letter case.
fn after<'a>(keyword: &str, line: &'a str) -> Option<&'a str> {
    let (start, rest) = line.trim_start().split_at_checked(keyword.len())?;
    start.eq_ignore_ascii_case(keyword).then(|| rest.trim())
}

pub(super) fn is_here(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    head.split(['\n', '\r'])
        .find(|line| !is_comment(line))
        .is_some_and(|line| after("@relation", line).is_some())
}

pub(super) fn read(text: impl BufRead, sink: &mut Sink<'_>) -> Parsed<()> {
    let mut lines = Lines::new(text);
    let mut columns = Vec::new();
    // What a sparse row leaves out: zero, or a nominal column's first value.
    let mut defaults = Record::default();
    while let Some(line) = lines.read()?.filter(|line| after("@data", line).is_none()) {
        let Some(attribute) = after("@attribute", &line) else { continue };
        let (name, kind) = name_and_rest(attribute);
        let mut column = WrittenColumn::named(name);
        if let Some(values) = kind.strip_prefix('{') {
            column.declared = Some(Kind::Code);
            let values = values.rsplit_once('}').map_or(values, |(values, _)| values);
            defaults.push(value(COMMAS.record(values.to_owned(), &mut lines, 0)?.cell(0)));
        } else if after("relational", kind).is_some() {
            return Err(TableProblem::Unusable(format!(
                "`{name}` is relational, and so no column of a table"
            )));
        } else {
            defaults.push(Written::Number(0.0));
        }
        columns.push(column);
        check_size(1, columns.len())?;
    }
    let width = columns.len();
    let mut block =
        Block::new(Origin { separator: Some(Separator::COMMA), ..Origin::new(Naming::Header) }, columns);
    while let Some(line) = lines.read()? {
        let number = lines.number;
        if let Some(entries) = line.trim().strip_prefix('{') {
            let cells = sparse_row(entries, &defaults).ok_or_else(|| {
                TableProblem::Unusable(format!("line {number} is not a sparse row of {width} columns"))
            })?;
            block.push(number, cells.into_iter().map(value));
        } else if !is_comment(&line) {
            let separator =
                if line.contains(',') || width == 1 { Separator::COMMA } else { Separator::Blanks };
            let record = Dialect { separator, quotes: QUOTES }.record(line, &mut lines, width)?;
            if record.len() < width || record.extent() > width {
                return Err(TableProblem::Ragged {
                    line: number as usize,
                    found: record.len(),
                    expected: width,
                });
            }
            block.push(number, record.cells().map(value));
        }
        sink.give_if_full(&mut block)?;
    }
    sink.give(block)
}

/// Only a bare `?` is missing.
fn value(cell: Written<'_>) -> Written<'_> {
    match cell {
        Written::Bare("?") => Written::Empty,
        Written::Bare(text) => Written::Quoted(text),
        other => other,
    }
}

/// A word or a quoted text, and what follows it.
fn name_and_rest(text: &str) -> (&str, &str) {
    let quoted = QUOTES.iter().find_map(|quote| text.strip_prefix(*quote)?.split_once(*quote));
    let end = text.find([' ', '\t', '{', ',', '}']).unwrap_or(text.len());
    let (name, rest) = quoted.unwrap_or(text.split_at(end));
    (name, rest.trim_start())
}

/// The cells of `1 a, 3 'b c'}`.
fn sparse_row<'a>(entries: &'a str, defaults: &'a Record) -> Option<Vec<Written<'a>>> {
    let mut cells = Vec::from_iter(defaults.cells());
    let mut rest = entries.trim_start();
    while !rest.starts_with('}') {
        let (index, after_index) = name_and_rest(rest);
        let (text, after_text) = name_and_rest(after_index);
        *cells.get_mut(index.parse::<usize>().ok()?)? = Written::bare(text);
        rest = after_text.strip_prefix(',').unwrap_or(after_text).trim_start();
    }
    Some(cells)
}
