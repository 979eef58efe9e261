//! Several MLPs for a table, run as one.

use std::sync::Arc;

use burn::module::{Module, Param};
use burn::nn::{Dropout, DropoutConfig};
use burn::tensor::{Device, Distribution, Tensor, TensorData};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::error::check_size;
use crate::ops::MemberLayer;
use crate::{MlpConfig, Result, TableInputs};

/// The settings of [`TableMlps`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableMlpsConfig {
    /// The members, and their fixed features.
    pub inputs: TableInputs,
    /// The widths of the hidden layers. Without any, the members are linear in their features.
    pub hidden: Vec<usize>,
    /// The number of outputs.
    pub outputs: usize,
    /// The share of the hidden units that is dropped in training.
    pub dropout: f64,
    /// Seeds the starting weights.
    #[serde(skip)]
    pub seed: u64,
}

impl TableMlpsConfig {
    fn widths(&self) -> Vec<usize> {
        [&[self.inputs.features()], &self.hidden[..], &[self.outputs]].concat()
    }

    /// Checks the settings without making the networks.
    pub fn check(&self) -> Result<()> {
        self.inputs.check()?;
        let widths = self.widths();
        MlpConfig::new(&widths[..]).with_dropout(self.dropout).check()?;
        check_size(self.inputs.members() * widths.windows(2).map(|pair| pair[0] * pair[1]).sum::<usize>())
    }

    /// Makes the networks. Their last layers start at zero, and so do their outputs.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn init(&self, device: &Device) -> Result<TableMlps> {
        self.check()?;
        let members = self.inputs.members();
        let device = &device.clone().without_autodiff();
        let mut generator = ChaCha8Rng::seed_from_u64(self.seed);
        let widths = self.widths();
        let hidden = widths[..widths.len() - 1].windows(2).map(|pair| {
            let limit = (pair[0] as f64).sqrt().recip();
            let mut draw = |rows: usize| {
                let distribution = Distribution::Uniform(-limit, limit);
                let values =
                    TensorData::random::<f32, _, _>([members, rows, pair[1]], distribution, &mut generator);
                Param::from_tensor(Tensor::from_data(values, device))
            };
            Layer { weight: draw(pair[0]), bias: draw(1) }
        });
        let zeros =
            |rows: usize, cols: usize| Param::from_tensor(Tensor::zeros([members, rows, cols], device));
        let head =
            Layer { weight: zeros(widths[widths.len() - 2], self.outputs), bias: zeros(1, self.outputs) };
        Ok(TableMlps {
            inputs: Arc::new(self.inputs.clone()),
            scales: Param::from_tensor(Tensor::full(
                [members, 1, widths[0]],
                TableMlps::SCALE_RATE.recip(),
                device,
            )),
            layers: hidden.chain([head]).collect(),
            dropout: DropoutConfig::new(self.dropout).init(),
        })
    }
}

/// MLPs of one shape, each with a learned scale for every [feature](TableInputs), and SiLU and dropout between
/// its layers.
#[derive(Module, Debug)]
pub struct TableMlps {
    #[module(skip)]
    inputs: Arc<TableInputs>,
    /// `[members, 1, features]`, divided by [`Self::SCALE_RATE`].
    scales: Param<Tensor<3>>,
    layers: Vec<Layer>,
    dropout: Dropout,
}

#[derive(Module, Debug)]
struct Layer {
    weight: Param<Tensor<3>>,
    bias: Param<Tensor<3>>,
}

impl TableMlps {
    /// The features' scales learn this many times as fast as the weights, as in RealMLP (Holzmüller et al. 2024),
    /// because they are stored divided by it.
    pub const SCALE_RATE: f64 = 6.0;

    /// The same networks with these `scales` of their features, `[members, 1, features]`. They start at 1.
    pub fn with_scales(self, scales: Tensor<3>) -> Self {
        Self { scales: Param::from_tensor(scales / Self::SCALE_RATE), ..self }
    }

    /// Each member's outputs for its own rows.
    ///
    /// # Shapes
    /// `inputs`: `[members, rows, inputs]`. Output: `[members, rows, outputs]`.
    ///
    /// # Panics
    /// If the inputs do not fit the config.
    pub fn forward(&self, inputs: Tensor<3>) -> Tensor<3> {
        self.layers.iter().enumerate().fold(self.inputs.forward(inputs), |features, (depth, layer)| {
            let layer = MemberLayer {
                weight: layer.weight.val(),
                bias: layer.bias.val(),
                scale: (depth == 0).then(|| self.scales.val() * Self::SCALE_RATE),
                hidden: (depth + 1 < self.layers.len()).then_some(&self.dropout),
            };
            layer.forward(features)
        })
    }
}
