//! A rule's conditions in the table's own terms.

use std::fmt::{self, Display};

use temper_data::dataset::Meaning;
use temper_data::table::date_text;
use temper_models::Bound;

use crate::evaluation::significant;

/// What a rule asks of one column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Condition {
    /// A number lies in a range.
    Within {
        /// The column.
        column: String,
        /// What it is above.
        above: Option<f64>,
        /// What it is at most.
        at_most: Option<f64>,
        /// Whether the numbers are days since 30 December 1899.
        is_date: bool,
        /// Whether a missing cell meets the condition too.
        or_missing: bool,
    },
    /// A category is this one.
    Is {
        /// A column, or a part of a date such as `weekday of sold`.
        subject: String,
        /// The category, or `None` for a missing cell.
        category: Option<String>,
    },
    /// A category is none of these.
    IsNot {
        /// As for [`Is`](Self::Is).
        subject: String,
        /// The categories, with `None` for a missing cell.
        categories: Vec<Option<String>>,
    },
    /// No condition, but a trait of the rows that a fuzzy rule fires for.
    Typically {
        /// A column, or `COLUMN = CATEGORY`.
        input: String,
        /// Its mean in those rows, or their share with that category.
        mean: f64,
        /// The same of all rows.
        overall: f64,
        /// Whether the two are shares.
        is_share: bool,
    },
}

impl Condition {
    /// `bounds`, with those of one column joined.
    pub(super) fn of_bounds(bounds: &[Bound], meanings: &[Meaning]) -> Vec<Self> {
        let mut conditions = Vec::<Self>::new();
        for condition in bounds.iter().filter_map(|bound| Self::of_bound(bound, meanings)) {
            if !conditions.iter_mut().any(|earlier| earlier.absorb(&condition)) {
                conditions.push(condition);
            }
        }
        conditions
    }

    fn of_bound(bound: &Bound, meanings: &[Meaning]) -> Option<Self> {
        Some(match meanings[bound.input].clone() {
            Meaning::Amount { column, centre, unit, is_date, has_gaps } => {
                // Twelve digits undo the rounding of the way to the input's scale and back.
                let exact = centre + unit * bound.threshold;
                let is_zero = exact.abs() <= 1e-12 * centre.abs();
                let value = if is_zero { 0.0 } else { format!("{exact:.11e}").parse().unwrap_or(exact) };
                Self::Within {
                    column,
                    above: bound.is_above.then_some(value),
                    at_most: (!bound.is_above).then_some(value),
                    is_date,
                    or_missing: has_gaps && bound.holds_for(0.0),
                }
            }
            Meaning::Category { subject, category, .. } if bound.is_above => Self::Is { subject, category },
            Meaning::Category { subject, category, .. } => {
                let of_subject = meanings.iter().filter_map(|meaning| match meaning {
                    Meaning::Category { subject: own, category, .. } if *own == subject => Some(category),
                    _ => None,
                });
                match Vec::from_iter(of_subject.filter(|other| **other != category))[..] {
                    [only] => Self::Is { subject, category: only.clone() },
                    _ => Self::IsNot { subject, categories: vec![category] },
                }
            }
            Meaning::Phase => return None,
        })
    }

    fn subject(&self) -> &str {
        match self {
            Self::Within { column: name, .. }
            | Self::Is { subject: name, .. }
            | Self::IsNot { subject: name, .. }
            | Self::Typically { input: name, .. } => name,
        }
    }

    /// Takes in a `later` condition of the same path through a tree, if one can say both.
    fn absorb(&mut self, later: &Self) -> bool {
        if self.subject() != later.subject() {
            return false;
        }
        match (&mut *self, later) {
            (
                Self::Within { above, at_most, or_missing, .. },
                Self::Within { above: later_above, at_most: later_most, or_missing: later_missing, .. },
            ) => {
                *above = later_above.or(*above);
                *at_most = later_most.or(*at_most);
                *or_missing &= later_missing;
            }
            (Self::Within { or_missing, .. }, Self::IsNot { .. }) => *or_missing = false,
            (Self::IsNot { categories, .. }, Self::IsNot { categories: more, .. }) => {
                categories.extend_from_slice(more)
            }
            (Self::IsNot { .. }, Self::Within { .. }) => {
                let earlier = std::mem::replace(self, later.clone());
                self.absorb(&earlier);
            }
            (_, Self::Is { .. }) => *self = later.clone(),
            _ => return false,
        }
        true
    }
}

impl Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |category: &Option<String>| category.clone().unwrap_or("missing".into());
        match self {
            Self::Within { column, above, at_most, is_date, or_missing } => {
                let text = |value: f64| if *is_date { date_text(value) } else { value.to_string() };
                let range = match (above.map(text), at_most.map(text)) {
                    (Some(low), Some(high)) => format!("{low} < {column} ≤ {high}"),
                    (Some(low), None) => format!("{column} > {low}"),
                    (None, high) => format!("{column} ≤ {}", high.unwrap_or("∞".into())),
                };
                write!(formatter, "{range}{}", if *or_missing { " (or missing)" } else { "" })
            }
            Self::Is { subject, category } => write!(formatter, "{subject} is {}", name(category)),
            Self::IsNot { subject, categories } => {
                write!(
                    formatter,
                    "{subject} is not {}",
                    Vec::from_iter(categories.iter().map(name)).join(" or ")
                )
            }
            Self::Typically { input, mean, overall, is_share: true } => {
                write!(formatter, "{input} in {:.0} % (overall {:.0} %)", 100.0 * mean, 100.0 * overall)
            }
            Self::Typically { input, mean, overall, is_share: false } => {
                write!(
                    formatter,
                    "{input} averages {} (overall {})",
                    significant(*mean, 3),
                    significant(*overall, 3)
                )
            }
        }
    }
}
