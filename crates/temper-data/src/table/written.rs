//! Cells as a file has them, before anything is decided about their meaning.

use std::borrow::Cow;
use std::ops::Range;

use super::{Kind, Naming, Separator, date_text};

/// One cell. Text has no blanks around it, and is not empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Written<'a> {
    Empty,
    Bare(&'a str),
    /// Text that the file marks as text, by quotes or by its type.
    Quoted(&'a str),
    Number(f64),
    /// A date in days, and the number by which its workbook stores it.
    Date {
        days: f64,
        serial: f64,
    },
}

impl<'a> Written<'a> {
    pub fn bare(text: &'a str) -> Self {
        match text.as_bytes() {
            [b'!'..=b'~', .., b'!'..=b'~'] => Self::Bare(text),
            _ => Some(text.trim()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Bare),
        }
    }

    pub fn quoted(text: &'a str) -> Self {
        Self::bare(text).text().map_or(Self::Empty, Self::Quoted)
    }

    /// NaN is an empty cell.
    pub fn number(number: f64) -> Self {
        if number.is_nan() { Self::Empty } else { Self::Number(number) }
    }

    pub fn date(days: f64) -> Self {
        Self::Date { days, serial: days }
    }

    pub fn is_empty(self) -> bool {
        matches!(self, Self::Empty)
    }

    /// The cell, if it is text.
    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Bare(text) | Self::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// Any cell as text.
    pub fn spelling(self) -> Cow<'a, str> {
        match self {
            Self::Empty => "".into(),
            Self::Bare(text) | Self::Quoted(text) => text.into(),
            Self::Number(number) if number.abs() > 1e21 => format!("{number:e}").into(),
            Self::Number(number) => number.to_string().into(),
            Self::Date { days, .. } => date_text(days).into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Tag {
    Empty,
    Bare,
    Quoted,
    Number,
    Date,
}

const LONG: usize = u8::MAX as usize;

/// A column's cells, packed so that they take little more room than in the file.
#[derive(Clone, Debug, Default)]
pub(super) struct WrittenColumn {
    /// Its name in the header, or nothing.
    pub name: String,
    /// Its kind, if the format says.
    pub declared: Option<Kind>,
    tags: Vec<Tag>,
    /// The texts, end to end.
    texts: String,
    /// Each text's length, as the sum of any number of [`LONG`]s and one byte that is less.
    lengths: Vec<u8>,
    numbers: Vec<f64>,
}

impl WrittenColumn {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn push(&mut self, cell: Written<'_>) {
        self.tags.push(match cell {
            Written::Empty => Tag::Empty,
            Written::Bare(_) => Tag::Bare,
            Written::Quoted(_) => Tag::Quoted,
            Written::Number(_) => Tag::Number,
            Written::Date { .. } => Tag::Date,
        });
        match cell {
            Written::Empty => {}
            Written::Bare(text) | Written::Quoted(text) => {
                self.texts.push_str(text);
                let mut len = text.len();
                while len >= LONG {
                    self.lengths.push(LONG as u8);
                    len -= LONG;
                }
                self.lengths.push(len as u8);
            }
            Written::Number(number) => self.numbers.push(number),
            Written::Date { days, serial } => self.numbers.extend([days, serial]),
        }
    }

    /// Fills the column with `cell` up to `rows`.
    pub fn pad(&mut self, rows: usize, cell: Written<'_>) {
        (self.len()..rows).for_each(|_| self.push(cell));
    }

    pub fn cells(&self) -> impl Iterator<Item = Written<'_>> {
        let mut lengths = self.lengths.iter().map(|len| usize::from(*len));
        let mut end = 0;
        let mut text = move || {
            let start = end;
            for len in lengths.by_ref() {
                end += len;
                if len < LONG {
                    break;
                }
            }
            &self.texts[start..end]
        };
        let mut numbers = self.numbers.iter();
        let mut number = move || *numbers.next().expect("each tag has its numbers");
        self.tags.iter().map(move |tag| match tag {
            Tag::Empty => Written::Empty,
            Tag::Bare => Written::Bare(text()),
            Tag::Quoted => Written::Quoted(text()),
            Tag::Number => Written::Number(number()),
            Tag::Date => Written::Date { days: number(), serial: number() },
        })
    }

    /// The number of cells that are not empty.
    pub fn filled(&self) -> usize {
        self.tags.iter().filter(|tag| !matches!(tag, Tag::Empty)).count()
    }

    /// The number of empty cells after the last one that is not.
    pub fn empty_at_end(&self) -> usize {
        self.tags.iter().rev().take_while(|tag| matches!(tag, Tag::Empty)).count()
    }

    /// Whether any text has a letter other than an exponent's. It is quick, and spares a search cell by cell.
    pub fn has_letters(&self) -> bool {
        let is_letter = |byte: &u8| (*byte >= b'A') & (byte | 0x20 != b'e');
        self.texts
            .as_bytes()
            .chunks(4096)
            .any(|chunk| chunk.iter().fold(false, |found, byte| found | is_letter(byte)))
    }

    /// Whether any text has one of two `bytes`.
    pub fn has_either(&self, bytes: [u8; 2]) -> bool {
        memchr::memchr2(bytes[0], bytes[1], self.texts.as_bytes()).is_some()
    }

    /// A column of the same name and kind, without cells.
    pub fn emptied(&self) -> Self {
        Self { name: self.name.clone(), declared: self.declared, ..Self::default() }
    }
}

/// What a file's format and layout say about all of its rows.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub naming: Naming,
    pub separator: Option<Separator>,
    pub sheet: Option<String>,
    pub remarks: Vec<String>,
}

impl Origin {
    pub fn new(naming: Naming) -> Self {
        Self { naming, separator: None, sheet: None, remarks: Vec::new() }
    }
}

/// Some rows of a file, or all of them.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub origin: Origin,
    pub columns: Vec<WrittenColumn>,
    /// Each row's line, from 1.
    pub lines: Vec<u32>,
}

