//! Settling a training table's schema.

use std::collections::HashSet;
use std::io::Read;
use std::path::PathBuf;

use rayon::prelude::*;

use super::formats::{self, Request};
use super::missing::{Missing, is_gap, is_marker};
use super::names::Names;
use super::notation::{Convention, Evidence, Place};
use super::words::{composed, is_zero_padded, label_key};
use super::written::{Block, Written, WrittenColumn};
use super::{
    Column, ColumnName, ColumnSchema, DateOrder, Decimal, Kind, Naming, Options, Parsed, Role, Schema, Table,
    TableProblem, totals,
};

/// At most this many different numbers may be labels.
pub(crate) const MAX_LABEL_NUMBERS: usize = 20;
/// More different words than this among numbers are codes, and no remarks such as `unknown`.
const MAX_REMARKS: usize = 5;
/// A padded number of this many digits is a postcode or the like. A shorter one may be a month or an hour.
const CODE_DIGITS: usize = 5;

/// The column that is to be predicted.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub column: &'a ColumnName,
    /// Whether it is known to hold labels.
    pub has_labels: bool,
}

pub(super) fn read(source: &mut dyn Read, options: &Options, target: Option<Target<'_>>) -> Parsed<Table> {
    let request = Request { target: target.map(|target| target.column.to_string()), ..Request::new(options) };
    let mut block = formats::read_whole(source, &request)?;
    let names = drop_margins(&mut block);
    block.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
    totals::remove(&mut block);
    table_of(block, options, target)
}

/// The table of all rows and columns of `block`.
pub(super) fn table_of(block: Block, options: &Options, target: Option<Target<'_>>) -> Parsed<Table> {
    let names = (0..block.columns.len()).map(|place| block.name(place)).collect();
    let mut schemas = declared(&block, names, options, target)?;
    let Block { origin, columns: written, lines } = block;
    let evidence = Vec::<(Evidence<Decimal>, Evidence<DateOrder>)>::from_par_iter(
        written.par_iter().map(|column| (Evidence::of(column), Evidence::of(column))),
    );
    let decimal = Evidence::of_table(evidence.iter().map(|(decimal, _)| decimal));
    let date_order = Evidence::of_table(evidence.iter().map(|(_, date_order)| date_order));
    let missing = Missing::new(options.missing.as_deref());
    let has_na_gaps = written.par_iter().filter(|column| column.has_letters()).any(has_na_among_numbers);
    let columns = written.into_par_iter().zip(&mut schemas).zip(&evidence).map(|((written, schema), own)| {
        schema.decimal = options.decimal.or(own.0.proof).or(decimal);
        schema.date_order = options.date_order.or(own.1.proof).or(date_order);
        let column = settle(&written, schema, &missing, has_na_gaps);
        let place = Place { name: column.name(), lines: &lines, separator: origin.separator };
        // What is assumed is the way in which the column has just been read.
        match schema.kind {
            Kind::Number if schema.decimal.is_none() => schema.decimal = own.0.assume(place)?,
            Kind::Date if schema.date_order.is_none() => schema.date_order = own.1.assume(place)?,
            _ => {}
        }
        schema.decimal.take_if(|_| schema.kind == Kind::Date);
        schema.date_order.take_if(|_| schema.kind != Kind::Date);
        schema.range =
            column.range().filter(|_| schema.kind == Kind::Number && origin.naming != Naming::Sparse);
        Ok(column)
    });
    let columns = Vec::from_par_iter(columns).into_iter().collect::<Parsed<_>>()?;
    let schema = Schema {
        naming: origin.naming,
        separator: origin.separator,
        sheet: origin.sheet,
        missing: options.missing.clone(),
        columns: schemas,
        is_format_1: false,
    };
    Ok(Table { path: PathBuf::new(), schema, columns, lines, remarks: origin.remarks })
}

/// Drops the nameless columns beside a table, which are empty or hold a few notes. Returns the others' names.
fn drop_margins(block: &mut Block) -> Vec<String> {
    let notes = if block.origin.naming == Naming::Header { block.lines.len() / 10 } else { 0 };
    let inside = block.inside_margins(notes);
    let names = inside.clone().map(|place| block.name(place)).collect();
    let kept = Vec::from_iter(block.columns.drain(inside));
    let margins = std::mem::replace(&mut block.columns, kept);
    match margins.iter().map(WrittenColumn::filled).sum::<usize>() {
        0 => {}
        cells => block.origin.remarks.push(format!("cells beside the table skipped: {cells}")),
    }
    names
}

/// What the format and the user say of each column.
fn declared(
    block: &Block,
    names: Vec<String>,
    options: &Options,
    target: Option<Target<'_>>,
) -> Parsed<Vec<ColumnSchema>> {
    let index = Names::new(names.iter().map(String::as_str));
    let find = |key, column: &ColumnName| index.find(key, column, block.origin.naming);
    let mut kinds = Vec::from_iter(block.columns.iter().map(|column| column.declared));
    let mut roles = vec![Role::Feature; names.len()];
    for column in &options.ignore {
        roles[find("ignore", column)?] = Role::Ignored;
        kinds[find("ignore", column)?] = Some(Kind::Code);
    }
    if let Some(Target { column, has_labels }) = target {
        let place = find("target", column)?;
        if roles[place] == Role::Ignored {
            let problem = format!("`{}` is both the target and listed in `ignore`", names[place]);
            return Err(TableProblem::Unusable(problem));
        }
        roles[place] = Role::Target;
        kinds[place] = kinds[place].or(has_labels.then_some(Kind::Category));
    }
    for (name, kind) in &options.types {
        let place = find("types", &ColumnName::Name(name.clone()))?;
        if roles[place] != Role::Ignored {
            kinds[place] = Some(*kind);
        }
    }
    let schema = |((name, kind), role): ((String, Option<Kind>), Role)| ColumnSchema {
        declared: kind.is_some(),
        ..ColumnSchema::new(name, kind.unwrap_or(Kind::Number), role)
    };
    Ok(names.into_iter().zip(kinds).zip(roles).map(schema).collect())
}

