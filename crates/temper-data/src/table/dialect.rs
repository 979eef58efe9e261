//! Cutting text into rows of cells.

use std::io::Read;

use csv::StringRecord;

use super::number::{Decimal, is_missing};
use super::{Parsed, TableProblem};

/// The rows that a separator is judged on.
const SAMPLE_ROWS: usize = 200;
/// Stands for no separator at all.
const NONE: u8 = 0;
/// In order of preference.
const SEPARATORS: [u8; 6] = [b'\t', b';', b'|', b',', b' ', NONE];

/// A row's cells, and its line from 1.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    pub line: usize,
    pub cells: StringRecord,
}

impl Record {
    /// The cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }
}

/// The most common number of cells; of equally common ones, the largest.
pub(super) fn usual_width(records: &[Record]) -> usize {
    let mut widths = Vec::from_iter(records.iter().map(|record| record.cells.len()));
    widths.sort_unstable();
    widths.chunk_by(usize::eq).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}

/// The rows of `text` that are not empty. A space as the separator stands for any run of blanks.
pub(super) fn records(text: impl Read, separator: u8) -> impl Iterator<Item = Parsed<Record>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).terminator(csv::Terminator::Any(b'\n'));
    let mut reader = builder.from_reader(Lines {
        text: text.chain(&b"\n\n"[..]),
        aligned: separator == b' ',
        after_return: false,
    });
    let mut cells = StringRecord::new();
    let rows = std::iter::from_fn(move || match reader.read_record(&mut cells) {
        Ok(false) => None,
        Ok(true) => {
            // The reader stands behind the row; where it started may be an empty line before it.
            let line = reader.position().line() as usize - 1;
            let kept = || cells.iter().filter(|cell| !cell.is_empty()).collect();
            Some(Ok(Record { line, cells: if separator == b' ' { kept() } else { cells.clone() } }))
        }
        Err(cause) => Some(Err(TableProblem::Io(cause.into()))),
    });
    rows.filter(|record| record.as_ref().map_or(true, |record| record.filled().next().is_some()))
}

/// Text with `\n` at the end of every line, so that lines are counted alike, and in aligned text no tab.
struct Lines<R> {
    text: R,
    aligned: bool,
    after_return: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let read = self.text.read(buffer)?;
            if read == 0 || !(self.aligned || self.after_return || buffer[..read].contains(&b'\r')) {
                return Ok(read);
            }
            let mut kept = 0;
            for index in 0..read {
                let byte = buffer[index];
                if std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n' {
                    continue;
                }
                buffer[kept] = match byte {
                    b'\r' => b'\n',
                    b'\t' if self.aligned => b' ',
                    other => other,
                };
                kept += 1;
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// The separator that cuts `head` into the most even rows with the most numbers. A general sniffer
/// knows neither aligned columns nor that the comma in `1,5;2,5` belongs to a number.
pub(super) fn separator(head: &[u8]) -> u8 {
    let score = |separator: u8| {
        let rows = Vec::from_iter(records(head, separator).take(SAMPLE_ROWS).map_while(Result::ok));
        let width = usual_width(&rows);
        let even =
            rows.iter().filter(|row| row.cells.len() == width).count() as f64 / rows.len().max(1) as f64;
        let cells = || rows.iter().skip(usize::from(rows.len() > 1)).flat_map(|row| &row.cells);
        let is_value = |cell: &&str| is_missing(cell.trim()) || Decimal::fits_either(cell);
        let values = cells().filter(is_value).count() as f64 / cells().count().max(1) as f64;
        match (separator, width) {
            (NONE, _) => 0.75 + 1.25 * values.powi(4),
            (_, 0 | 1) => 0.0,
            // Blanks also stand inside names and beside other separators.
            (b' ', _) => even + values - 1e-6,
            _ => even + values,
        }
    };
    let scored = SEPARATORS.into_iter().rev().map(|separator| (score(separator), separator));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(NONE, |(_, separator)| separator)
}
