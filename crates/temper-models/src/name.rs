//! The networks that a config can name.

use std::fmt;

use serde::{Deserialize, Serialize};
use temper_nets::{LeNetConfig, MlpConfig, SmallCnnConfig, WideResNetConfig};

use crate::{Architecture, TNetShape};

/// A network by its name in a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum NetworkName {
    /// `wrn-DEPTH-WIDEN`.
    WideResNet(usize, usize),
    /// `lenet`.
    LeNet,
    /// `small-cnn`.
    SmallCnn,
    /// `t-nn`: three t-product layers, as wide as an image is high.
    TNet,
    /// `mlp`: hidden layers of 256 and 128 units on the pixels.
    Mlp,
}

impl NetworkName {
    /// The network for images of `shape`, `[channels, height, width]`, with weights that follow from `seed`.
    ///
    /// # Errors
    /// If it cannot take such images, or would be too large.
    pub fn architecture(self, shape: [usize; 3], classes: usize, seed: u64) -> crate::Result<Architecture> {
        Ok(match self {
            Self::WideResNet(depth, widen) => {
                let config =
                    WideResNetConfig::new(depth, widen, classes).with_channels(shape[0]).with_seed(seed);
                config.check().map(|()| Architecture::WideResNet(config))
            }
            Self::LeNet => {
                let config = LeNetConfig::new(shape, classes).with_seed(seed);
                config.check().map(|()| Architecture::LeNet(config))
            }
            Self::Mlp => {
                let config = MlpConfig::new([shape.iter().product(), 256, 128, classes]).with_seed(seed);
                config.check().map(|()| Architecture::Mlp(config))
            }
            Self::SmallCnn => {
                let config = SmallCnnConfig::new(shape, classes).with_seed(seed);
                config.check().map(|()| Architecture::SmallCnn(config))
            }
            Self::TNet => Ok(Architecture::TNet(TNetShape::standard(shape, classes, seed))),
        }?)
    }
}

impl TryFrom<String> for NetworkName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().split('-').collect::<Vec<_>>()[..] {
            ["lenet"] => Some(Self::LeNet),
            ["small", "cnn"] => Some(Self::SmallCnn),
            ["t", "nn"] => Some(Self::TNet),
            ["mlp"] => Some(Self::Mlp),
            ["wrn", depth, widen] => depth
                .parse()
                .ok()
                .zip(widen.parse().ok())
                .map(|(depth, widen)| Self::WideResNet(depth, widen)),
            _ => None,
        }
        .ok_or_else(|| {
            format!("`{name}` is none of wrn-DEPTH-WIDEN (such as wrn-16-2), lenet, small-cnn, t-nn and mlp")
        })
    }
}

impl fmt::Display for NetworkName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WideResNet(depth, widen) => write!(formatter, "wrn-{depth}-{widen}"),
            Self::LeNet => formatter.write_str("lenet"),
            Self::SmallCnn => formatter.write_str("small-cnn"),
            Self::TNet => formatter.write_str("t-nn"),
            Self::Mlp => formatter.write_str("mlp"),
        }
    }
}

impl From<NetworkName> for String {
    fn from(name: NetworkName) -> Self {
        name.to_string()
    }
}
