//! Models of tables.

mod examples;
mod explain;
mod fuzzy;
mod importance;
mod model;
mod source;
mod star;

pub use examples::{Examples, Verdict, loss_unit, targets, tensor};
pub use explain::{Explanation, FiredRule, Membership, RuleBook};
pub use fuzzy::{FuzzyParams, fitting_rules};
pub use importance::Importance;
pub use model::{Part, TableModel};
pub use source::{TableSource, TaskName};
pub use star::StarParams;
