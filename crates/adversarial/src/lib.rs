#![doc = include_str!("../README.md")]

mod attack;
mod classifier;
mod error;
mod evaluation;
mod goal;
mod gradient;
mod loss;
mod norm;
mod threat;
mod training;

pub use attack::Attack;
pub use classifier::Classifier;
pub use error::{Error, Result};
pub use evaluation::{Evaluation, evaluate};
pub use goal::Goal;
pub use gradient::GradientAttack;
pub use loss::cross_entropy;
pub use norm::Norm;
pub use threat::Threat;
pub use training::AdversarialTraining;
