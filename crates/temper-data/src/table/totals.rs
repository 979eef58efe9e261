//! Rows that sum up a table, or comment on it, and are no examples.

use std::collections::HashMap;

use super::missing::is_gap;
use super::notation::Evidence;
use super::written::{Block, Written, WrittenColumn};
use super::{Decimal, Naming, listed};

/// A cell that starts or ends with one of these words may label a summary.
const LABELS: [&str; 13] = [
    "total", "totals", "subtotal", "sum", "overall", "mean", "average", "avg", "summe", "gesamt", "totale",
    "totaal", "合计",
];
/// Sheets round what they show: a sum by this share of itself, and a mean by this share of its numbers' range.
const SUM_TOLERANCE: f64 = 1e-3;
const MEAN_TOLERANCE: f64 = 1e-2;
/// An unlabelled row must add up at least this many.
const MIN_TERMS: usize = 4;
/// The most cells of text in a summary.
const MAX_WORDS: usize = 2;

/// Removes the rows whose numbers are the sums or means of other rows, and the notes below the table.
pub(super) fn remove(block: &mut Block) {
    if block.origin.naming == Naming::Sparse {
        return;
    }
    for (what, find) in [("notes", notes as fn(&Block) -> Vec<usize>), ("totals", totals)] {
        let rows = find(block);
        if !rows.is_empty() && rows.len() < block.lines.len() {
            let lines = listed(rows.iter().map(|row| format!("line {}", block.lines[*row])));
            block.origin.remarks.push(format!("{what} skipped: {lines}"));
            block.remove_rows(&rows);
        }
    }
}

/// The last rows, if they have nothing but text in their first cell.
fn notes(block: &Block) -> Vec<usize> {
    let [first, others @ ..] = &block.columns[..] else { return Vec::new() };
    let mut end = 0;
    for column in others {
        end = end.max(column.len() - column.empty_at_end());
    }
    let is_note = |cell: Written<'_>| cell.text().is_none_or(|text| Decimal::parse_either(text).is_none());
    let below = first.cells().enumerate().skip(end).filter(|(_, cell)| is_note(*cell));
    if others.is_empty() || end == first.len() { Vec::new() } else { below.map(|(row, _)| row).collect() }
}

fn totals(block: &Block) -> Vec<usize> {
    let mut labels = std::collections::BTreeMap::new();
    for column in block.columns.iter().filter(|column| column.has_letters()) {
        labels.extend(column.cells().enumerate().filter_map(|(row, cell)| Some((row, label(cell.text()?)?))));
    }
    if labels.is_empty() {
        return Vec::from_iter(unlabelled_total(block));
    }
    let rows = Vec::from_iter(labels.keys().copied());
    let mut leads = vec![0; rows.len()];
    for column in &block.columns {
        for (lead, summary) in leads.iter_mut().zip(summaries(column, &rows)) {
            *lead += summary.map_or(0, Summary::weight);
        }
    }
    // A row that is full of words is an example, in which some title starts with `Total`.
    let mut words = vec![0; rows.len()];
    for (row, cell) in block.columns.iter().flat_map(|column| column.cells().enumerate()) {
        if let (Ok(place), Some(text)) = (rows.binary_search(&row), cell.text()) {
            words[place] += usize::from(text.contains(char::is_alphabetic) && !is_gap(text));
        }
    }
    leads.iter_mut().zip(words).filter(|(_, words)| *words > MAX_WORDS).for_each(|(lead, _)| *lead = 0);
    // `average` may be a grade, so most rows with a label must bear it out.
    let mut label_leads = HashMap::<&str, isize>::new();
    for (label, lead) in labels.values().zip(&leads) {
        *label_leads.entry(label).or_default() += if *lead > 0 { 1 } else { -1 };
    }
    let confirmed =
        labels.iter().zip(&leads).filter(|((_, label), lead)| **lead > 0 && label_leads[*label] > 0);
    confirmed.map(|((row, _), _)| *row).collect()
}

fn label(text: &str) -> Option<&'static str> {
    if !text.contains(|letter: char| letter.is_alphabetic()) {
        return None;
    }
    // `All` starts many a title.
    if text.eq_ignore_ascii_case("all") {
        return Some("all");
    }
    let mut words = text.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    let ends = [words.next(), words.next_back()];
    LABELS.into_iter().find(|label| ends.iter().flatten().any(|word| word.eq_ignore_ascii_case(label)))
}

/// The last row, if each of its numbers is its column's sum.
fn unlabelled_total(block: &Block) -> Option<usize> {
    let last = block.lines.len().checked_sub(1)?;
    let mut sums = block.columns.iter().filter_map(|column| summaries(column, &[last]).remove(0)).peekable();
    (sums.peek().is_some() && sums.all(|summary| summary.agrees(MIN_TERMS, false))).then_some(last)
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    count: usize,
    /// The numbers that are not zero.
    terms: usize,
    range: Option<[f64; 2]>,
}

impl Sum {
    fn add(&mut self, number: f64) {
        self.total += number;
        self.count += 1;
        self.terms += usize::from(number != 0.0);
        self.range = Some(self.range.map_or([number; 2], |[low, high]| [low.min(number), high.max(number)]));
    }

    fn has_total(&self, number: f64) -> bool {
        (number - self.total).abs() <= SUM_TOLERANCE * self.total.abs()
    }

    fn has_mean(&self, number: f64) -> bool {
        let error = (number - self.total / self.count as f64).abs();
        self.range.is_some_and(|[low, high]| error < MEAN_TOLERANCE * (high - low))
    }
}

/// A number, and the rows that it may sum up: those since the last summary, or all.
struct Summary {
    number: f64,
    sums: [Sum; 2],
}

impl Summary {
    /// How much it speaks for a summary. A few numbers may add up by chance, as 1 and 2 do.
    fn weight(self) -> isize {
        match (self.agrees(MIN_TERMS, false), self.agrees(2, true)) {
            (true, _) => 2,
            (_, true) => 1,
            _ => -1,
        }
    }

    fn agrees(&self, terms: usize, may_be_mean: bool) -> bool {
        let mut sums = self.sums.iter().filter(|sum| sum.terms >= terms);
        sums.any(|sum| sum.has_total(self.number) || may_be_mean && sum.has_mean(self.number))
    }
}

/// For each of the ascending `rows`, its number in `column` unless that is none or zero.
fn summaries(column: &WrittenColumn, rows: &[usize]) -> Vec<Option<Summary>> {
    let decimal = Evidence::of(column).proof.unwrap_or(Decimal::Point);
    let mut sums = [Sum::default(); 2];
    let mut summaries = Vec::with_capacity(rows.len());
    for (row, cell) in column.cells().enumerate() {
        let number = match cell {
            Written::Number(number) => Some(number),
            other => other.text().and_then(|text| decimal.parse(text)),
        };
        if rows.get(summaries.len()) == Some(&row) {
            summaries.push(number.filter(|number| *number != 0.0).map(|number| Summary { number, sums }));
            sums[0] = Sum::default();
        } else if let Some(number) = number {
            sums.iter_mut().for_each(|sum| sum.add(number));
        }
    }
    summaries.iter_mut().flatten().for_each(|summary| summary.sums[1] = sums[1]);
    summaries
}
