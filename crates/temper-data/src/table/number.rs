//! Numbers as people and spreadsheets write them.

/// Larger numbers would overflow a variance.
const LARGEST: f64 = 1e100;
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
const GAPS: [&str; 7] = ["", "?", "NA", "N/A", "#N/A", "NaN", "null"];

/// The mark before the decimals. The other of the two groups thousands, as spaces and apostrophes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

pub(super) fn is_missing(text: &str) -> bool {
    GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text))
}

pub(super) fn is_usable(number: f64) -> bool {
    number.abs() <= LARGEST
}

impl Decimal {
    /// The finite number that trimmed `text` stands for.
    pub fn parse(self, text: &str) -> Option<f64> {
        let plain = if self == Self::Point { text.parse().ok() } else { None };
        // Adding zero turns −0 into 0, which is the same label.
        plain
            .or_else(|| self.parse_formatted(text))
            .filter(|number| is_usable(*number))
            .map(|number| number + 0.0)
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

    /// The mark that most of `cells` need, or `None` if none needs either.
    pub fn needed_by<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut points, mut commas) = (0, 0);
        for cell in cells.map(str::trim).filter(|cell| cell.contains(['.', ','])) {
            match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
                (Some(_), None) => points += 1,
                (None, Some(_)) => commas += 1,
                _ => {}
            }
        }
        (points + commas > 0).then_some(if commas > points { Self::Comma } else { Self::Point })
    }

    /// Whether `text` is a number with either mark.
    pub fn fits_either(text: &str) -> bool {
        [Self::Point, Self::Comma].iter().any(|mark| mark.parse(text.trim()).is_some())
    }
}
