//! Excel and OpenDocument workbooks.

use std::collections::{BTreeMap, HashSet};
use std::io::Cursor;

use calamine::{Data, Dimensions, Reader, SheetType, SheetVisible, Sheets};

use super::header::MAX_TITLE_ROWS;
use super::record::Record;
use super::{Request, Sink, layout, merged, name_key};
use crate::table::date::days_of;
use crate::table::words::folded;
use crate::table::written::{Origin, Written};
use crate::table::{Header, Naming, Parsed, TableProblem, check_size, listed};

/// The days before 1 January 1904.
const DAYS_TO_1904: f64 = 1462.0;

pub(super) type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub(super) fn damaged(cause: impl std::fmt::Display) -> TableProblem {
    TableProblem::damaged("workbook")(cause)
}

/// A sheet's cells that are not empty, by row and column from 0. One far cell would make a grid of them huge.
struct Sheet {
    name: String,
    index: usize,
    is_visible: bool,
    rows: BTreeMap<u32, Vec<(u32, Data)>>,
}

pub(super) fn read(bytes: &[u8], request: &Request<'_>, sink: &mut Sink<'_>) -> Parsed<()> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(damaged)?;
    let mut origin = Origin::new(Naming::Header);
    let mut sheet = choose(&mut workbook, request, &mut origin)?;
    if !request.is_format_1 {
        sheet.fill_down(&merged::ranges(&mut workbook, bytes, &sheet.name, sheet.index)?)?;
    }
    if let Some(Header::Line(line)) = request.options.header {
        sheet.rows = sheet.rows.split_off(&(line - 1));
    }
    let columns = sheet.table_columns(request);
    check_size(sheet.rows.len(), columns.len())?;
    let outside = sheet.cells().filter(|(_, column, _)| !columns.contains(column));
    let outside = listed(outside.map(|(row, column, _)| cell_name(row, column)));
    origin
        .remarks
        .extend((!outside.is_empty()).then(|| format!("cells beside the table skipped: {outside}")));
    origin.sheet = Some(sheet.name);

    let record = |(row, cells): (u32, Vec<(u32, Data)>)| {
        let mut record = Record::with_room(row + 1, columns.len(), 0);
        let mut cells = cells.into_iter().filter(|(column, _)| columns.contains(column)).peekable();
        for column in columns.clone() {
            push(&mut record, cells.next_if(|cell| cell.0 == column).map_or(Data::Empty, |cell| cell.1));
        }
        record
    };
    let records = sheet.rows.into_iter().map(record).filter(|record| record.extent() > 0);
    layout::assemble(records.map(Ok), origin, request, sink)
}

/// The sheet that the key names. Else the best by these, in order: having the known names, being visible,
/// having the training sheet's name, and having the most cells, because notes and charts have sheets too.
fn choose(workbook: &mut Workbook<'_>, request: &Request<'_>, origin: &mut Origin) -> Parsed<Sheet> {
    let all = workbook.sheets_metadata().to_vec();
    let load = |workbook: &mut Workbook<'_>, index: usize| {
        let is_visible = all[index].visible == SheetVisible::Visible;
        Ok(Sheet {
            name: all[index].name.clone(),
            index,
            is_visible,
            rows: rows_of(workbook, &all[index].name)?,
        })
    };
    if let Some(wanted) = &request.options.sheet {
        let numbered =
            wanted.parse::<usize>().ok().and_then(|number| (0..all.len()).nth(number.checked_sub(1)?));
        let index =
            all.iter().position(|sheet| folded(&sheet.name) == folded(wanted)).or(numbered).ok_or_else(
                || {
                    let names = listed(all.iter().map(|sheet| format!("`{}`", sheet.name)));
                    TableProblem::Unusable(format!(
                        "there is no sheet `{wanted}` for the key `sheet`; there are {names}"
                    ))
                },
            )?;
        return load(workbook, index);
    }
    let known = request.known_names(crate::table::MAX_COLUMNS);
    let trained = request.training.and_then(|schema| schema.sheet.as_ref());
    let mut best = None;
    let mut count = 0;
    for index in (0..all.len()).filter(|index| all[*index].typ == SheetType::WorkSheet) {
        let sheet: Sheet = load(workbook, index)?;
        let has_names = sheet.header_names(&known) * 2 > known.len();
        let rank = (
            has_names,
            sheet.is_visible || request.is_format_1,
            trained == Some(&sheet.name),
            sheet.cells().count(),
        );
        count += usize::from(!sheet.rows.is_empty());
        if !sheet.rows.is_empty() && best.as_ref().is_none_or(|(best, _)| rank > *best) {
            best = Some((rank, sheet));
        }
    }
    let (_, sheet) = best.ok_or(TableProblem::Empty)?;
    origin.remarks.extend((count > 1).then(|| format!("sheet `{}` of {count}", sheet.name)));
    Ok(sheet)
}

