//! What the reports make of a row of results.

use temper::audit::NormName;
use temper::evaluation::significant;
use temper_lab::{Fraction, Row};

/// `row`'s count in `column` as a percentage of its samples.
pub(crate) fn per_cent(row: &Row, column: &str) -> f64 {
    100.0 * row.number(column).unwrap_or(0.0) / row.number("samples").unwrap_or(1.0)
}

/// `row`'s ε for a reader, since a fraction such as 8/255 has no end.
pub(crate) fn short_epsilon(row: &Row) -> String {
    Fraction(row.number("epsilon").unwrap_or(0.0)).short()
}

/// What an attacker may do to an image, as the rest of "someone who may".
pub(crate) fn freedom_on_images(norm: NormName, epsilon: f64) -> String {
    let size = Fraction(epsilon).short();
    match norm {
        NormName::Linf => {
            format!("change each pixel by up to {} % of its range", significant(100.0 * epsilon, 2))
        }
        NormName::L2 => format!("add to an image a pattern of length {size}, where black to white is 1"),
        NormName::L1 => {
            format!("change an image by as much as turning {size} of its values from black to white")
        }
    }
}
