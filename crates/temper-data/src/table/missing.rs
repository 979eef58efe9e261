//! What stands for a missing value.

use super::Decimal;
use super::written::Written;

/// These are missing in any column, if they are spelt just so and not quoted.
pub(super) const MARKERS: [&str; 12] =
    ["?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "<NA>", "NaT", "\\N"];
/// These may be labels, and are missing only among numbers and dates.
const FILLERS: [&str; 8] = ["-", "--", "---", "–", "—", ".", "None", "n.a."];

/// Whether `text` is one of the usual markers.
pub(super) fn is_marker(text: &str) -> bool {
    MARKERS.contains(&text)
}

/// Whether `text` means nothing among numbers.
pub(super) fn is_gap(text: &str) -> bool {
    FILLERS.contains(&text) || MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// A table's markers: the usual ones, or those that the user gave.
pub(super) struct Missing<'a> {
    given: Option<&'a [String]>,
    numbers: Vec<f64>,
}

impl<'a> Missing<'a> {
    pub fn new(given: Option<&'a [String]>) -> Self {
        let numbers =
            given.into_iter().flatten().filter_map(|marker| Decimal::parse_either(marker)).collect();
        Self { given, numbers }
    }

    pub fn is_usual(&self) -> bool {
        self.given.is_none()
    }

    pub fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    fn has_text(&self, text: &str) -> bool {
        self.given.is_some_and(|given| given.iter().any(|marker| marker.trim() == text))
    }

    /// Whether `text` is missing in a column of numbers or dates.
    pub fn among_numbers(&self, text: &str) -> bool {
        is_gap(text) || self.has_text(text)
    }

    /// Whether `cell` is missing in a column of labels, which has the markers `words` among its labels.
    pub fn among_labels(&self, cell: Written<'_>, words: &[String]) -> bool {
        match cell {
            Written::Empty => true,
            Written::Bare(text) if self.is_usual() => {
                is_marker(text) && !words.iter().any(|word| word == text)
            }
            Written::Bare(text) | Written::Quoted(text) => self.has_text(text),
            Written::Number(_) | Written::Date { .. } => false,
        }
    }
}
