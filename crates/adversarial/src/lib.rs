#![doc = include_str!("../README.md")]

mod attack;
mod attacks;
mod classifier;
pub mod corruption;
mod error;
mod evaluation;
mod goal;
mod loss;
mod masking;
mod norm;
pub mod search;
pub mod table;
mod threat;
mod training;

pub use attack::Attack;
pub use attacks::{Apgd, AutoAttack, CarliniWagner, DeepFool, Fab, GradientAttack, Square, WorstOf};
pub use classifier::Classifier;
pub use error::{Error, Result};
pub use evaluation::{Evaluation, evaluate, evaluate_epsilons};
pub use goal::Goal;
pub use loss::cross_entropy;
pub use masking::{Masking, check_gradients};
pub use norm::Norm;
pub use temper_kernels::{Outputs, Parameter, trim_buffers};
pub use threat::Threat;
pub use training::AdversarialTraining;
