//! Cutting text into rows of cells. A CSV parser would not tell which cells were quoted, and would let an
//! open quote swallow the rows after it.

use std::io::BufRead;

use super::record::Record;
use crate::table::written::Written;
use crate::table::{Parsed, Separator, TableProblem};

/// Room for the most columns.
const MAX_LINE_BYTES: usize = 16 << 20;

/// The lines of UTF-8 text, whether they end in LF, CR LF or CR.
pub(super) struct Lines<R> {
    source: R,
    /// The number of the last line that was read, from 1.
    pub number: u32,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, number: 0, after_return: false }
    }

    pub fn read(&mut self) -> Parsed<Option<String>> {
        let mut line = Vec::new();
        loop {
            let buffer = self.source.fill_buf()?;
            if buffer.is_empty() && line.is_empty() {
                return Ok(None);
            }
            if std::mem::take(&mut self.after_return) && buffer.starts_with(b"\n") {
                self.source.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let len = end.unwrap_or(buffer.len());
            line.extend_from_slice(&buffer[..len]);
            self.after_return = buffer.get(len) == Some(&b'\r');
            self.source.consume(len + usize::from(end.is_some()));
            if line.len() > MAX_LINE_BYTES {
                return Err(TableProblem::Unusable("it is not a table: a line is longer than 16 MiB".into()));
            }
            if end.is_some() || len == 0 {
                break;
            }
        }
        self.number = self.number.checked_add(1).ok_or(TableProblem::TooLarge)?;
        // Letters that could not be decoded would make different labels equal.
        let line = String::from_utf8(line).ok().filter(|line| line.is_ascii() || !line.contains('\u{fffd}'));
        line.map(Some).ok_or_else(|| {
            TableProblem::Unusable(format!(
                "line {} is not valid in the encoding of the file's start; save the file as UTF-8",
                self.number
            ))
        })
    }
}

/// How cells are separated and quoted.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: Separator,
    pub quotes: &'static [char],
}

/// How a cell that starts with a quote goes on.
enum Quoted {
    /// Its text, and the length of all that was written for it.
    Closed(String, usize),
    /// The quote is part of the text, as in `"big" dog`.
    Literal,
    Open,
}

impl Dialect {
    pub fn csv(separator: Separator) -> Self {
        Self { separator, quotes: &['"'] }
    }

    fn separates(self, byte: u8) -> bool {
        match self.separator {
            Separator::Byte(separator) => byte == separator,
            Separator::Blanks => matches!(byte, b' ' | b'\t'),
            Separator::None => false,
        }
    }

    /// `text` without the blanks that pad a cell.
    fn unpadded(self, text: &str) -> &str {
        let padding = text
            .bytes()
            .take_while(|byte| matches!(byte, b' ' | b'\t') && self.separator != Separator::Byte(*byte));
        &text[padding.count()..]
    }

    fn ends_cell(self, rest: &str) -> bool {
        let next = if self.separator == Separator::Blanks { rest } else { self.unpadded(rest) };
        next.bytes().next().is_none_or(|byte| self.separates(byte))
    }

    /// Reads on from `text[from..]`, which is inside `quote`s, and adds to `cell`.
    fn unquote(self, text: &str, quote: char, from: usize, cell: &mut String) -> Quoted {
        let mut rest = &text[from..];
        while let Some(at) = rest.find(quote) {
            let (before, after) = (&rest[..at], &rest[at + 1..]);
            let is_doubled =
                after.starts_with(quote) && !(before.ends_with('\\') && self.ends_cell(&after[1..]));
            if !is_doubled && self.ends_cell(after) {
                return Quoted::Closed(std::mem::take(cell) + before, text.len() - after.len());
            }
            match before.strip_suffix('\\') {
                _ if is_doubled => cell.push_str(before),
                Some(escaped) => cell.push_str(escaped),
                None => return Quoted::Literal,
            }
            cell.push(quote);
            rest = &after[usize::from(is_doubled)..];
        }
        cell.push_str(rest);
        Quoted::Open
    }

    /// The row that starts with `text`, the last line of `lines`. A quoted cell may go on in the next lines.
    pub fn record(self, mut text: String, lines: &mut Lines<impl BufRead>, width: usize) -> Parsed<Record> {
        let line = lines.number;
        let open_quote = || TableProblem::OpenQuote { line: line as usize };
        let mut record = Record::with_room(line, width, text.len());
        let mut start = 0;
        loop {
            start = text.len() - self.unpadded(&text[start..]).len();
            if start == text.len() && self.separator == Separator::Blanks {
                break;
            }
            let mut quoted = Quoted::Literal;
            if let Some(quote) = text[start..].chars().next().filter(|first| self.quotes.contains(first)) {
                let mut cell = String::new();
                quoted = self.unquote(&text, quote, start + 1, &mut cell);
                while let Quoted::Open = quoted {
                    let from = text.len();
                    let next = lines.read()?.filter(|_| from < MAX_LINE_BYTES).ok_or_else(open_quote)?;
                    text.extend(["\n", &next]);
                    quoted = self.unquote(&text, quote, from, &mut cell);
                    if let Quoted::Literal = quoted {
                        return Err(open_quote());
                    }
                }
            }
            let end = if let Quoted::Closed(cell, end) = quoted {
                record.push(Written::quoted(&cell));
                end + text[end..].bytes().take_while(|byte| !self.separates(*byte)).count()
            } else {
                let end = start + text[start..].bytes().take_while(|byte| !self.separates(*byte)).count();
                record.push(Written::bare(&text[start..end]));
                end
            };
            if end == text.len() {
                break;
            }
            start = end + 1;
        }
        if lines.number > line && self.are_whole_rows(&text, record.len()) {
            Err(open_quote())
        } else {
            Ok(record)
        }
    }

    /// Whether each line of `text` is a row of `width` cells, so that two stray quotes have joined them.
    /// In prose, a blank or the line's end follows a comma.
    fn are_whole_rows(self, text: &str, width: usize) -> bool {
        let separators = |line: &str| {
            let bytes = line.as_bytes();
            (0..bytes.len())
                .filter(|at| {
                    self.separates(bytes[*at]) && !matches!(bytes[*at..], [b',' | b';'] | [_, b' ', ..])
                })
                .count()
        };
        width > 1 && text.lines().filter(|line| !line.is_empty()).all(|line| separators(line) + 1 == width)
    }

    /// The rows of `text` that are not empty. The lines before number `first_line` are passed over unread.
    pub fn records(self, text: impl BufRead, first_line: u32) -> impl Iterator<Item = Parsed<Record>> {
        let mut lines = Lines::new(text);
        let mut width = 0;
        let mut next = move || {
            while let Some(line) = lines.read()? {
                if lines.number >= first_line {
                    let record = self.record(line, &mut lines, width)?;
                    width = record.len();
                    if record.extent() > 0 {
                        return Ok(Some(record));
                    }
                }
            }
            Ok(None)
        };
        std::iter::from_fn(move || next().transpose())
    }
}
