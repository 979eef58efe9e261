//! Burn modules built on the t-product.

mod bound;
mod linear;
mod network;
mod small_factors;
mod stack;

pub use bound::NormBound;
pub use linear::{Domain, TLinear, TLinearConfig};
pub use network::{TNet, TNetConfig};
pub(crate) use stack::Mixers;
