#![doc = include_str!("../README.md")]

mod algebra;
mod error;
mod nn;
mod transform;

pub use algebra::{
    Spectrum, TQr, TSvd, Truncation, frobenius_norm, identity, inverse, nuclear_norm, product, qr,
    singular_value_threshold, spectrum, svd, transpose,
};
pub use error::{Error, Result};
pub use nn::{Domain, NormBound, TLinear, TLinearConfig, TNet, TNetConfig};
pub use temper_kernels::{Parameter, trim_buffers};
pub use transform::Transform;
