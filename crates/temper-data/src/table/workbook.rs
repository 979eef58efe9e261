//! Excel and OpenDocument workbooks.

use std::io::Cursor;

use calamine::{Data, Reader};

use super::dialect::Record;
use super::number::Decimal;
use super::{Parsed, TableProblem, layout};

/// Reads the sheet with the most cells, because notes and charts have sheets too.
pub(super) fn read(bytes: &[u8], names: &[&str]) -> Parsed {
    let damaged = || TableProblem::damaged("workbook");
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(damaged())?;
    let sheets = workbook.worksheets().into_iter().filter(|(_, cells)| !cells.is_empty());
    let sheets = Vec::from_iter(sheets);
    let (name, sheet) =
        sheets.iter().rev().max_by_key(|(_, cells)| cells.used_cells().count()).ok_or(TableProblem::Empty)?;

    // Numbers that were typed as text may have decimal commas; the others are written to match.
    let texts = sheet
        .used_cells()
        .filter_map(|(.., cell)| if let Data::String(text) = cell { Some(&**text) } else { None });
    let decimal = Decimal::needed_by(texts).unwrap_or(Decimal::Point);
    let number =
        |number: f64| number.to_string().replace('.', if decimal == Decimal::Comma { "," } else { "." });
    let text = |cell: &Data| match cell {
        Data::Float(value) => number(*value),
        Data::DateTime(date) => number(date.as_f64()),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        other => other.to_string(),
    };
    let first_line = sheet.start().map_or(0, |(row, _)| row as usize) + 1;
    let records = (first_line..)
        .zip(sheet.rows())
        .map(|(line, row)| Record { line, cells: row.iter().map(text).collect() });
    let records = records.filter(|record| record.filled().next().is_some()).map(Ok);
    let table = layout::assemble(records, Some(decimal), names)?;
    Ok(table
        .with_remark((sheets.len() > 1).then(|| format!("sheet `{name}`, the largest of {}", sheets.len()))))
}
