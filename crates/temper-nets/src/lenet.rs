//! LeNet with ReLU and max-pooling.

use burn::module::Module;
use burn::nn::Linear;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use crate::error::{MAX_WIDTH, within};
use crate::layers::{Conv, Maker};
use crate::ops::{Window, channels_last, flatten, linear, max_pool};
use crate::{Layer, Result};

/// The settings of a [`LeNet`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeNetConfig {
    /// The images' `[channels, height, width]`.
    pub image: [usize; 3],
    /// The number of logits.
    pub classes: usize,
    /// Seeds starting weights that are the same on every backend. By default Burn's generator draws them.
    #[serde(skip)]
    pub seed: Option<u64>,
}

impl LeNetConfig {
    /// A network for images of `[channels, height, width]`.
    pub fn new(image: [usize; 3], classes: usize) -> Self {
        Self { image, classes, seed: None }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the settings without making the network. Images need 16 to 2,048 pixels a side.
    pub fn check(&self) -> Result<()> {
        within("the number of channels", self.image[0], 1, MAX_WIDTH)?;
        self.image[1..].iter().try_for_each(|side| within("the side of LeNet's images", *side, 16, 2048))?;
        within("the number of classes", self.classes, 1, MAX_WIDTH)
    }

    /// Makes the network, with PyTorch's default initialisation.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<LeNet> {
        self.check()?;
        let (mut maker, [channels, height, width]) = (Maker::new(self.seed, device), self.image);
        let shrunk = |side: usize| ((side - 4) / 2 - 4) / 2;
        let plain = Window { stride: 1, padding: 0 };
        Ok(LeNet {
            convs: [maker.plain_conv(channels, 6, 5, plain), maker.plain_conv(6, 16, 5, plain)],
            hidden: [maker.linear(16 * shrunk(height) * shrunk(width), 120), maker.linear(120, 84)],
            head: maker.linear(84, self.classes),
        })
    }
}

/// 6 and 16 filters of 5 × 5, each with ReLU and 2 × 2 max-pooling, then layers of 120 and 84 units.
#[derive(Module, Debug)]
pub struct LeNet {
    convs: [Conv; 2],
    hidden: [Linear; 2],
    head: Linear,
}

impl LeNet {
    /// What [`forward`](Self::forward) does, layer by layer.
    pub fn layers(&self) -> Vec<Layer> {
        let stages =
            self.convs.iter().flat_map(|conv| [conv.layer(), Layer::MaxPool { size: 2 }, Layer::Relu]);
        let hidden = self.hidden.iter().flat_map(|linear| [Layer::from(linear), Layer::Relu]);
        stages.chain(hidden).chain([Layer::from(&self.head)]).collect()
    }

    /// The logits.
    ///
    /// # Shapes
    /// `images`: `[batch, channels, height, width]`. Output: `[batch, classes]`.
    ///
    /// # Panics
    /// If the images do not fit the config.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        // ReLU commutes with max-pooling, and after it has a quarter of the work.
        let stage = |features, conv: &Conv| {
            relu(max_pool(conv.forward(features), 2, Window { stride: 2, padding: 0 }))
        };
        let features = flatten(self.convs.iter().fold(channels_last(images), stage));
        linear(&self.head, self.hidden.iter().fold(features, |features, layer| relu(linear(layer, features))))
    }
}
