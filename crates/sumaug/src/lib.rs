#![doc = include_str!("../README.md")]

mod baselines;
mod cascade;
mod error;
mod mix;
mod stage;
mod sum;
mod test_time;

pub use baselines::{CutMix, Mixup};
pub use cascade::{Cascade, CascadeConfig, Progress};
pub use error::{Error, Result};
pub use mix::{Mix, Mixed, SoftLabels};
pub use stage::{Length, Stage, Supply};
pub use sum::{Draw, SumAugmentation, Weights};
pub use temper_train::{Archive, Batch, Clipping, Optimizer, Outputs, Parameter, trim_buffers};
pub use test_time::{Partners, TestTimeMixing};
