//! What can go wrong.

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a model could not be made, read or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a model file that this version can read.
    #[error("not a usable model file: {0}")]
    File(#[from] temper_train::ArchiveError),
    /// The architecture, the images and the classes do not fit one another.
    #[error("{0}")]
    Mismatch(String),
    /// PyTorch's weights cannot be read, or are not the architecture's.
    #[error("the weights cannot be used: {0}")]
    Weights(String),
    /// A standard network's settings are out of range.
    #[error(transparent)]
    Network(#[from] temper_nets::Error),
    /// An ONNX file cannot be read, run or written.
    #[error(transparent)]
    Graph(#[from] temper_graph::Error),
    /// A t-product network's settings are out of range.
    #[error(transparent)]
    TProduct(#[from] tproduct::Error),
    /// An ensemble's members and weights do not fit one another.
    #[error(transparent)]
    Ensemble(#[from] star_ensemble::Error),
    /// A fuzzy network's settings are out of range.
    #[error(transparent)]
    Fuzzy(#[from] fuzzy_nn::Error),
    /// The settings of test-time mixing are out of range.
    #[error(transparent)]
    Mixing(#[from] sumaug::Error),
}

pub(crate) fn check_fit(holds: bool, problem: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Mismatch(problem.to_string())) }
}
