//! A column of numbers, words and gaps.

use std::borrow::Cow;
use std::collections::HashMap;

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::number::{Decimal, is_missing};

/// Numbers may be labels, so the spelling of this many of a column's is kept.
const MAX_SPELLINGS: usize = 1024;

/// One value of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Empty, `?`, `NA` or the like.
    Missing,
    /// A finite number.
    Number(f64),
    /// Anything else, without the spaces around it.
    Word(&'a str),
}

impl<'a> Cell<'a> {
    pub(super) fn parse(text: &'a str, decimal: Decimal) -> Self {
        let text = text.trim();
        match decimal.parse(text) {
            Some(number) => Self::Number(number),
            None if is_missing(text) => Self::Missing,
            None => Self::Word(text),
        }
    }
}

/// A table's column.
#[derive(Clone, Debug, Default)]
pub struct Column {
    name: String,
    named: bool,
    /// NaN where the cell is not a number.
    numbers: Vec<f64>,
    /// For each row up to the last word, 0 or one more than its place in `words`.
    codes: Vec<u32>,
    words: Vec<String>,
    code_of: HashMap<String, u32>,
    /// Sorted by the number's bits.
    spellings: Vec<(u64, String)>,
}

impl Column {
    /// An empty column. Without a `name` it is called after its `index`, which counts from 0.
    pub(super) fn new(name: &str, index: usize) -> Self {
        let named = !name.is_empty();
        let name = if named { name.to_owned() } else { format!("column {}", index + 1) };
        Self { name, named, ..Self::default() }
    }

    pub(super) fn renamed(self, name: &str) -> Self {
        Self { name: name.to_owned(), named: true, ..self }
    }

    pub(super) fn push_text(&mut self, text: &str, decimal: Decimal) {
        match Cell::parse(text, decimal) {
            Cell::Missing => self.numbers.push(f64::NAN),
            Cell::Word(word) => self.push_word(word),
            Cell::Number(number) => {
                self.numbers.push(number);
                if self.spellings.len() < MAX_SPELLINGS
                    && let Err(place) = self.spelling_of(number)
                {
                    self.spellings.insert(place, (number.to_bits(), text.trim().to_owned()));
                }
            }
        }
    }

    /// NaN is a gap.
    pub(super) fn push_number(&mut self, number: f64) {
        if number.is_nan() || super::number::is_usable(number) {
            self.numbers.push(number + 0.0);
        } else {
            self.push_word(&format!("{number:e}"));
        }
    }

    fn push_word(&mut self, word: &str) {
        let code = self.code_of.get(word).copied().unwrap_or_else(|| {
            // An accent may be part of its letter or follow it. Both get the first one's spelling.
            let code = *self.code_of.entry(word.nfc().collect()).or_insert_with(|| {
                self.words.push(word.to_owned());
                self.words.len() as u32
            });
            *self.code_of.entry(word.to_owned()).or_insert(code)
        });
        self.codes.resize(self.numbers.len(), 0);
        self.codes.push(code);
        self.numbers.push(f64::NAN);
    }

    /// Fills the column with zeros up to `rows`.
    pub(super) fn pad(&mut self, rows: usize) {
        self.numbers.resize(rows, 0.0);
    }

    fn spelling_of(&self, number: f64) -> Result<usize, usize> {
        self.spellings.binary_search_by_key(&number.to_bits(), |(bits, _)| *bits)
    }

    /// Its name in the header, or `column N`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cell in `row`, which counts from 0.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match (self.numbers[row], self.codes.get(row)) {
            (_, Some(code @ 1..)) => Cell::Word(&self.words[*code as usize - 1]),
            (number, _) if number.is_nan() => Cell::Missing,
            (number, _) => Cell::Number(number),
        }
    }

    /// The cell in `row` as it was written, unless it is missing. Equal numbers get the first one's spelling.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn text(&self, row: usize) -> Option<Cow<'_, str>> {
        match self.cell(row) {
            Cell::Missing => None,
            Cell::Word(word) => Some(word.into()),
            Cell::Number(number) => Some(match self.spelling_of(number) {
                Ok(place) => self.spellings[place].1.as_str().into(),
                Err(_) => number.to_string().into(),
            }),
        }
    }

    /// Each row's number, or NaN.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// The rows that hold a word.
    pub(crate) fn word_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.codes.len()).filter(|row| self.codes[*row] > 0)
    }

    pub(crate) fn is_named(&self) -> bool {
        self.named
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.words.is_empty() && self.numbers.iter().all(|number| number.is_nan())
    }

    pub(super) fn hash_into(&self, hasher: &mut Sha256) {
        hasher.update(format!("{} {:?}\n", self.numbers.len(), self.words));
        for numbers in self.numbers.chunks(4096) {
            hasher.update(Vec::from_iter(numbers.iter().map(|number| number.to_le_bytes())).as_flattened());
        }
        hasher.update(Vec::from_iter(self.codes.iter().map(|code| code.to_le_bytes())).as_flattened());
    }
}
