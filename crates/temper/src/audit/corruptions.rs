//! The corruptions that a config can name.

use std::fmt;

use adversarial::corruption::Corruption;
use serde::{Deserialize, Serialize};

use crate::settings::Invalid;

/// A corruption by its name in a config. Those of CIFAR-10-C's files work too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CorruptionName {
    /// Each one that there is for the data.
    All,
    /// Normal noise, on images or on a table's numbers.
    #[serde(alias = "gaussian_noise", alias = "noise")]
    GaussianNoise,
    /// Poisson noise.
    #[serde(alias = "shot_noise")]
    ShotNoise,
    /// Black and white specks.
    #[serde(alias = "impulse_noise")]
    ImpulseNoise,
    /// A lens out of focus.
    #[serde(alias = "defocus_blur")]
    DefocusBlur,
    /// A camera that moves forwards.
    #[serde(alias = "zoom_blur")]
    ZoomBlur,
    /// More light.
    Brightness,
    /// Less contrast.
    Contrast,
    /// Fewer pixels.
    #[serde(alias = "pixelation")]
    Pixelate,
    /// A poor JPEG.
    #[serde(alias = "jpeg_compression", alias = "jpeg")]
    JpegCompression,
    /// Gaps in a table.
    #[serde(alias = "missing_cells", alias = "missing")]
    MissingCells,
}

impl fmt::Display for CorruptionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

const OF_IMAGES: [(CorruptionName, Corruption); 9] = [
    (CorruptionName::GaussianNoise, Corruption::GaussianNoise),
    (CorruptionName::ShotNoise, Corruption::ShotNoise),
    (CorruptionName::ImpulseNoise, Corruption::ImpulseNoise),
    (CorruptionName::DefocusBlur, Corruption::DefocusBlur),
    (CorruptionName::ZoomBlur, Corruption::ZoomBlur),
    (CorruptionName::Brightness, Corruption::Brightness),
    (CorruptionName::Contrast, Corruption::Contrast),
    (CorruptionName::Pixelate, Corruption::Pixelate),
    (CorruptionName::JpegCompression, Corruption::JpegCompression),
];

impl CorruptionName {
    /// Each corruption has the severities from 1 to this.
    pub const SEVERITIES: usize = 5;

    pub(super) fn of_images(self) -> Result<Corruption, Invalid> {
        let found = OF_IMAGES.iter().find(|(name, _)| *name == self);
        found.map(|(_, corruption)| *corruption).ok_or_else(|| self.unsuitable("images"))
    }

    pub(super) fn unsuitable(self, data: &str) -> Invalid {
        Invalid { key: "corruptions", problem: format!("lists {self}, which is not for {data}") }
    }

    /// `names` with `All` spelt out, for a table or for images.
    ///
    /// # Errors
    /// If one is not for such data.
    pub fn resolve(names: &[Self], is_table: bool) -> Result<Vec<Self>, Invalid> {
        let all = if is_table {
            vec![Self::GaussianNoise, Self::MissingCells]
        } else {
            OF_IMAGES.map(|(name, _)| name).into()
        };
        match names.iter().find(|name| **name != Self::All && !all.contains(name)) {
            Some(name) => Err(name.unsuitable(if is_table { "a table" } else { "images" })),
            None => Ok(if names.contains(&Self::All) { all } else { names.to_vec() }),
        }
    }
}

/// How a model does under one corruption at one severity.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CorruptionResult {
    /// The corruption.
    pub corruption: CorruptionName,
    /// From 1 to 5.
    pub severity: usize,
    /// The number of images or rows.
    pub samples: usize,
    /// The model's score on them.
    pub score: Score,
}

/// How good a model's answers are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    /// A classifier's number of right answers.
    Correct(usize),
    /// A regression's root mean squared error.
    Rmse(f64),
}
