//! The one training loop of Temper's libraries and experiments.
//!
//! A [`Trainer`] owns a module and its optimiser. The caller says what the loss of a [`Batch`] is,
//! and is shown every finished epoch, where it can record, stop or take a checkpoint. [`CrossFit`] trains
//! one member per fold with it, and stops where the samples that they do not see gain no more.
//!
//! ```
//! use burn::nn::LinearConfig;
//! use burn::tensor::{Device, Tensor};
//! use temper_train::{Error, Flow, Optimizer, TrainConfig};
//!
//! let device = Device::default().autodiff();
//! let x = Tensor::<2>::from_data([[0.0], [1.0], [2.0], [3.0]], &device);
//! let y = x.clone() * 2.0 + 1.0;
//! let config = TrainConfig::new(Optimizer::sgd(), 0.05).with_epochs(200).with_batch_size(2);
//! let mut trainer = config.init(LinearConfig::new(1, 1).init(&device))?;
//! trainer.fit(
//!     4,
//!     |model, batch| Ok((model.forward(batch.of(&x)) - batch.of(&y)).square().mean()),
//!     |_, epoch| Ok::<_, Error>(if epoch.loss < 1e-6 { Flow::Stop } else { Flow::Continue }),
//! )?;
//! assert!((trainer.model().weight.val().into_scalar::<f32>() - 2.0).abs() < 0.01);
//! # Ok::<(), Error>(())
//! ```

mod archive;
mod average;
mod batch;
mod checkpoint;
mod config;
mod cross_fit;
mod error;
mod folds;
mod loss;
pub mod metrics;
mod optimizer;
mod schedule;
mod targets;
mod trainer;

pub use archive::{Archive, ArchiveError};
pub use batch::{Batch, in_batches, shuffled, try_in_batches};
pub use config::TrainConfig;
pub use cross_fit::{Check, CrossFit, CrossFitted, FoldData};
pub use error::{Error, Result};
pub use folds::Folds;
pub use optimizer::{BurnOptimizer, Clipping, Optimizer};
pub use schedule::Schedule;
pub use targets::Targets;
pub use temper_kernels::{
    ForwardError, Outputs, Parameter, class_logits, require, require_positive, trim_buffers,
};
pub use trainer::{Epoch, Flow, Trainer};