/// Reads a column, and completes its `schema`. `has_na_gaps` tells that the table writes `NA` for missing numbers.
fn settle(
    written: &WrittenColumn,
    schema: &mut ColumnSchema,
    missing: &Missing<'_>,
    has_na_gaps: bool,
) -> Column {
    if !schema.declared {
        if holds_dates(written, missing) {
            schema.kind = Kind::Date;
        } else {
            let column = Column::read(written, schema, missing);
            if !holds_labels(&column) {
                return column;
            }
            schema.kind = Kind::Category;
        }
    }
    if !schema.kind.is_categorical() || schema.role == Role::Ignored {
        return Column::read(written, schema, missing);
    }
    if missing.is_usual() {
        schema.words = markers_that_are_words(written, !has_na_gaps || schema.role == Role::Target);
        let is_doubtful =
            |cell| matches!(cell, Written::Bare(text) if schema.words.iter().any(|word| word == text));
        schema.doubtful_row = written.cells().position(is_doubtful);
    }
    let mut column = Column::read(written, schema, missing);
    if letter_case_counts(&column) {
        schema.kind = Kind::Code;
    }
    match schema.kind {
        Kind::Code => column.merge_words(|tally| composed(tally.word), |tally| tally.count),
        _ => column.merge_words(|tally| label_key(tally.word, tally.number), |tally| tally.count),
    }
    column
}

/// Whether nine in ten of the first cells are dates. Digits alone must all be.
fn holds_dates(written: &WrittenColumn, missing: &Missing<'_>) -> bool {
    const SAMPLE: usize = 1000;
    let is_date = |cell: &Written<'_>| {
        matches!(cell, Written::Date { .. })
            || DateOrder::BOTH.iter().any(|order| order.parse(&cell.spelling()).is_some())
    };
    let cells = || {
        let is_present = |cell: &Written<'_>| {
            !cell.is_empty() && !cell.text().is_some_and(|text| missing.among_numbers(text))
        };
        written.cells().filter(is_present)
    };
    let is_digits = |cell: Written<'_>| cell.spelling().bytes().all(|byte| byte.is_ascii_digit());
    if cells().take(SAMPLE).all(is_digits) {
        return cells().next().is_some() && cells().all(|cell| is_date(&cell));
    }
    let allowed = cells().take(SAMPLE).count() / 10;
    cells().take(SAMPLE).filter(|cell| !is_date(cell)).nth(allowed).is_none()
}

/// Whether a column that was read as numbers is one of labels. If it is not, its words are errors.
fn holds_labels(column: &Column) -> bool {
    let words = column.stray_rows().count();
    let has_few_numbers = || column.has_few_numbers(MAX_LABEL_NUMBERS);
    let is_code = |spelling: &str| is_zero_padded(spelling) && spelling.len() >= CODE_DIGITS;
    if column.is_whole() && column.spellings().any(is_code) || column.is_respelled() && has_few_numbers() {
        return true;
    }
    // Doors are 2, 3, 4 or `more`, and tickets 64361 or `PC 1356`. An income is never `refused`.
    let numbers = column.values().count();
    let are_common = words >= numbers || words > 1 && 9 * words >= numbers && column.is_whole();
    words > 0 && are_common && (column.different_words() > MAX_REMARKS || has_few_numbers())
}

fn has_na_among_numbers(written: &WrittenColumn) -> bool {
    let first = written.cells().find(|cell| !cell.is_empty() && !cell.text().is_some_and(is_gap));
    first.is_some_and(|cell| Decimal::parse_either(&cell.spelling()).is_some())
        && written.cells().any(|cell| cell == Written::Bare("NA"))
}

/// The markers that are labels in this column: those that are always quoted, and `NA` among codes like it.
fn markers_that_are_words(written: &WrittenColumn, na_may_be_code: bool) -> Vec<String> {
    let mut bare = HashSet::new();
    let mut quoted = std::collections::BTreeSet::new();
    let mut codes = HashSet::new();
    let mut has_only_codes = na_may_be_code;
    for cell in written.cells() {
        match cell {
            Written::Bare(text) if is_marker(text) => _ = bare.insert(text),
            Written::Quoted(text) if is_marker(text) => _ = quoted.insert(text),
            // Whoever quotes every label and not `NA` means that it is missing.
            Written::Bare(text) if text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_uppercase()) => {
                codes.insert(text);
            }
            Written::Empty => {}
            other => has_only_codes &= other.text().is_some_and(is_gap),
        }
    }
    let mut words = Vec::from_iter(quoted.into_iter().filter(|text| !bare.contains(text)));
    if bare.contains("NA") && has_only_codes && codes.len() > 1 {
        words.push("NA");
    }
    words.into_iter().map(String::from).collect()
}

/// Whether labels differ in nothing but letter case, as `AA`, `Aa` and `aa` do, or are an alphabet in both cases.
fn letter_case_counts(column: &Column) -> bool {
    let words = column.tally();
    let keys = HashSet::<String>::from_iter(words.iter().map(|tally| label_key(tally.word, tally.number)));
    let is_one_word = keys.len() == 1 && words.iter().all(|tally| tally.number.is_none());
    let is_alphabet = keys.len() > MAX_REMARKS && keys.iter().all(|key| key.chars().count() == 1);
    words.len() > keys.len() && (is_one_word || is_alphabet)
}
