//! Randomised smoothing (Cohen, Rosenfeld and Kolter 2019).

use burn::module::Module;
use burn::tensor::{Distribution, Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use statrs::distribution::{Binomial, Discrete};
use statrs::function::erf::erfc_inv;
use temper_kernels::{Outputs, all_within, class_logits, require, require_positive, threads};

use crate::error::check_shape;
use crate::{Error, Result};

/// The draws that pick the class, before others count it.
const PICKING_DRAWS: usize = 100;
const MAX_DRAWS: usize = 100_000_000;

/// The smoothed classifier of a model: it answers the class that the model gives most often under Gaussian noise.
/// **Its certificates are not about the model itself.**
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Smoothing {
    sigma: f64,
    draws: usize,
    alpha: f64,
    batch_size: usize,
    seed: u64,
}

/// The smoothed classifier's answer for a sample, and how far it holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Certificate {
    /// The answer.
    pub class: usize,
    /// It is the same for every change that is shorter than this in L2.
    pub radius: f64,
}

impl Smoothing {
    /// With noise of the standard deviation `sigma`, which is not clipped, 1,000 draws and α = 0.001.
    ///
    /// # Errors
    /// Unless `sigma` is finite and above 0.
    pub fn new(sigma: f64) -> Result<Self> {
        require_positive("sigma", sigma)?;
        Ok(Self { sigma, draws: 1000, alpha: 0.001, batch_size: 128, seed: 0 })
    }

    /// Sets the number of draws for a sample.
    ///
    /// # Errors
    /// Unless it is from 1 to 100,000,000.
    pub fn with_draws(self, draws: usize) -> Result<Self> {
        require((1..=MAX_DRAWS).contains(&draws), "draws", draws, format_args!("from 1 to {MAX_DRAWS}"))?;
        Ok(Self { draws, ..self })
    }

    /// Sets the chance that a certificate is wrong.
    ///
    /// # Errors
    /// Unless it is above 0 and below ½.
    pub fn with_alpha(self, alpha: f64) -> Result<Self> {
        require(alpha > 0.0 && alpha < 0.5, "alpha", alpha, "above 0 and below 0.5")?;
        Ok(Self { alpha, ..self })
    }

    /// Sets the most draws in one call of the model, 128 by default. It changes no result.
    pub fn with_batch_size(self, batch_size: usize) -> Self {
        Self { batch_size: batch_size.max(1), ..self }
    }

    /// Sets the seed of the first sample's noise. Each later sample has the next.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The radius when all draws agree. No certificate is larger.
    pub fn largest_radius(&self) -> f64 {
        self.radius(self.draws).unwrap_or(0.0)
    }

    /// `inputs` with such noise from Burn's generator. Train on them, or the model will be poor under noise.
    pub fn noisy<const D: usize>(&self, inputs: Tensor<D>) -> Tensor<D> {
        inputs.random_like(Distribution::Normal(0.0, self.sigma)) + inputs
    }

    /// A certificate for each sample, or `None` where the classifier abstains. The model is used in evaluation mode.
    ///
    /// # Shapes
    /// `inputs`: `[batch, …]`. `forward` maps any number of them to `[batch, logits]`.
    ///
    /// # Errors
    /// If `forward` fails, or gives no finite logits for each input.
    pub fn certify<M: Module, O: Outputs, const D: usize>(
        &self,
        model: &M,
        forward: impl Fn(&M, Tensor<D>) -> O,
        inputs: Tensor<D>,
    ) -> Result<Vec<Option<Certificate>>> {
        let model = model.valid();
        self.certify_fn(|inputs| forward(&model, inputs), inputs)
    }

