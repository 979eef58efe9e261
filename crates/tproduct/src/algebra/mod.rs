//! Matrix notions carried over to tensors, transformed slice by transformed slice.

mod factor;
mod nuclear;
mod polar;
mod product;
mod sketch;
mod solve;
mod spectrum;
mod svd;
mod tcam;

pub(crate) use nuclear::nuclear_norm_of_slices;
pub use nuclear::{nuclear_norm, singular_value_threshold};
pub use product::{frobenius_norm, identity, product, transpose};
pub use sketch::{Sketch, randomized_svd};
pub use solve::{TQr, inverse, qr};
pub use spectrum::{Spectrum, spectrum};
pub(crate) use svd::SliceSvd;
pub use svd::{TSvd, Truncation, svd};
pub use tcam::{Components, Tcam};
