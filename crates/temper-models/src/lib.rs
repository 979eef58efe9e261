//! The model file: one file with a network's architecture and weights, the images or the columns that
//! it expects, its classes' names and a format version. A [`Model`] takes images, a [`TableModel`] rows.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use temper_models::{Architecture, ImageInput, Model};
//! use temper_nets::LeNetConfig;
//!
//! let device = Device::default();
//! let architecture = Architecture::LeNet(LeNetConfig::new([1, 28, 28], 2));
//! let network = architecture.init(&device)?;
//! let model = Model::new(architecture, &network, ImageInput::raw([1, 28, 28]), vec!["cat".into(), "dog".into()])?;
//!
//! let loaded = Model::from_bytes(&model.to_bytes(), &device)?;
//! assert_eq!(loaded.probabilities(Tensor::ones([5, 1, 28, 28], &device))?.dims(), [5, 2]);
//! # Ok::<(), temper_models::Error>(())
//! ```

mod architecture;
mod backbone;
mod error;
mod export;
mod file;
mod members;
mod model;
mod name;
mod onnx;
mod plain_rules;
mod stack;
mod table;
mod weights;

pub use architecture::{Architecture, Network, TNetShape};
pub use backbone::{Backbone, ResNet};
pub use error::{Error, Result};
pub use file::{is_model_file, is_table_model_file};
pub use members::{Members, MembersConfig, TableRfnns};
pub use model::{ImageInput, Model};
pub use name::NetworkName;
pub use onnx::{ImageLayout, OnnxClassifier, OnnxNetwork, OnnxShape};
pub use plain_rules::{Bound, PlainRule, PlainRules};
pub use stack::{Stack, Term};
pub use table::{Predictor, TableModel};
pub use weights::{Normalization, PytorchWeights};
