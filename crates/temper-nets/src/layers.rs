//! The layers that hold the networks' weights, and how those start.

use burn::module::{Module, Param};
use burn::nn::{Dropout, DropoutConfig, Linear};
use burn::tensor::{Device, Distribution, Tensor, TensorData};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::ops::{Window, conv, conv_relu};
use crate::{Layer, MlpConfig};

/// A square convolution on channels-last features.
#[derive(Module, Debug)]
pub(crate) struct Conv {
    /// `[outputs, inputs, size, size]`.
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    stride: usize,
    padding: usize,
}

impl Conv {
    pub fn layer(&self) -> Layer {
        let window = Window { stride: self.stride, padding: self.padding };
        Layer::Conv { weight: self.weight.val(), bias: self.bias.as_ref().map(Param::val), window }
    }

    pub fn forward(&self, features: Tensor<4>) -> Tensor<4> {
        let window = Window { stride: self.stride, padding: self.padding };
        conv(features, self.weight.val(), self.bias.as_ref().map(Param::val), window)
    }

    pub fn forward_relu(&self, features: Tensor<4>) -> Tensor<4> {
        let window = Window { stride: self.stride, padding: self.padding };
        conv_relu(features, self.weight.val(), self.bias.as_ref().map(Param::val), window)
    }
}

/// What disturbs a layer's activations in training.
#[derive(Module, Debug)]
pub(crate) struct Disturbance {
    pub dropout: Dropout,
    /// The standard deviation of Gaussian noise.
    noise: f64,
}

impl Disturbance {
    pub fn new(config: &MlpConfig) -> Self {
        Self { dropout: DropoutConfig::new(config.dropout).init(), noise: config.noise }
    }

    /// It is on when dropout would be.
    pub fn add_noise(&self, values: Tensor<2>) -> Tensor<2> {
        if self.noise == 0.0 || !values.is_autodiff() || !self.dropout.training.is_enabled() {
            return values;
        }
        values.random_like(Distribution::Normal(0.0, self.noise)) + values
    }
}

/// Makes layers, with weights from Burn's generator or, given a seed, the same on every backend.
pub(crate) struct Maker {
    device: Device,
    seeded: Option<ChaCha8Rng>,
}

impl Maker {
    pub fn new(seed: Option<u64>, device: &Device) -> Self {
        Self { device: device.clone(), seeded: seed.map(ChaCha8Rng::seed_from_u64) }
    }

    fn draw<const D: usize>(&mut self, shape: [usize; D], distribution: Distribution) -> Param<Tensor<D>> {
        Param::from_tensor(match &mut self.seeded {
            Some(generator) => Tensor::from_data(
                TensorData::random::<f32, _, _>(shape, distribution, generator),
                &self.device,
            ),
            None => Tensor::random(shape, distribution, &self.device),
        })
    }

    /// PyTorch's default: uniform in `±1 / √fan_in`.
    pub fn uniform<const D: usize>(&mut self, shape: [usize; D], fan_in: usize) -> Param<Tensor<D>> {
        let limit = (fan_in as f64).sqrt().recip();
        self.draw(shape, Distribution::Uniform(-limit, limit))
    }

    pub fn linear(&mut self, inputs: usize, outputs: usize) -> Linear {
        Linear {
            weight: self.uniform([inputs, outputs], inputs),
            bias: Some(self.uniform([outputs], inputs)),
        }
    }

    /// With a bias.
    pub fn plain_conv(&mut self, inputs: usize, outputs: usize, size: usize, window: Window) -> Conv {
        let fan_in = inputs * size * size;
        Conv {
            weight: self.uniform([outputs, inputs, size, size], fan_in),
            bias: Some(self.uniform([outputs], fan_in)),
            stride: window.stride,
            padding: window.padding,
        }
    }

    /// Padded to keep the size, without a bias, and with He's initialisation by fan-out.
    pub fn he_conv(&mut self, inputs: usize, outputs: usize, size: usize, stride: usize) -> Conv {
        let deviation = (2.0 / (outputs * size * size) as f64).sqrt();
        Conv {
            weight: self.draw([outputs, inputs, size, size], Distribution::Normal(0.0, deviation)),
            bias: None,
            stride,
            padding: size / 2,
        }
    }
}
