//! Mean-field variational inference (Kucukelbir et al. 2017): the independent Gaussians that are closest to a density.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::sampler::Density;
use crate::{Error, Result};

/// The Gaussians start narrow, so that the first draws stay near a good start.
const FIRST_DEVIATION: f64 = 0.01;

/// A Gaussian for each dimension, and Adam's state in climbing the evidence lower bound.
pub(crate) struct MeanField {
    means: Vec<Climber>,
    log_deviations: Vec<Climber>,
    steps: i32,
}

impl MeanField {
    pub fn around(start: &[f64]) -> Self {
        let at = |value: f64| Climber { value, mean: 0.0, square: 0.0 };
        Self {
            means: start.iter().copied().map(at).collect(),
            log_deviations: vec![at(FIRST_DEVIATION.ln()); start.len()],
            steps: 0,
        }
    }

    pub fn draw(&self, generator: &mut ChaCha8Rng) -> Vec<f64> {
        let gaussians = self.means.iter().zip(&self.log_deviations);
        gaussians
            .map(|(mean, log)| mean.value + log.value.exp() * generator.sample::<f64, _>(StandardNormal))
            .collect()
    }

    /// One step at `rate`, on the gradient at one draw.
    pub fn climb(&mut self, density: Density<'_>, rate: f64, generator: &mut ChaCha8Rng) -> Result<()> {
        let position = self.draw(generator);
        let mut gradient = vec![0.0; position.len()];
        let log_density = density(&position, &mut gradient);
        if !log_density.is_finite() {
            return Err(Error::Sampler(format!("the log density is {log_density} at a variational draw")));
        }
        self.steps = self.steps.saturating_add(1);
        let warmth = Climber::BETAS.map(|beta| 1.0 - beta.powi(self.steps));
        let gaussians = self.means.iter_mut().zip(&mut self.log_deviations);
        for ((mean, log_deviation), (value, slope)) in gaussians.zip(position.into_iter().zip(gradient)) {
            // The 1 is the entropy's slope.
            log_deviation.step(slope * (value - mean.value) + 1.0, rate, warmth);
            mean.step(slope, rate, warmth);
        }
        Ok(())
    }
}

/// A number that Adam moves uphill.
#[derive(Clone, Copy)]
struct Climber {
    value: f64,
    mean: f64,
    square: f64,
}

impl Climber {
    const BETAS: [f64; 2] = [0.9, 0.999];

    fn step(&mut self, slope: f64, rate: f64, warmth: [f64; 2]) {
        self.mean += (1.0 - Self::BETAS[0]) * (slope - self.mean);
        self.square += (1.0 - Self::BETAS[1]) * (slope * slope - self.square);
        self.value += rate * self.mean / warmth[0] / ((self.square / warmth[1]).sqrt() + 1e-8);
    }
}
