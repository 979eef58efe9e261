//! What can go wrong.

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why inference could not start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Inputs or a kernel's matrix hold NaN or an infinity.
    #[error("{0} are not finite")]
    NotFinite(&'static str),
    /// The sampler gave up.
    #[error("the sampler failed: {0}")]
    Sampler(String),
    /// A setting is outside its range, shapes do not agree, or training diverged.
    #[error(transparent)]
    Training(#[from] temper_train::Error),
}
