#![doc = include_str!("../README.md")]

pub mod audit;
mod checkpoint;
mod divergence;
mod error;
pub mod evaluation;
mod export;
mod fit;
pub mod images;
mod memory;
mod output;
mod predictions;
pub mod proof;
pub mod settings;
pub mod table;

pub use audit::{Audit, AuditParams};
pub use burn::tensor::Device;
pub use checkpoint::Checkpoints;
pub use divergence::check_collapse;
pub use error::{Error, Result};
pub use evaluation::Evaluation;
pub use export::export;
pub use fit::{Event, Fit};
pub use images::{CascadeParams, ImageModel, OpenOnnx, PretrainedParams, PytorchParams, RobustParams, SetUp};
pub use output::Output;
pub use predictions::{Prediction, Predictions};
pub use proof::CertifyParams;
pub use star_ensemble::Method;
pub use table::{FuzzyParams, StarParams, TableModel};
pub use temper_data::dataset::{Dataset, TargetColumn, Task};
#[cfg(feature = "download")]
pub use temper_data::hub;
pub use temper_data::table::{Options, Table, Values};
pub use temper_data::{Collection, ImageSet, Split, read_images};
pub use temper_kernels::trim_buffers;
pub use temper_models::{Backbone, NetworkName};
pub use temper_train::Flow;
