#![doc = include_str!("../README.md")]

mod bounds;
mod error;
mod lipschitz;
mod region;
mod smoothing;
mod training;

pub use bounds::{Margins, Method, Prover};
pub use error::{Error, Result};
pub use lipschitz::Lipschitz;
pub use region::{Norm, Region};
pub use smoothing::{Certificate, Smoothing, lower_confidence_bound};
pub use temper_graph::{Graph, OnnxModel};
pub use temper_kernels::{Outputs, Parameter, trim_buffers};
pub use temper_nets::Layer;
pub use temper_nets::ops::Window;
pub use training::{CertifiedTraining, initialize};