impl Block {
    pub fn new(origin: Origin, columns: Vec<WrittenColumn>) -> Self {
        Self { origin, columns, lines: Vec::new() }
    }

    /// Adds a row. Cells that it lacks at its end are empty.
    pub fn push<'a>(&mut self, line: u32, cells: impl Iterator<Item = Written<'a>>) {
        let cells = cells.chain(std::iter::repeat(Written::Empty));
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
        self.lines.push(line);
    }

    /// Gives the rows away, and keeps the columns.
    pub fn take(&mut self) -> Self {
        let emptied =
            Self::new(self.origin.clone(), self.columns.iter().map(WrittenColumn::emptied).collect());
        std::mem::replace(self, emptied)
    }

    /// Removes `rows`, which are in ascending order.
    pub fn remove_rows(&mut self, rows: &[usize]) {
        let is_kept = |row: &usize| rows.binary_search(row).is_err();
        for column in &mut self.columns {
            let mut kept = column.emptied();
            column.cells().enumerate().filter(|(row, _)| is_kept(row)).for_each(|(_, cell)| kept.push(cell));
            *column = kept;
        }
        self.lines = (0..self.lines.len()).filter(is_kept).map(|row| self.lines[row]).collect();
    }

    /// The columns without the nameless ones on either side that fill at most `cells` cells.
    pub fn inside_margins(&self, cells: usize) -> Range<usize> {
        let is_used = |column: &WrittenColumn| !column.name.is_empty() || column.filled() > cells;
        let first = self.columns.iter().position(is_used).unwrap_or(0);
        first..self.columns.iter().rposition(is_used).map_or(0, |last| last + 1)
    }

    /// The name of the column at `place`: its own, or `column N`.
    pub fn name(&self, place: usize) -> String {
        match &*self.columns[place].name {
            "" => format!("column {}", place + 1),
            name => name.to_owned(),
        }
    }
}
