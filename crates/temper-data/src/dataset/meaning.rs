//! What each of a network's inputs stands for.

use super::feature::{Coding, Feature};

/// What an input stands for, in the table's terms.
#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// A number, which is `centre + unit · input` in the column's own units.
    Amount {
        /// The column.
        column: String,
        /// The value whose input is 0.
        centre: f64,
        /// What one more of the input adds. It is 0 for a constant.
        unit: f64,
        /// Whether the values are days.
        is_date: bool,
        /// Whether training had gaps here. Their input is 0.
        has_gaps: bool,
    },
    /// Whether `subject` is `category`: 1 if so, else `off`.
    Category {
        /// A column, or a part of a date such as `weekday of sold`.
        subject: String,
        /// The category, or `None` for a missing cell.
        category: Option<String>,
        /// The input for any other category.
        off: f64,
    },
    /// The sine or cosine of a date's place in a cycle.
    Phase,
}

impl Feature {
    /// One for each of its inputs.
    pub(super) fn meanings(&self) -> Vec<Meaning> {
        let column = self.name.clone();
        let gap = Meaning::Category { subject: column.clone(), category: None, off: 0.0 };
        match &self.coding {
            Coding::Number { centre, unit, .. } => {
                vec![Meaning::Amount {
                    column,
                    centre: *centre,
                    unit: *unit,
                    is_date: false,
                    has_gaps: false,
                }]
            }
            Coding::Category { shares, off, flags_gaps } => {
                let categories = shares.iter().map(|(category, _)| Meaning::Category {
                    subject: column.clone(),
                    category: Some(category.clone()),
                    off: *off,
                });
                categories.chain(flags_gaps.then_some(gap)).collect()
            }
            Coding::Robust(coding) => {
                let mut meanings = vec![Meaning::Amount {
                    column: column.clone(),
                    centre: coding.median,
                    unit: coding.unit,
                    is_date: coding.is_date,
                    has_gaps: coding.flags_gaps,
                }];
                meanings.extend(coding.flags_gaps.then_some(gap));
                for cycle in &coding.cycles {
                    meanings.extend(cycle.part_names().into_iter().map(|part| Meaning::Category {
                        subject: format!("{} of {column}", cycle.name()),
                        category: Some(part),
                        off: 0.0,
                    }));
                    meanings.extend([Meaning::Phase, Meaning::Phase]);
                }
                meanings
            }
        }
    }
}
