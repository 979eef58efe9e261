//! The networks that a config can name.

use std::fmt;

use serde::{Deserialize, Serialize};
use temper_lab::Invalid;
use temper_models::Architecture;
use temper_nets::{LeNetConfig, MlpConfig, WideResNetConfig};

/// A value of `network`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum NetworkName {
    /// `wrn-DEPTH-WIDEN`.
    WideResNet(usize, usize),
    /// `lenet`.
    LeNet,
    /// `mlp`: hidden layers of 256 and 128 units on the pixels.
    Mlp,
}

impl NetworkName {
    /// The network for images of `shape`, `[channels, height, width]`, with weights that follow from `seed`.
    pub fn architecture(self, shape: [usize; 3], classes: usize, seed: u64) -> Result<Architecture, Invalid> {
        let architecture = match self {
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
        };
        architecture
            .map_err(|cause| Invalid { key: "network", problem: format!("cannot be {self}: {cause}") })
    }
}

impl TryFrom<String> for NetworkName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_lowercase().split('-').collect::<Vec<_>>()[..] {
            ["lenet"] => Some(Self::LeNet),
            ["mlp"] => Some(Self::Mlp),
            ["wrn", depth, widen] => depth
                .parse()
                .ok()
                .zip(widen.parse().ok())
                .map(|(depth, widen)| Self::WideResNet(depth, widen)),
            _ => None,
        }
        .ok_or_else(|| {
            format!("\"{name}\" is none of \"wrn-DEPTH-WIDEN\" (such as \"wrn-16-2\"), \"lenet\" and \"mlp\"")
        })
    }
}

impl fmt::Display for NetworkName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WideResNet(depth, widen) => write!(formatter, "wrn-{depth}-{widen}"),
            Self::LeNet => formatter.write_str("lenet"),
            Self::Mlp => formatter.write_str("mlp"),
        }
    }
}

impl From<NetworkName> for String {
    fn from(name: NetworkName) -> Self {
        name.to_string()
    }
}
