//! The small CNN that adversarial training on digits is usually tried on.

use burn::module::Module;
use burn::nn::Linear;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use crate::error::{MAX_WIDTH, within};
use crate::layers::{Conv, Maker};
use crate::ops::{Window, channels_last, flatten, linear};
use crate::{Layer, Result};

/// The settings of a [`SmallCnn`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmallCnnConfig {
    /// The images' `[channels, height, width]`.
    pub image: [usize; 3],
    /// The number of logits.
    pub classes: usize,
    /// Seeds starting weights that are the same on every backend. By default Burn's generator draws them.
    #[serde(skip)]
    pub seed: Option<u64>,
}

impl SmallCnnConfig {
    /// A network for images of `[channels, height, width]`.
    pub fn new(image: [usize; 3], classes: usize) -> Self {
        Self { image, classes, seed: None }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the settings without making the network. Images need 4 to 2,048 pixels a side.
    pub fn check(&self) -> Result<()> {
        within("the number of channels", self.image[0], 1, MAX_WIDTH)?;
        self.image[1..]
            .iter()
            .try_for_each(|side| within("the side of the small CNN's images", *side, 4, 2048))?;
        within("the number of classes", self.classes, 1, MAX_WIDTH)
    }

    /// Makes the network, with PyTorch's default initialisation.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<SmallCnn> {
        self.check()?;
        let (mut maker, [channels, height, width]) = (Maker::new(self.seed, device), self.image);
        let halving = Window { stride: 2, padding: 1 };
        Ok(SmallCnn {
            conv1: maker.plain_conv(channels, 16, 4, halving),
            conv2: maker.plain_conv(16, 32, 4, halving),
            fc1: maker.linear(32 * (height / 4) * (width / 4), 64),
            fc2: maker.linear(64, self.classes),
        })
    }
}

/// 16 and 32 filters of 4 × 4 with stride 2 and padding 1, then a layer of 64 units, each with ReLU.
#[derive(Module, Debug)]
pub struct SmallCnn {
    conv1: Conv,
    conv2: Conv,
    fc1: Linear,
    fc2: Linear,
}

impl SmallCnn {
    /// What [`forward`](Self::forward) does, layer by layer.
    pub fn layers(&self) -> Vec<Layer> {
        let hidden = [self.conv1.layer(), self.conv2.layer(), Layer::from(&self.fc1)];
        hidden.into_iter().flat_map(|layer| [layer, Layer::Relu]).chain([Layer::from(&self.fc2)]).collect()
    }

    /// The logits.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`. Output: `[batch, classes]`.
    ///
    /// # Panics
    /// If the images do not fit the config.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let features = self.conv2.forward_relu(self.conv1.forward_relu(channels_last(images)));
        linear(&self.fc2, relu(linear(&self.fc1, flatten(features))))
    }
}
