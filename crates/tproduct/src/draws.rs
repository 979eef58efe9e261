//! Drawing starting weights and random directions.

use burn::tensor::{Device, Distribution, Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Draws from Burn's generator or, given a seed, from one that is the same on every backend.
pub(crate) struct Draws {
    device: Device,
    seeded: Option<ChaCha8Rng>,
}

impl Draws {
    pub fn new(seed: Option<u64>, device: &Device) -> Self {
        Self { device: device.clone(), seeded: seed.map(ChaCha8Rng::seed_from_u64) }
    }

    /// Values uniform in `±1 / √fan_in`.
    pub fn uniform(&mut self, shape: [usize; 3], fan_in: f64) -> Tensor<3> {
        let limit = fan_in.sqrt().recip();
        let Some(generator) = &mut self.seeded else {
            return Tensor::random(shape, Distribution::Uniform(-limit, limit), &self.device);
        };
        let values = (0..shape.iter().product())
            .map(|_: usize| (2.0 * generator.random::<f32>() - 1.0) * limit as f32);
        Tensor::from_data(TensorData::new(values.collect(), shape), &self.device)
    }
}
