//! Matrix notions carried over to tensors, transformed slice by transformed slice.

mod factor;
mod nuclear;
mod product;
mod solve;
mod spectrum;
mod svd;

pub(crate) use nuclear::nuclear_norm_of_slices;
pub use nuclear::{nuclear_norm, singular_value_threshold};
pub use product::{frobenius_norm, identity, product, transpose};
pub use solve::{TQr, inverse, qr};
pub use spectrum::{Spectrum, spectrum};
pub(crate) use svd::SliceSvd;
pub use svd::{TSvd, Truncation, svd};
