//! When two spellings are one label.

use unicode_normalization::UnicodeNormalization;

/// `name` in lower case, with its words joined and its accents composed alike.
pub(crate) fn folded(name: &str) -> String {
    let words = name.split(|letter: char| letter.is_whitespace() || letter == '_');
    let joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    if joined.is_ascii() {
        joined.to_ascii_lowercase()
    } else {
        joined.nfkc().collect::<String>().to_lowercase()
    }
}

/// `word` with its accents composed, since an accent may be part of its letter or follow it.
pub(super) fn composed(word: &str) -> String {
    word.nfc().collect()
}

/// The number that `true` or `false` stands for.
pub(super) fn truth(text: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|place| place as f64)
}

/// Whether `text` starts with a zero that no amount needs.
pub(super) fn is_zero_padded(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// What the spellings of one label share. `number` is what `text` stands for, if anything.
///
/// `Paris` is `paris.`, and `1.0`, `+1` and `True` are `1`. But `01` is not `1`, nor `1.10` `1.1`.
pub(crate) fn label_key(text: &str, number: Option<f64>) -> String {
    /// Longer numbers lose digits as floats.
    const EXACT_BELOW: f64 = 1e15;
    let is_amount = |number: &f64| {
        number.abs() < EXACT_BELOW && !is_zero_padded(text) && !text.contains(char::is_alphabetic)
    };
    match truth(text).or(number.filter(is_amount)) {
        Some(number) if number.fract() == 0.0 => number.to_string(),
        Some(number) => format!("{number}{}", &text[text.trim_end_matches('0').len()..]),
        None if text.starts_with('.') => folded(text),
        None => folded(text.strip_suffix('.').unwrap_or(text)),
    }
}

/// [`label_key`] of a label whose table is not at hand.
pub(crate) fn lone_label_key(text: &str) -> String {
    label_key(text, super::Decimal::parse_either(text))
}

/// The number that a label stands for, by which `01234` is found after a spreadsheet saved it as `1234`.
pub(crate) fn label_number(text: &str) -> Option<u64> {
    super::Decimal::parse_either(text).filter(|number| number.abs() < 1e15).map(f64::to_bits)
}
