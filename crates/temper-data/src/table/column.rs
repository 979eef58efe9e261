//! A column of numbers, words and gaps.

use std::borrow::Cow;
use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::missing::Missing;
use super::number::usable;
use super::words::{label_key, truth};
use super::written::{Written, WrittenColumn};
use super::{ColumnSchema, DateOrder, Decimal, Kind};

/// Numbers may be labels, so the spelling of this many of a column's is kept.
const MAX_SPELLINGS: usize = 1024;

/// One value of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Empty, `?`, `NA` or the like.
    Missing,
    /// A finite number, or a date in days.
    Number(f64),
    /// A label, or a word that strayed among numbers, without the spaces around it.
    Word(&'a str),
}

/// A table's column.
#[derive(Clone, Debug, Default)]
pub struct Column {
    name: String,
    /// NaN where the cell is not a number. A label such as `007` has its number too.
    numbers: Vec<f64>,
    /// For each row up to the last word, 0 or one more than its place in `words`.
    codes: Vec<u32>,
    words: Vec<String>,
    code_of: HashMap<String, u32>,
    /// Sorted by the number's bits.
    spellings: Vec<(u64, String)>,
    /// Whether it has spellings of one number that would be different labels.
    is_respelled: bool,
}

impl Column {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// A column with `number` in all of its `rows`. NaN is a gap.
    pub(super) fn filled(name: &str, number: f64, rows: usize) -> Self {
        Self { numbers: vec![number; rows], ..Self::new(name) }
    }

    /// The values of `written`, as `schema` says to read them. Labels keep every spelling.
    pub(super) fn read(written: &WrittenColumn, schema: &ColumnSchema, missing: &Missing<'_>) -> Self {
        let decimal = schema.decimal.unwrap_or(Decimal::Point);
        let date_order = schema.date_order.unwrap_or(DateOrder::DayFirst);
        let mut column = Self::new(&schema.name);
        column.numbers.reserve_exact(written.len());
        for cell in written.cells() {
            let number = match (cell, schema.kind) {
                (Written::Empty, _) => None,
                (Written::Date { days, .. }, Kind::Date) => Some(days),
                (_, Kind::Date) => date_order.parse(&cell.spelling()),
                (Written::Bare(text) | Written::Quoted(text), Kind::Number) => decimal.parse(text),
                (Written::Bare(text) | Written::Quoted(text), _) => {
                    decimal.parse(text).or_else(|| Decimal::parse_either(text))
                }
                (Written::Number(number) | Written::Date { serial: number, .. }, _) => usable(number),
            };
            match number {
                _ if cell.is_empty() => column.push_gap(),
                _ if schema.role.is_carried() => column.push_word(&cell.spelling(), None),
                Some(number) if missing.has_number(number) => column.push_gap(),
                _ if schema.kind.is_categorical() && missing.among_labels(cell, &schema.words) => {
                    column.push_gap()
                }
                _ if schema.kind.is_categorical() => column.push_word(&cell.spelling(), number),
                Some(number) => column.push_number(number, cell.text()),
                None if missing.among_numbers(&cell.spelling()) => column.push_gap(),
                None => column.push_word(&cell.spelling(), None),
            }
        }
        column
    }

    pub(super) fn push_gap(&mut self) {
        self.numbers.push(f64::NAN);
    }

    pub(super) fn push_number(&mut self, number: f64, spelling: Option<&str>) {
        self.numbers.push(number);
        let Some(spelling) = spelling.filter(|_| self.spellings.len() < MAX_SPELLINGS) else { return };
        match self.spelling_of(number) {
            Err(place) => self.spellings.insert(place, (number.to_bits(), spelling.to_owned())),
            Ok(place) => {
                let first = &self.spellings[place].1;
                let differs = || label_key(first, Some(number)) != label_key(spelling, Some(number));
                self.is_respelled = self.is_respelled || first != spelling && differs();
            }
        }
    }

    pub(super) fn push_word(&mut self, word: &str, number: Option<f64>) {
        let code = self.code_of.get(word).copied().unwrap_or_else(|| {
            self.words.push(word.to_owned());
            self.code_of.insert(word.to_owned(), self.words.len() as u32);
            self.words.len() as u32
        });
        self.codes.resize(self.numbers.len(), 0);
        self.codes.push(code);
        self.numbers.push(number.unwrap_or(f64::NAN));
    }

