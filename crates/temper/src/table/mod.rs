//! Models of tables.

mod examples;
mod fuzzy;
mod importance;
mod model;
mod rules;
mod source;
mod stacking;
mod star;
mod tree;
mod validation;

pub use examples::{Examples, Verdict, loss_unit, targets, tensor};
pub use fuzzy::{FuzzyParams, fitting_rules};
pub use importance::Importance;
pub use model::{Part, TableModel};
pub use rules::{Condition, Explanation, FiredRule, ReadableRule, RuleBook};
pub use source::{TableSource, TaskName};
pub use star::{MemberScore, StarParams, StarScores};
pub use validation::Validation;