fn rows_of(workbook: &mut Workbook<'_>, name: &str) -> Parsed<BTreeMap<u32, Vec<(u32, Data)>>> {
    let mut rows = BTreeMap::<u32, Vec<(u32, Data)>>::new();
    let mut add = |(row, column): (u32, u32), cell: Data| {
        if !matches!(&cell, Data::Empty) && !matches!(&cell, Data::String(text) if text.trim().is_empty()) {
            rows.entry(row).or_default().push((column, cell));
        }
    };
    macro_rules! stream {
        ($file:expr) => {{
            let mut reader = $file.worksheet_cells_reader(name).map_err(damaged)?;
            while let Some(cell) = reader.next_cell().map_err(damaged)? {
                add(cell.get_position(), cell.get_value().clone().into());
            }
        }};
    }
    match workbook {
        Sheets::Xlsx(file) => stream!(file),
        Sheets::Xlsb(file) => stream!(file),
        other => {
            let range = other.worksheet_range(name).map_err(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            range
                .used_cells()
                .for_each(|(row, column, cell)| add((top + row as u32, left + column as u32), cell.clone()));
        }
    }
    for cells in rows.values_mut() {
        cells.sort_by_key(|(column, _)| *column);
        cells.dedup_by_key(|(column, _)| *column);
    }
    Ok(rows)
}

impl Sheet {
    fn cells(&self) -> impl Iterator<Item = (u32, u32, &Data)> {
        self.rows.iter().flat_map(|(row, cells)| cells.iter().map(|(column, cell)| (*row, *column, cell)))
    }

    /// The most of the `known` names that one of the first rows has. A sheet that explains the columns has
    /// their names below each other, so only a row above numbers or one with several names counts.
    fn header_names(&self, known: &HashSet<String>) -> usize {
        let rows = Vec::from_iter(self.rows.values().take(MAX_TITLE_ROWS));
        let names = |(place, cells): (usize, &&Vec<(u32, Data)>)| {
            let names = cells.iter().filter(|(_, cell)| known.contains(&name_key(&cell.to_string()))).count();
            let is_above_numbers = rows
                .get(place + 1)
                .is_some_and(|next| next.iter().any(|(_, cell)| !matches!(cell, Data::String(_))));
            if names > 1 || place == 0 || is_above_numbers { names } else { 0 }
        };
        rows.iter().enumerate().map(names).max().unwrap_or(0)
    }

    /// Gives the value of each merged range to the other rows of its first column.
    fn fill_down(&mut self, ranges: &[Dimensions]) -> Parsed<()> {
        let mut filled = 0;
        for Dimensions { start: (top, column), end: (bottom, _) } in
            ranges.iter().filter(|range| range.end.0 > range.start.0)
        {
            let place_in = |cells: &[(u32, Data)]| cells.binary_search_by_key(column, |(column, _)| *column);
            let Some(value) =
                self.rows.get(top).and_then(|cells| Some(cells[place_in(cells).ok()?].1.clone()))
            else {
                continue;
            };
            for (_, cells) in self.rows.range_mut(top + 1..=*bottom) {
                if let Err(place) = place_in(cells) {
                    cells.insert(place, (*column, value.clone()));
                }
                filled += 1;
            }
            check_size(filled, 1)?;
        }
        Ok(())
    }

    /// The columns of the table: all but those that lie beyond an empty one and hold only a few cells.
    fn table_columns(&self, request: &Request<'_>) -> std::ops::Range<u32> {
        let known = request.known_names(crate::table::MAX_COLUMNS);
        let mut counts = BTreeMap::<u32, usize>::new();
        for (place, cells) in self.rows.values().enumerate() {
            for (column, cell) in cells {
                let is_named = place < MAX_TITLE_ROWS
                    && !known.is_empty()
                    && known.contains(&name_key(&cell.to_string()));
                *counts.entry(*column).or_default() += if is_named { self.rows.len() } else { 1 };
            }
        }
        let counts = Vec::from_iter(counts);
        let is_table = |run: &&[(u32, usize)]| {
            let most = run.iter().map(|(_, count)| *count).max().unwrap_or(0);
            request.is_format_1 || self.rows.len() == 1 || most > 1 && 10 * most > self.rows.len()
        };
        let runs = Vec::from_iter(counts.chunk_by(|left, right| left.0 + 1 == right.0).filter(is_table));
        runs.first().zip(runs.last()).map_or(0..0, |(first, last)| first[0].0..last[last.len() - 1].0 + 1)
    }
}

/// `B7` for row 6 and column 1.
fn cell_name(row: u32, column: u32) -> String {
    let places = std::iter::successors(Some(column), |place| (place / 26).checked_sub(1));
    let letters = Vec::from_iter(places.map(|place| char::from(b'A' + (place % 26) as u8)));
    format!("{}{}", String::from_iter(letters.into_iter().rev()), u64::from(row) + 1)
}

fn push(record: &mut Record, cell: Data) {
    match cell {
        Data::Empty => record.push(Written::Empty),
        Data::Int(number) => record.push(Written::Number(number as f64)),
        Data::Float(number) => record.push(Written::number(number)),
        Data::Bool(truth) => record.push(Written::Bare(if truth { "TRUE" } else { "FALSE" })),
        Data::DateTime(span) if span.is_duration() => record.push(Written::number(span.as_f64())),
        Data::DateTime(moment) => {
            let serial = moment.as_f64();
            // A workbook may count from 1904. A time of day counts from nothing.
            let (year, month, day, ..) = moment.to_ymd_hms_milli();
            let date =
                jiff::civil::Date::new(year as i16, month as i8, day as i8).ok().filter(|_| serial >= 1.0);
            let shift = date.map_or(0.0, |date| days_of(date.into()) - serial.floor());
            record.push(Written::Date {
                days: serial + if shift > 1000.0 { DAYS_TO_1904 } else { 0.0 },
                serial,
            });
        }
        other => record.push(Written::bare(&other.to_string())),
    }
}
