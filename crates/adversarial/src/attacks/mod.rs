//! The attacks, each a rule for the one loop, and their ensembles.

mod apgd;
mod ensemble;
mod gradient;
mod minimal;
mod square;

pub use apgd::Apgd;
pub use ensemble::{AutoAttack, WorstOf};
pub use gradient::GradientAttack;
pub use minimal::{CarliniWagner, DeepFool, Fab};
pub use square::Square;

/// AutoAttack's standard budget.
const STANDARD_STEPS: usize = 100;
const STANDARD_TARGETS: usize = 9;
