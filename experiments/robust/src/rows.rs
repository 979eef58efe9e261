//! What both reports make of a row of results.

use temper_lab::{Fraction, Row};

/// `row`'s count in `column` as a percentage of its samples.
pub(crate) fn per_cent(row: &Row, column: &str) -> f64 {
    100.0 * row.number(column).unwrap_or(0.0) / row.number("samples").unwrap_or(1.0)
}

/// `row`'s ε for a reader, since a fraction such as 8/255 has no end.
pub(crate) fn short_epsilon(row: &Row) -> String {
    Fraction(row.number("epsilon").unwrap_or(0.0)).short()
}
