//! `attack` scores a saved model under attack, and `certify` proves what it withstands.
//! The study trains networks in several ways, with
//! all of Temper's methods for images, and attacks each.

mod attack;
mod certify;
mod rows;
mod study;

pub use attack::AttackStudy;
pub use certify::CertifyStudy;
pub use study::RobustStudy;
