//! The multilayer perceptron.

use burn::module::Module;
use burn::nn::{BatchNorm, BatchNormConfig, Linear};
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use crate::error::{MAX_WIDTH, check_size, require, within};
use crate::layers::{Disturbance, Maker};
use crate::ops::{Dense, linear};
use crate::{Layer, Result};

/// The settings of an [`Mlp`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MlpConfig {
    /// The number of inputs, each hidden layer's units, and the number of outputs.
    pub widths: Vec<usize>,
    /// Whether batch norm comes before each ReLU; by default not.
    pub batch_norm: bool,
    /// The share of units dropped after each ReLU in training; 0 by default.
    pub dropout: f64,
    /// The standard deviation of Gaussian noise added after that in training; 0 by default.
    pub noise: f64,
    /// Seeds starting weights that are the same on every backend. By default Burn's generator draws them.
    #[serde(skip)]
    pub seed: Option<u64>,
}

impl MlpConfig {
    /// Layers of the given [`widths`](Self::widths).
    pub fn new(widths: impl Into<Vec<usize>>) -> Self {
        Self { widths: widths.into(), batch_norm: false, dropout: 0.0, noise: 0.0, seed: None }
    }

    /// Sets [`batch_norm`](Self::batch_norm).
    pub fn with_batch_norm(self, batch_norm: bool) -> Self {
        Self { batch_norm, ..self }
    }

    /// Sets [`dropout`](Self::dropout).
    pub fn with_dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }

    /// Sets [`noise`](Self::noise).
    pub fn with_noise(self, noise: f64) -> Self {
        Self { noise, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Checks the settings without making the network.
    pub fn check(&self) -> Result<()> {
        within("the number of widths", self.widths.len(), 2, 1000)?;
        within("the number of inputs", self.widths[0], 1, 100 * MAX_WIDTH)?;
        self.widths[1..].iter().try_for_each(|width| within("a layer's width", *width, 1, MAX_WIDTH))?;
        require((0.0..1.0).contains(&self.dropout), "the dropout", self.dropout, "from 0 to below 1")?;
        require(
            self.noise.is_finite() && self.noise >= 0.0,
            "the noise",
            self.noise,
            "finite and at least 0",
        )?;
        check_size(self.widths.windows(2).map(|pair| pair[0] * pair[1]).sum())
    }

    /// Makes the network, with PyTorch's default initialisation.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<Mlp> {
        self.check()?;
        let (mut maker, last) = (Maker::new(self.seed, device), self.widths.len() - 1);
        let hidden = self.widths[..last].windows(2).map(|pair| Hidden {
            linear: maker.linear(pair[0], pair[1]),
            norm: self.batch_norm.then(|| BatchNormConfig::new(pair[1]).init(device)),
        });
        Ok(Mlp {
            hidden: hidden.collect(),
            disturbance: Disturbance::new(self),
            head: maker.linear(self.widths[last - 1], self.widths[last]),
        })
    }
}

/// Hidden layers, each linear with batch norm if asked for, ReLU, dropout and noise; then a linear layer.
#[derive(Module, Debug)]
pub struct Mlp {
    hidden: Vec<Hidden>,
    disturbance: Disturbance,
    head: Linear,
}

#[derive(Module, Debug)]
struct Hidden {
    linear: Linear,
    norm: Option<BatchNorm>,
}

impl Mlp {
    /// What [`forward`](Self::forward) does in evaluation, layer by layer, unless it has batch norms.
    pub fn layers(&self) -> Option<Vec<Layer>> {
        let hidden = self.hidden.iter().flat_map(|hidden| [Layer::from(&hidden.linear), Layer::Relu]);
        let is_plain = self.hidden.iter().all(|hidden| hidden.norm.is_none());
        is_plain.then(|| hidden.chain([Layer::from(&self.head)]).collect())
    }

    /// The outputs.
    ///
    /// # Shapes
    /// `inputs`: `[batch, inputs]`. Output: `[batch, outputs]`.
    ///
    /// # Panics
    /// If the inputs do not fit the config.
    pub fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let features = self.hidden.iter().fold(inputs, |features, Hidden { linear, norm }| {
            let layer = Dense { linear, norm: norm.as_ref(), dropout: &self.disturbance.dropout };
            self.disturbance.add_noise(layer.forward(features))
        });
        linear(&self.head, features)
    }
}
