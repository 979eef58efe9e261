//! `attack` scores a saved image classifier under attack. The study trains networks in several ways, with
//! all of Temper's methods for images, and attacks each.

mod attack;
mod rows;
mod study;

pub use attack::AttackStudy;
pub use study::RobustStudy;
