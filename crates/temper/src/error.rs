//! What can go wrong.

use std::path::{Path, PathBuf};

use crate::settings::Invalid;

/// The result of this crate's fallible operations.
pub type Result<T> = std::result::Result<T, Error>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter cannot be used.
    #[error(transparent)]
    Setting(#[from] Invalid),
    /// The data cannot be read, or cannot be used as asked.
    #[error(transparent)]
    Data(#[from] temper_data::Error),
    /// A model cannot be made, read or applied.
    #[error(transparent)]
    Model(#[from] temper_models::Error),
    /// A network's settings are out of range.
    #[error(transparent)]
    Network(#[from] temper_nets::Error),
    /// The data and the model do not belong together.
    #[error("{0}")]
    Mismatch(String),
    /// A file cannot be read or written, or is not to be replaced.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The reason.
        cause: Cause,
    },
    /// Training ended with a model of no use.
    #[error("training diverged, so no model is saved: {0}; lower `learning_rate`")]
    Diverged(String),
    /// Training ended with a model that gives nearly all images one answer.
    #[error(
        "training collapsed: the model answers `{class}` for {answers} of {images} training images, and so only looks robust; lower `train_epsilon`, or raise `epochs`"
    )]
    Collapsed {
        /// That answer.
        class: String,
        /// The number of images that get it.
        answers: usize,
        /// The number that were tried.
        images: usize,
    },
    /// The observer stopped the work.
    #[error("it was cancelled")]
    Cancelled,
    /// The training loop failed.
    #[error(transparent)]
    Training(#[from] temper_train::Error),
    /// An ensemble could not be trained or applied.
    #[error(transparent)]
    Star(#[from] star_ensemble::Error),
    /// A fuzzy network could not be trained.
    #[error(transparent)]
    Fuzzy(#[from] fuzzy_nn::Error),
    /// A cascade could not be trained.
    #[error(transparent)]
    Cascade(#[from] sumaug::Error),
    /// An attack refused its settings or the model.
    #[error(transparent)]
    Attack(#[from] adversarial::Error),
    /// A proof, or the training for one, refused its settings or the model.
    #[error(transparent)]
    Proof(#[from] certify::Error),
}

impl From<temper_train::ArchiveError> for Error {
    fn from(cause: temper_train::ArchiveError) -> Self {
        Self::Training(cause.into())
    }
}

/// Names the file in an error.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause: cause.into() })
    }
}
