//! Sum augmentation: `x = Σ wᵢ xᵢ` and `y = Σ wᵢ yᵢ` over groups of K samples, with `wᵢ = 1 / K` by default.

use burn::tensor::Tensor;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Beta;

use crate::mix::{constant, count};
use crate::{Mix, Mixed, Result, SoftLabels};
use temper_train::require;

/// How random weights are drawn, before each group's are scaled to a sum of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Draw {
    /// Uniform from 0 to 1.
    Uniform,
    /// Beta(0.4, 0.4).
    Beta,
}

/// The weights of a group's members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// All the same.
    #[default]
    Equal,
    /// A random one for each member.
    PerSample(Draw),
    /// A random one for each value. From rank 4 on, axis 1 holds a pixel's channels, which share
    /// theirs. A member's label gets the mean of its weights.
    PerPixel(Draw),
}

/// Averages a batch of `n` samples into `⌈n / K⌉` mixtures.
///
/// Sample `i` joins mixture `i mod ⌈n / K⌉`, so the batch should come in a random order. If K does
/// not divide `n`, the groups are a little smaller, and differ in size by at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SumAugmentation {
    k: usize,
    weights: Weights,
    one_label: bool,
    /// The bits of the `f32` by which the weight of a full group's last member is multiplied.
    fade: u32,
}

impl SumAugmentation {
    /// Plain averages of `k` samples. With `k` = 1 nothing changes.
    ///
    /// # Errors
    /// If `k` is 0.
    pub fn new(k: usize) -> Result<Self> {
        require(k > 0, "K", k, "at least 1")?;
        Ok(Self { k, weights: Weights::Equal, one_label: false, fade: 1f32.to_bits() })
    }

    /// Other weights.
    pub fn with_weights(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }

    /// Whether a mixture gets only its first member's label.
    pub fn with_one_label(self, one_label: bool) -> Self {
        Self { one_label, ..self }
    }

    /// A step of the gradual cascade, on the way to sums of K − 1: the weight of each group's K-th member is multiplied
    /// by `share` before all are scaled to a sum of 1.
    ///
    /// # Errors
    /// If `share` is not from 0 to 1.
    pub fn with_last_faded(self, share: f64) -> Result<Self> {
        require((0.0..=1.0).contains(&share), "the last member's share", share, "from 0 to 1")?;
        Ok(Self { fade: (share as f32).to_bits(), ..self })
    }

    /// The size of a group.
    pub fn k(&self) -> usize {
        self.k
    }

    /// `[members, groups, places]`, summing to 1 over the members. Those past `samples` get 0.
    fn draw_weights(&self, samples: usize, [members, groups, places]: [usize; 3], seed: u64) -> Vec<f32> {
        let (mut generator, beta) =
            (ChaCha8Rng::seed_from_u64(seed), Beta::new(0.4f32, 0.4).expect("valid shapes"));
        let draw = |_| match self.weights {
            Weights::Equal => 1.0,
            Weights::PerSample(Draw::Uniform) | Weights::PerPixel(Draw::Uniform) => generator.random(),
            Weights::PerSample(Draw::Beta) | Weights::PerPixel(Draw::Beta) => generator.sample(beta),
        };
        // The floor keeps a group of nothing but zeros from dividing by 0.
        let mut weights: Vec<f32> = (0..samples * places).map(draw).map(|weight| weight.max(1e-20)).collect();
        weights.resize(members * groups * places, 0.0);
        let last_members = weights.iter_mut().skip((self.k - 1).saturating_mul(groups * places));
        last_members.for_each(|weight| *weight *= f32::from_bits(self.fade));
        let mut totals = vec![0.0; groups * places];
        weights
            .chunks(totals.len())
            .for_each(|member| totals.iter_mut().zip(member).for_each(|(total, weight)| *total += weight));
        weights.iter_mut().zip(totals.iter().cycle()).for_each(|(weight, total)| *weight /= total);
        weights
    }
}

impl<const D: usize> Mix<D> for SumAugmentation {
    fn mix(&self, inputs: Tensor<D>, targets: SoftLabels, seed: u64) -> Result<Mixed<D>> {
        let (samples, mut dims) = (count(&inputs, &targets)?, inputs.dims());
        let groups = samples.div_ceil(self.k);
        if groups == samples {
            return Ok(Mixed { inputs, targets });
        }
        let (members, len) = (samples.div_ceil(groups), dims[1..].iter().product::<usize>());
        let channels = if D >= 4 { dims[1] } else { 1 };
        let places = if matches!(self.weights, Weights::PerPixel(_)) { len / channels } else { 1 };
        let weights = self.draw_weights(samples, [members, groups, places], seed);

        // `values` is `[samples, channels, places or any number]`.
        let blend = |values: Tensor<3>, weights: Vec<f32>| {
            let ([_, channels, len], places) = (values.dims(), weights.len() / (members * groups));
            let padded = match members * groups - samples {
                0 => values.clone(),
                absent => Tensor::cat(
                    vec![
                        values.clone(),
                        Tensor::zeros([absent, channels, len], (&values.device(), values.dtype())),
                    ],
                    0,
                ),
            };
            let weighted = padded * constant(weights, [members * groups, 1, places], &values);
            weighted.reshape([members, groups * channels * len]).sum_dim(0)
        };
        let probabilities = if self.one_label {
            targets.0.narrow(0, 0, groups)
        } else {
            let shares = weights
                .chunks(places)
                .map(|own| (own.iter().copied().map(f64::from).sum::<f64>() / places as f64) as f32);
            blend(targets.0.unsqueeze_dim(1), shares.collect()).reshape([groups as i64, -1])
        };
        dims[0] = groups;
        Ok(Mixed {
            inputs: blend(inputs.reshape([samples, channels, len / channels]), weights).reshape(dims),
            targets: SoftLabels(probabilities),
        })
    }
}
