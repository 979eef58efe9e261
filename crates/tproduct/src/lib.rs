#![doc = include_str!("../README.md")]

mod algebra;
mod draws;
mod error;
mod nn;
mod recovery;
mod transform;

pub use algebra::{
    Components, Sketch, Spectrum, TQr, TSvd, Tcam, Truncation, frobenius_norm, identity, inverse,
    nuclear_norm, product, qr, randomized_svd, singular_value_threshold, spectrum, svd, transpose,
};
pub use error::{Error, Result};
pub use nn::{Domain, NormBound, TLinear, TLinearConfig, TNet, TNetConfig};
pub use recovery::{Recovered, RecoveryConfig, complete, robust_pca};
pub use temper_kernels::{Parameter, trim_buffers};
pub use transform::Transform;
