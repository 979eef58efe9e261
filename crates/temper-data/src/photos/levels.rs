//! The one scale on which images of more than 8 bits become bytes.

use serde::{Deserialize, Serialize};

/// The values of 16-bit or float images that become 0 and 255. Sensors use a small part of their type's
/// range, and a scale for each image would hide how bright it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Levels {
    /// The value that becomes 0.
    pub black: f64,
    /// The value that becomes 255.
    pub white: f64,
}

/// Levels are made of finite values.
impl Eq for Levels {}

impl Levels {
    pub(super) const UNIT: Self = Self { black: 0.0, white: 1.0 };
    pub(super) const BYTES: Self = Self { black: 0.0, white: 255.0 };
    pub(super) const WORDS: Self = Self { black: 0.0, white: 65_535.0 };

    /// The least and the greatest of the finite `values`, which are kept apart.
    pub(super) fn spanning(values: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let black = finite.clone().reduce(f64::min).unwrap_or(0.0);
        let white = finite.reduce(f64::max).filter(|white| *white > black).unwrap_or(black + 1.0);
        Self { black, white }
    }

    /// The range of `values`, unless a few hot or dead pixels would squeeze the others into some levels.
    pub(super) fn of_training(mut values: Vec<f64>) -> Self {
        /// The outermost thousandth may lie this many times the others' range beyond them.
        const REACH: f64 = 8.0;
        values.sort_unstable_by(f64::total_cmp);
        let all = Self::spanning(values.iter().copied());
        let low = values[values.len() / 1000];
        let high = values[values.len() - 1 - values.len() / 1000];
        let reach = REACH * (high - low);
        if reach > 0.0 {
            Self { black: all.black.max(low - reach), white: all.white.min(high + reach) }
        } else {
            all
        }
    }

    /// Where `value` lies, with black at 0 and white at 1.
    pub(super) fn share(self, value: f64) -> f64 {
        (value - self.black) / (self.white - self.black)
    }

    /// The value that lies at `share`.
    pub(super) fn value(self, share: f64) -> f64 {
        self.black + share * (self.white - self.black)
    }
}

/// How images of more than 8 bits become bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// By the [`Levels`] of a folder's training images, if most of them are deep.
    OfTraining,
    /// By a model's levels. Without any, by the range of the pixels' type, which is 0 to 1 for floats; an
    /// image that would come out blank or clipped is then an error.
    Of(Option<Levels>),
    /// As a run folder of format 1 read them: by the type's range, whatever comes out. Only folders called
    /// just `train` and `test` are parts.
    Format1,
}

impl Depth {
    pub(crate) fn levels(self) -> Option<Levels> {
        if let Self::Of(levels) = self { levels } else { None }
    }
}
