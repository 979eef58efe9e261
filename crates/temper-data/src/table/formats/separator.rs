//! Guessing what separates the cells of text. A general sniffer knows neither aligned columns nor that the
//! comma in `1,5;2,5` belongs to a number.

use super::Request;
use super::record::{Record, usual_width};
use super::split::Dialect;
use crate::table::missing::is_gap;
use crate::table::written::Written;
use crate::table::{Decimal, Role, Separator, format_1};

/// The rows that a separator is judged on.
const SAMPLE_ROWS: usize = 200;
/// In order of preference.
const SEPARATORS: [Separator; 6] = [
    Separator::TAB,
    Separator::SEMICOLON,
    Separator::BAR,
    Separator::COMMA,
    Separator::Blanks,
    Separator::None,
];
/// Blanks also stand inside names and labels, so they must be this much better than another separator.
const BLANKS_HANDICAP: f64 = 0.25;

/// The separator that cuts `head` into the most even rows with the most numbers, under a row of names.
pub(super) fn guess(head: &[u8], first_line: u32, request: &Request<'_>) -> Separator {
    let cut = |separator| {
        let records = Dialect::csv(separator).records(head, first_line);
        Vec::from_iter(records.take(SAMPLE_ROWS).map_while(Result::ok))
    };
    let known = request.known_names(usize::MAX >> 1);
    let trained = request
        .training
        .filter(|schema| schema.columns.iter().filter(|column| column.role == Role::Feature).count() == 1);
    let score = |separator: Separator| {
        let rows = cut(separator);
        let names = |row: &Record| {
            row.cells().filter(|cell| known.contains(&super::name_key(&cell.spelling()))).count()
        };
        let has_names = !known.is_empty() && rows.iter().take(10).any(|row| 2 * names(row) > known.len());
        // With one feature, a line may be a single cell such as `New York` or `1,5`.
        let is_inside_cells = trained.is_some_and(|schema| {
            let has_decimal_comma =
                schema.columns.iter().any(|column| column.decimal == Some(Decimal::Comma));
            let is_decimal = separator == Separator::COMMA
                && has_decimal_comma
                && value_share(&cut(Separator::None)) == 1.0;
            schema.separator != Some(separator)
                && (separator == Separator::Blanks || is_decimal)
                && !has_names
        });
        match is_inside_cells {
            _ if request.is_format_1 => fit_of_format_1(&rows, separator),
            true => 0.0,
            false => fit(&rows, separator) + f64::from(has_names),
        }
    };
    let scored = SEPARATORS.into_iter().rev().map(|separator| (score(separator), separator));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(Separator::None, |(_, separator)| separator)
}

fn fit(rows: &[Record], separator: Separator) -> f64 {
    let width = usual_width(rows);
    let share =
        |has: &dyn Fn(&Record) -> bool| rows.iter().filter(|row| has(row)).count() as f64 / rows.len() as f64;
    if rows.is_empty() || width < 2 && separator != Separator::None {
        return 0.0;
    }
    let even = share(&|row| row.len() == width);
    let values = value_share(&rows[usize::from(rows.len() > 1)..]);
    // R's header is a cell short, but so is any header if blanks cut a label in two.
    let least = if separator == Separator::Blanks { width } else { width - 1 };
    let has_header = rows
        .iter()
        .take(10)
        .any(|row| (least..=width).contains(&row.extent()) && !row.cells().any(is_number));
    let header = if has_header && values > 0.0 { 0.5 } else { 0.0 };
    let has_other_separator = |row: &Record| {
        row.cells().any(
            |cell| matches!(cell, Written::Bare(text) if text.contains([',', ';', '|']) && !is_number(cell)),
        )
    };
    match separator {
        Separator::None if values == 1.0 => 2.0 + header,
        Separator::None => 0.6,
        Separator::Blanks => even + values + header - BLANKS_HANDICAP - share(&has_other_separator),
        Separator::Byte(_) => even + values + header,
    }
}

/// The score that a run folder of format 1 cut its table by.
fn fit_of_format_1(rows: &[Record], separator: Separator) -> f64 {
    let width = usual_width(rows);
    let even = rows.iter().filter(|row| row.len() == width).count() as f64 / rows.len().max(1) as f64;
    let cells = || rows.iter().skip(usize::from(rows.len() > 1)).flat_map(Record::cells);
    let is_value = |cell: &Written<'_>| is_number(*cell) || cell.text().is_none_or(format_1::is_gap);
    let values = cells().filter(is_value).count() as f64 / cells().count().max(1) as f64;
    match (separator, width) {
        (Separator::None, _) => 0.75 + 1.25 * values.powi(4),
        (_, 0 | 1) => 0.0,
        (Separator::Blanks, _) => even + values - 1e-6,
        _ => even + values,
    }
}

fn is_number(cell: Written<'_>) -> bool {
    cell.text().and_then(Decimal::parse_either).is_some()
}

/// The share of the text that is in numbers and gaps.
fn value_share(rows: &[Record]) -> f64 {
    let texts = || rows.iter().flat_map(Record::cells).filter_map(Written::text);
    let values = texts().filter(|text| is_gap(text) || Decimal::parse_either(text).is_some());
    values.map(str::len).sum::<usize>() as f64 / texts().map(str::len).sum::<usize>().max(1) as f64
}