    pub(super) fn append(&mut self, other: &Self) {
        for (row, number) in other.numbers.iter().enumerate() {
            match other.cell(row) {
                Cell::Word(word) => self.push_word(word, Some(*number)),
                _ => self.numbers.push(*number),
            }
        }
    }

    /// Gives `true` and `false` their numbers.
    pub(super) fn count_truths(&mut self) {
        let truths = Vec::from_iter(self.words.iter().map(|word| truth(word)));
        for (number, code) in self.numbers.iter_mut().zip(&self.codes).filter(|(_, code)| **code > 0) {
            *number = truths[*code as usize - 1].unwrap_or(*number);
        }
    }

    /// Each word, in the order of first appearance.
    pub(super) fn tally(&self) -> Vec<Tally<'_>> {
        let mut tallies =
            Vec::from_iter(self.words.iter().map(|word| Tally { word, number: None, count: 0 }));
        for (number, code) in self.numbers.iter().zip(&self.codes).filter(|(_, code)| **code > 0) {
            let tally = &mut tallies[*code as usize - 1];
            tally.number = Some(*number).filter(|number| !number.is_nan());
            tally.count += 1;
        }
        tallies
    }

    /// Makes one word of those with the same `key`. It is spelt like the first of those with the most `weight`.
    pub(super) fn merge_words(
        &mut self,
        key: impl Fn(&Tally<'_>) -> String,
        weight: impl Fn(&Tally<'_>) -> usize,
    ) {
        let mut code_of_key = HashMap::new();
        let mut merged = Vec::<Tally<'_>>::new();
        let mut new_codes = vec![0];
        for tally in self.tally() {
            let code = *code_of_key.entry(key(&tally)).or_insert(merged.len() + 1);
            match merged.get_mut(code - 1) {
                None => merged.push(tally),
                Some(best) if weight(&tally) > weight(best) => *best = tally,
                Some(_) => {}
            }
            new_codes.push(code as u32);
        }
        self.words = merged.iter().map(|tally| tally.word.to_owned()).collect();
        self.codes.iter_mut().for_each(|code| *code = new_codes[*code as usize]);
        self.code_of.values_mut().for_each(|code| *code = new_codes[*code as usize]);
    }

    fn spelling_of(&self, number: f64) -> Result<usize, usize> {
        self.spellings.binary_search_by_key(&number.to_bits(), |(bits, _)| *bits)
    }

    /// The spellings of its first different numbers.
    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().map(|(_, spelling)| &**spelling)
    }

    pub(super) fn is_respelled(&self) -> bool {
        self.is_respelled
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

    /// The numbers, without the gaps and the words.
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> + Clone {
        self.numbers.iter().copied().filter(|number| !number.is_nan())
    }

    /// Whether it has at most `limit` different numbers.
    pub(crate) fn has_few_numbers(&self, limit: usize) -> bool {
        let mut seen = std::collections::HashSet::new();
        self.values().all(|number| !seen.insert(number.to_bits()) || seen.len() <= limit)
    }

    /// Whether all of its numbers are whole.
    pub(crate) fn is_whole(&self) -> bool {
        self.values().all(|number| number.fract() == 0.0)
    }

    /// Its least and its greatest number.
    pub(crate) fn range(&self) -> Option<[f64; 2]> {
        Some([self.values().reduce(f64::min)?, self.values().reduce(f64::max)?])
    }

    /// The rows with a word that stands for no number.
    pub(crate) fn stray_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.codes.len()).filter(|row| self.codes[*row] > 0 && self.numbers[*row].is_nan())
    }

    pub(super) fn different_words(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.words.is_empty() && self.values().next().is_none()
    }

    pub(super) fn hash_into(&self, hasher: &mut Sha256) {
        hasher.update(format!("{} {:?}\n", self.numbers.len(), self.words));
        for numbers in self.numbers.chunks(4096) {
            hasher.update(Vec::from_iter(numbers.iter().map(|number| number.to_le_bytes())).as_flattened());
        }
        hasher.update(Vec::from_iter(self.codes.iter().map(|code| code.to_le_bytes())).as_flattened());
    }
}

/// A word of a column.
pub(super) struct Tally<'a> {
    pub word: &'a str,
    /// The number that it stands for.
    pub number: Option<f64>,
    /// The rows that have it.
    pub count: usize,
}