    /// As [`certify`](Self::certify), for any function.
    pub fn certify_fn<O: Outputs, const D: usize>(
        &self,
        forward: impl Fn(Tensor<D>) -> O,
        inputs: Tensor<D>,
    ) -> Result<Vec<Option<Certificate>>> {
        let inputs = inputs.without_autodiff();
        let of_sample = |sample: usize| {
            let clean = inputs.clone().narrow(0, sample, 1);
            let answers = self.answers(&forward, clean, self.seed.wrapping_add(sample as u64))?;
            let class = (0..answers.len()).rev().max_by_key(|class| answers[*class][0]).unwrap_or(0);
            Ok(self.radius(answers[class][1]).map(|radius| Certificate { class, radius }))
        };
        (0..inputs.dims()[0]).map(of_sample).collect()
    }

    /// For each class, how many of the picking draws and how many of the others give it.
    fn answers<O: Outputs, const D: usize>(
        &self,
        forward: impl Fn(Tensor<D>) -> O,
        clean: Tensor<D>,
        seed: u64,
    ) -> Result<Vec<[usize; 2]>> {
        let values = Vec::from_iter(clean.to_data().iter::<f32>());
        check_shape(!values.is_empty(), "a sample has no values")?;
        let sigma = self.sigma as f32;
        let total = PICKING_DRAWS + self.draws;
        let mut counts = Vec::new();
        for first in (0..total).step_by(self.batch_size) {
            let mut dims = clean.dims();
            dims[0] = self.batch_size.min(total - first);
            let mut noisy = values.repeat(dims[0]);
            threads::for_each(noisy.chunks_mut(values.len()).zip(first..), |(values, draw)| {
                let mut generator = ChaCha8Rng::seed_from_u64(seed);
                generator.set_stream(draw as u64);
                values
                    .iter_mut()
                    .for_each(|value| *value += sigma * generator.sample::<f32, _>(StandardNormal));
            });
            let noisy = Tensor::from_data(TensorData::new(noisy, dims), (&clean.device(), clean.dtype()));
            let logits = forward(noisy).into_result()?;
            let [rows, outputs] = logits.dims();
            check_shape(
                rows == dims[0] && outputs > 0,
                format_args!("{} inputs have {rows} × {outputs} logits", dims[0]),
            )?;
            if !all_within(&logits, f64::NEG_INFINITY, f64::INFINITY) {
                return Err(Error::NonFinite);
            }
            counts.resize(counts.len().max(outputs).max(2), [0; 2]);
            for (draw, class) in (first..).zip(class_logits(logits).argmax(1).into_data().iter::<i64>()) {
                counts[class as usize][usize::from(draw >= PICKING_DRAWS)] += 1;
            }
        }
        Ok(counts)
    }

    /// σ Φ⁻¹(p), if the class's share p is surely over a half.
    fn radius(&self, count: usize) -> Option<f64> {
        let share = lower_confidence_bound(count, self.draws, self.alpha);
        (share > 0.5).then(|| self.sigma * std::f64::consts::SQRT_2 * erfc_inv(2.0 * (1.0 - share)))
    }
}

/// Clopper and Pearson's bound: the least chance of success under which `successes` or more of `trials` have the
/// probability `alpha`, which is below ½. It is rounded down.
pub fn lower_confidence_bound(successes: usize, trials: usize, alpha: f64) -> f64 {
    // Below the observed share the terms only fall, so they are summed until they no longer count.
    let tail = |chance: f64| {
        let first = Binomial::new(chance, trials as u64).map_or(0.0, |counts| counts.pmf(successes as u64));
        let terms = (successes..trials).scan(first, |term, count| {
            *term *= (trials - count) as f64 / (count + 1) as f64 * chance / (1.0 - chance);
            (*term > first * f64::EPSILON).then_some(*term)
        });
        first + terms.sum::<f64>()
    };
    let mut low = 0.0;
    let mut high = successes.min(trials) as f64 / trials.max(1) as f64;
    while high - low > 1e-14 {
        let middle = (low + high) / 2.0;
        *if tail(middle) < alpha { &mut low } else { &mut high } = middle;
    }
    low
}
