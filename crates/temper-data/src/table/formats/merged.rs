//! A sheet's merged cells.

use std::io::{BufReader, Cursor};

use calamine::{Dimensions, Sheets};
use quick_xml::events::{BytesStart, Event};

use super::workbook::{Workbook, damaged};
use crate::table::Parsed;

/// The ranges that are merged in the sheet `name`, which is number `index` from 0.
pub(super) fn ranges(
    workbook: &mut Workbook<'_>,
    bytes: &[u8],
    name: &str,
    index: usize,
) -> Parsed<Vec<Dimensions>> {
    match workbook {
        Sheets::Xls(file) => file.merge_cells_by_sheet_name(name).map_err(damaged),
        Sheets::Xlsx(file) => file.merge_cells_by_sheet_name(name).map_err(damaged),
        Sheets::Xlsb(file) => file.merge_cells_by_sheet_name(name).map_err(damaged),
        Sheets::Ods(_) => of_open_document(bytes, index),
    }
}

/// `calamine` does not tell these.
fn of_open_document(bytes: &[u8], index: usize) -> Parsed<Vec<Dimensions>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut reader =
        quick_xml::Reader::from_reader(BufReader::new(archive.by_name("content.xml").map_err(damaged)?));
    let count = |element: &BytesStart<'_>, attribute: &str| {
        let value = element.try_get_attribute(attribute).ok().flatten();
        value.and_then(|value| value.value.parse::<u32>().ok()).unwrap_or(1).max(1)
    };
    let mut ranges = Vec::new();
    let mut buffer = Vec::new();
    let mut sheets = 0;
    let mut row = 0u32;
    let mut next_row = 0;
    let mut column = 0u32;
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(ranges),
            _ => continue,
        };
        match element.name().0 {
            "table:table" => sheets += 1,
            _ if sheets != index + 1 => {}
            "table:table-row" => {
                row = next_row;
                next_row = row.saturating_add(count(&element, "table:number-rows-repeated"));
                column = 0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let last_row = row.saturating_add(count(&element, "table:number-rows-spanned") - 1);
                let last_column = column.saturating_add(count(&element, "table:number-columns-spanned") - 1);
                if (last_row, last_column) != (row, column) {
                    ranges.push(Dimensions { start: (row, column), end: (last_row, last_column) });
                }
                column = column.saturating_add(count(&element, "table:number-columns-repeated"));
            }
            _ => {}
        }
    }
}
