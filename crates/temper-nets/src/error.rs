//! What can go wrong.

pub(crate) use temper_kernels::{require, require_positive};

/// The result of checking a network's settings.
pub type Result<T> = std::result::Result<T, Error>;

/// A network's setting is outside its range, which is all that can go wrong.
pub type Error = temper_kernels::Parameter;

pub(crate) fn within(name: &'static str, value: usize, low: usize, high: usize) -> Result<()> {
    require((low..=high).contains(&value), name, value, format_args!("from {low} to {high}"))
}

/// The most classes, channels or units of one layer.
pub(crate) const MAX_WIDTH: usize = 100_000;
/// The most weights of one network: 4 GB of `f32`.
const MAX_WEIGHTS: usize = 1_000_000_000;

pub(crate) fn check_size(weights: usize) -> Result<()> {
    require(
        weights <= MAX_WEIGHTS,
        "the number of weights",
        format_args!("about {weights}"),
        "at most a billion",
    )
}
