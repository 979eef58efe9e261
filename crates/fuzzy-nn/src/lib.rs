#![doc = include_str!("../README.md")]

mod antecedents;
mod cmeans;
mod error;
mod mlps;
mod ops;
mod rfnn;
mod rules;
mod training;
mod tsk;

pub use antecedents::Antecedents;
pub use cmeans::{CMeansConfig, Clustering};
pub use error::{Error, Result};
pub use rfnn::{Rfnn, RfnnConfig};
pub use rules::{Inference, Rule};
pub use temper_kernels::{Parameter, trim_buffers};
pub use temper_train::{Clipping, Epoch, Flow, Optimizer, Targets};
pub use training::{RuleSearch, Training};
pub use tsk::{Tsk, TskConfig};
