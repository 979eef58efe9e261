//! Bayesian baselines: a posterior over any module's weights by NUTS, HMC or variational inference,
//! Gaussian processes, and
//! deep Gaussian processes. Samplers and factorisations run on the host in `f64`.
//!
//! ```
//! use burn::tensor::{Device, Tensor};
//! use temper_bayes::{GpConfig, Targets};
//!
//! let device = Device::default();
//! let inputs = Tensor::<2>::from_data([[-1.0], [-0.8], [-0.5], [0.4], [0.7], [1.0]], &device);
//! let gp = GpConfig::default().fit(&inputs, &Targets::classes(&[0, 0, 0, 1, 1, 1], 2, &device)?)?;
//! let probabilities: Vec<f32> = gp.predict(&Tensor::from_data([[0.9]], &device))?.into_data().iter().collect();
//! assert!(probabilities[1] > 0.7);
//! # Ok::<(), temper_bayes::Error>(())
//! ```

mod bnn;
mod deep_gp;
mod error;
mod gp;
mod kernel;
mod sampler;
mod variational;

pub use bnn::{BnnConfig, Posterior};
pub use deep_gp::{DeepGp, DeepGpConfig};
pub use error::{Error, Result};
pub use gp::{Gp, GpConfig, Latent};
pub use kernel::Rbf;
pub use sampler::{Chain, Diagnostics, Sampler, SamplerConfig};
pub use temper_kernels::Parameter;
pub use temper_train::{Clipping, Epoch, Flow, Optimizer, Targets};
