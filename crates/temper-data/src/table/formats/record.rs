//! One row of text or of a sheet.

use std::ops::Range;

use crate::table::written::Written;

#[derive(Clone, Debug)]
enum Slot {
    Bare(Range<usize>),
    Quoted(Range<usize>),
    Value(Written<'static>),
}

/// A row's cells.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    /// The line on which it starts, from 1.
    pub line: u32,
    text: String,
    slots: Vec<Slot>,
}

impl Record {
    /// A row with room for `cells` cells that have `bytes` bytes of text.
    pub fn with_room(line: u32, cells: usize, bytes: usize) -> Self {
        Self { line, text: String::with_capacity(bytes), slots: Vec::with_capacity(cells) }
    }

    pub fn of<'a>(line: u32, cells: impl IntoIterator<Item = Written<'a>>) -> Self {
        let mut record = Self { line, ..Self::default() };
        cells.into_iter().for_each(|cell| record.push(cell));
        record
    }

    pub fn push(&mut self, cell: Written<'_>) {
        let start = self.text.len();
        self.text.push_str(cell.text().unwrap_or_default());
        self.slots.push(match cell {
            Written::Bare(_) => Slot::Bare(start..self.text.len()),
            Written::Quoted(_) => Slot::Quoted(start..self.text.len()),
            Written::Empty => Slot::Value(Written::Empty),
            Written::Number(number) => Slot::Value(Written::Number(number)),
            Written::Date { days, serial } => Slot::Value(Written::Date { days, serial }),
        });
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The cell at `place`, which is empty past the row's end.
    pub fn cell(&self, place: usize) -> Written<'_> {
        match self.slots.get(place) {
            Some(Slot::Bare(range)) => Written::Bare(&self.text[range.clone()]),
            Some(Slot::Quoted(range)) => Written::Quoted(&self.text[range.clone()]),
            Some(Slot::Value(value)) => *value,
            None => Written::Empty,
        }
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = Written<'_>> + ExactSizeIterator {
        (0..self.len()).map(|place| self.cell(place))
    }

    /// The number of cells up to the last one that is not empty.
    pub fn extent(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The most common number of cells; of equally common ones, the largest.
pub(super) fn usual_width(records: &[Record]) -> usize {
    let mut widths = Vec::from_iter(records.iter().map(Record::len));
    widths.sort_unstable();
    widths.chunk_by(usize::eq).max_by_key(|run| run.len()).map_or(0, |run| run[0])
}
