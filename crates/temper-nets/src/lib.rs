//! Standard networks as Burn modules, on convolutions that are fast on a CPU.
//!
//! The networks take images as `[batch, channels, height, width]`, and keep convolution weights as
//! PyTorch does, so a record from one backend loads on any other. Given `f16` images, they convolve
//! in `f16` and keep weights, batch norm and linear layers in `f32`. [`ops`] has their building blocks.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use temper_nets::WideResNetConfig;
//!
//! let device = Device::default();
//! let net = WideResNetConfig::new(16, 2, 10).init(&device)?;
//! assert_eq!(net.forward(Tensor::zeros([4, 3, 32, 32], &device)).dims(), [4, 10]);
//! # Ok::<(), temper_nets::Error>(())
//! ```

mod chain;
mod cnn1d;
mod error;
mod layers;
mod lenet;
mod mlp;
pub mod ops;
mod small_cnn;
mod table_inputs;
mod table_mlps;
mod wide_resnet;

pub use chain::Layer;
pub use cnn1d::{Cnn1d, Cnn1dConfig};
pub use error::{Error, Result};
pub use lenet::{LeNet, LeNetConfig};
pub use mlp::{Mlp, MlpConfig};
pub use small_cnn::{SmallCnn, SmallCnnConfig};
pub use table_inputs::{Ramp, TableInputs};
pub use table_mlps::{TableMlps, TableMlpsConfig};
pub use wide_resnet::{WideResNet, WideResNetConfig};
