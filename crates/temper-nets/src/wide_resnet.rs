//! The pre-activation WideResNet of Zagoruyko and Komodakis (2016).

use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Linear};
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{MAX_WIDTH, check_size, require, within};
use crate::layers::{Conv, Maker};
use crate::ops::{batch_norm_relu, channels_last, global_average_pool, linear};

/// The settings of a [`WideResNet`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WideResNetConfig {
    /// `6n + 4`, for `n` blocks in each of the three groups.
    pub depth: usize,
    /// The groups have 16, 32 and 64 times this many channels.
    pub widen: usize,
    /// The number of logits.
    pub classes: usize,
    /// The images' channels; 3 by default.
    pub channels: usize,
    /// Seeds starting weights that are the same on every backend. By default Burn's generator draws them.
    #[serde(skip)]
    pub seed: Option<u64>,
}

impl WideResNetConfig {
    /// WideResNet-`depth`-`widen` for colour images.
    pub fn new(depth: usize, widen: usize, classes: usize) -> Self {
        Self { depth, widen, classes, channels: 3, seed: None }
    }

    /// Sets [`channels`](Self::channels).
    pub fn with_channels(self, channels: usize) -> Self {
        Self { channels, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the settings without making the network.
    pub fn check(&self) -> Result<()> {
        require(
            (10..=1204).contains(&self.depth) && self.depth % 6 == 4,
            "the depth",
            self.depth,
            "one of 10, 16, 22, … 1204",
        )?;
        within("the widening factor", self.widen, 1, 100)?;
        within("the number of classes", self.classes, 1, MAX_WIDTH)?;
        within("the number of channels", self.channels, 1, MAX_WIDTH)?;
        check_size(self.depth / 6 * 18 * (256 + 1024 + 4096) * self.widen * self.widen)
    }

    /// Makes the network, with He's initialisation by fan-out.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<WideResNet> {
        self.check()?;
        let (mut maker, norm) =
            (Maker::new(self.seed, device), |channels| BatchNormConfig::new(channels).init(device));
        let (stem, mut blocks, mut inputs) = (maker.he_conv(self.channels, 16, 3, 1), Vec::new(), 16);
        for group in 0..3 {
            let width = (16 << group) * self.widen;
            for block in 0..self.depth / 6 {
                let stride = if group > 0 && block == 0 { 2 } else { 1 };
                blocks.push(Block {
                    norm1: norm(inputs),
                    conv1: maker.he_conv(inputs, width, 3, stride),
                    norm2: norm(width),
                    conv2: maker.he_conv(width, width, 3, 1),
                    shortcut: (inputs != width).then(|| maker.he_conv(inputs, width, 1, stride)),
                });
                inputs = width;
            }
        }
        Ok(WideResNet { stem, blocks, norm: norm(inputs), head: maker.linear(inputs, self.classes) })
    }
}

/// Three groups of residual blocks, the later two at half the size before, then the mean over
/// positions and a linear layer. Images may have any size.
#[derive(Module, Debug)]
pub struct WideResNet {
    stem: Conv,
    blocks: Vec<Block>,
    norm: BatchNorm,
    head: Linear,
}

impl WideResNet {
    /// The logits.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`. Output: `[batch, classes]`.
    ///
    /// # Panics
    /// If the images have another number of channels than the config.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let features = self
            .blocks
            .iter()
            .fold(self.stem.forward(channels_last(images)), |features, block| block.forward(features));
        linear(&self.head, global_average_pool(batch_norm_relu(&self.norm, features)))
    }
}

#[derive(Module, Debug)]
struct Block {
    norm1: BatchNorm,
    conv1: Conv,
    norm2: BatchNorm,
    conv2: Conv,
    shortcut: Option<Conv>,
}

impl Block {
    fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        let active = batch_norm_relu(&self.norm1, input.clone());
        let skip = self.shortcut.as_ref().map_or(input, |shortcut| shortcut.forward(active.clone()));
        self.conv2.forward(batch_norm_relu(&self.norm2, self.conv1.forward(active))) + skip
    }
}
