#![doc = include_str!("../README.md")]

mod comparison;
mod config;
mod ensemble;
mod error;
mod member;
mod method;
mod star;
mod trained;

pub use comparison::{Comparison, Fitted, Progress};
pub use config::{StarConfig, UpdateRule};
pub use ensemble::{Blend, Ensemble, Prediction, Score, Scores};
pub use error::{Error, Result};
pub use member::{Member, member_outputs};
pub use method::Method;
pub use star::Star;
pub use temper_kernels::{Parameter, trim_buffers};
pub use temper_train::{Archive, Batch, Clipping, Epoch, Flow, Optimizer, Outputs, Targets};
