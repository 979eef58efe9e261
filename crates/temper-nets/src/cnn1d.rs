//! A small CNN along a table's features.

use burn::module::{Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig};
use burn::tensor::{Device, Tensor};

use crate::layers::{Disturbance, Maker};
use crate::ops::strip_stage;
use crate::{Mlp, MlpConfig, Result};

const CHANNELS: [usize; 3] = [1, 3, 6];

/// The settings of a [`Cnn1d`].
#[derive(Clone, Debug, PartialEq)]
pub struct Cnn1dConfig {
    /// As for an MLP: the number of features, the dense layers after the convolutions, and the outputs. Its
    /// dropout and noise also act on the convolutions' result.
    pub dense: MlpConfig,
}

impl Cnn1dConfig {
    /// Convolutions in front of the layers of `dense`.
    pub fn new(dense: MlpConfig) -> Self {
        Self { dense }
    }

    /// Makes the network, with PyTorch's default initialisation.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<Cnn1d> {
        self.dense.check()?;
        let (mut dense, mut maker) =
            (self.dense.clone(), Maker::new(self.dense.seed.map(|seed| !seed), device));
        dense.widths[0] = CHANNELS[2] * dense.widths[0].div_ceil(4);
        let stage = |stage: usize| Stage {
            weight: maker.uniform([CHANNELS[stage + 1], CHANNELS[stage], 3], 3 * CHANNELS[stage]),
            norm: BatchNormConfig::new(CHANNELS[stage + 1]).init(device),
        };
        Ok(Cnn1d {
            stages: [0, 1].map(stage),
            disturbance: Disturbance::new(&dense),
            dense: dense.init(device)?,
        })
    }
}

/// Two stages of 3 and 6 channels, each a convolution of size 3, batch norm, ReLU and max-pooling by 2;
/// then an MLP. It pads and rounds up, so any number of features works.
#[derive(Module, Debug)]
pub struct Cnn1d {
    stages: [Stage; 2],
    disturbance: Disturbance,
    dense: Mlp,
}

#[derive(Module, Debug)]
struct Stage {
    /// `[outputs, inputs, 3]`.
    weight: Param<Tensor<3>>,
    norm: BatchNorm,
}

impl Cnn1d {
    /// The outputs.
    ///
    /// # Shapes
    /// `inputs`: `[batch, features]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// If the inputs do not fit the config.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let stage = |features, stage: &Stage| strip_stage(features, stage.weight.val(), &stage.norm);
        let features = self
            .stages
            .iter()
            .fold(inputs.transpose().unsqueeze_dim(0), stage)
            .flatten::<2>(0, 1)
            .transpose();
        self.dense.forward(self.disturbance.add_noise(self.disturbance.dropout.forward(features)))
    }
}
