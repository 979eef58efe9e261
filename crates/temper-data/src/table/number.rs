//! Numbers as people and spreadsheets write them.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Larger numbers would overflow a variance.
const LARGEST: f64 = 1e100;
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// The mark before the decimals. The other of the two groups thousands, as spaces and apostrophes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// `number`, unless it is too large to compute with. Adding zero turns −0 into 0, which is the same label.
pub(super) fn usable(number: f64) -> Option<f64> {
    (number.abs() <= LARGEST).then_some(number + 0.0)
}

impl Decimal {
    /// The finite number that trimmed `text` stands for.
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        let is_plain = self == Self::Point || !text.contains('.');
        let plain = if is_plain { text.parse().ok() } else { None };
        plain.or_else(|| self.parse_formatted(text)).and_then(usable)
    }

    /// The number that `text` stands for with a decimal point, or else with a decimal comma.
    pub(super) fn parse_either(text: &str) -> Option<f64> {
        Self::Point.parse(text).or_else(|| Self::Comma.parse(text))
    }

    /// Reads `−1 234,5`, `(12.50)`, `7-`, `$3` or `40 %`.
    fn parse_formatted(self, text: &str) -> Option<f64> {
        let is_decoration = |letter: char| letter.is_whitespace() || CURRENCIES.contains(&letter);
        let (text, scale) = text.strip_suffix('%').map_or((text, 1.0), |text| (text, 100.0));
        let text = text.trim_matches(is_decoration);
        let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let (text, sign) = match bracketed.or(text.strip_prefix(['-', '−'])).or(text.strip_suffix('-')) {
            Some(text) => (text.trim_matches(is_decoration), -1.0),
            None => (text.strip_prefix('+').unwrap_or(text), 1.0),
        };
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if !text.starts_with(|letter: char| letter.is_ascii_digit() || letter == mark) {
            return None;
        }
        let (whole, decimals) = text.split_once(mark).unwrap_or((text, ""));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
        let mut digits = groups.next()?.to_owned();
        let may_lead = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
        for group in groups {
            if !may_lead || group.len() != 3 {
                return None;
            }
            digits.push_str(group);
        }
        if text.contains(mark) {
            digits.extend([".", decimals]);
        }
        Some(sign * digits.parse::<f64>().ok()? / scale)
    }
}

impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_lowercase() {
            "point" | "dot" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("point or comma"),
        }
    }
}

impl Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Point { "point" } else { "comma" })
    }
}
