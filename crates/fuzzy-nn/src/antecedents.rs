//! The "if" of each rule: `φₖⱼ = exp(−(xⱼ − cₖⱼ)² / 2σₖⱼ²)`.

use burn::module::{Module, Param};
use burn::tensor::{Tensor, TensorData};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use temper_train::{Batch, shuffled};

use crate::cmeans::{Points, squared_distance};
use crate::{CMeansConfig, Result, ops};
use temper_kernels::require;

/// No width starts below this.
const NARROWEST_START: f64 = 0.05;
/// More rows would hardly move the first centres.
const MAX_CLUSTERED_ROWS: usize = 10_000;
/// Two centres are one if they are nearer than this share of the cluster's radius.
const COLLAPSED: f64 = 0.1;

/// A Gaussian fuzzy set for each rule and feature. Features should be scaled to about −1 to 1.
#[derive(Module, Debug)]
pub struct Antecedents {
    centres: Param<Tensor<2>>,
    /// The logarithm of the width's excess over the narrowest.
    spreads: Param<Tensor<2>>,
}

impl Antecedents {
    /// No width is below this, however it is trained.
    pub const NARROWEST: f64 = 0.01;

    /// Sets with these `centres` and `widths`, both `[rules, features]`. A width is at least 0.011.
    ///
    /// # Errors
    /// If the shapes differ or are empty, or a value is not finite.
    pub fn new(centres: Tensor<2>, widths: Tensor<2>) -> Result<Self> {
        let (shape, need) = (widths.dims(), "the centres', with at least one rule");
        require(
            shape == centres.dims() && shape[0] > 0,
            "the widths' shape",
            format_args!("{shape:?}"),
            need,
        )?;
        [&centres, &widths].into_iter().try_for_each(|values| Points::new(values).map(drop))?;
        let spreads = (widths.without_autodiff() - Self::NARROWEST).clamp_min(Self::NARROWEST / 10.0).log();
        Ok(Self {
            centres: Param::from_tensor(centres.without_autodiff()),
            spreads: Param::from_tensor(spreads),
        })
    }

    /// A rule for each cluster that fuzzy c-means finds in `inputs`, `[rows, features]`. In many
    /// dimensions its centres collapse onto the mean, so a centre that repeats another moves to a row.
    ///
    /// # Errors
    /// If a value is not finite, or there are fewer rows than rules.
    pub fn from_clusters(inputs: &Tensor<2>, rules: usize, seed: u64) -> Result<Self> {
        let ([rows, features], mut inputs) = (inputs.dims(), inputs.clone().without_autodiff());
        if rows > MAX_CLUSTERED_ROWS.max(rules) {
            Points::new(&inputs)?;
            inputs =
                Batch { samples: &shuffled(rows, seed)[..MAX_CLUSTERED_ROWS.max(rules)], seed }.of(&inputs);
        }
        let clustering = CMeansConfig::new(rules).with_seed(seed).fit(&inputs)?;
        let widths = clustering.widths.clamp_min(NARROWEST_START);
        let (mut centres, sizes) = (Points::new(&clustering.centres)?.values, Points::new(&widths)?);
        let (spare, mut generator) =
            (Points::new(&inputs)?.spread_rows(rules, seed), ChaCha8Rng::seed_from_u64(seed));
        for (rule, (sizes, spare)) in sizes.rows().zip(spare.chunks_exact(features)).enumerate() {
            let (earlier, own) = centres[..(rule + 1) * features].split_at_mut(rule * features);
            let near = COLLAPSED.powi(2) * sizes.iter().map(|size| size * size).sum::<f64>();
            if earlier.chunks_exact(features).any(|other| squared_distance(own, other) < near) {
                // The jitter parts rules even where all rows are alike.
                for (centre, value) in own.iter_mut().zip(spare) {
                    *centre = value + NARROWEST_START * generator.random_range(-0.5..0.5);
                }
            }
        }
        Self::new(
            Tensor::from_data(
                TensorData::new(centres, [rules, features]),
                (&widths.device(), widths.dtype()),
            ),
            widths,
        )
    }

    /// `[rules, features]`.
    pub fn centres(&self) -> Tensor<2> {
        self.centres.val()
    }

    /// σ, `[rules, features]`.
    pub fn widths(&self) -> Tensor<2> {
        self.spreads.val().exp() + Self::NARROWEST
    }

    /// `1 / σ²`.
    pub(crate) fn precisions(&self) -> Tensor<2> {
        self.widths().square().recip()
    }

    /// φ, from 0 to 1.
    ///
    /// # Shapes
    /// `inputs`: `[batch, features]`. Output: `[rules, batch, features]`.
    pub fn memberships(&self, inputs: Tensor<2>) -> Tensor<3> {
        ops::gaussians(inputs, self.centres(), self.precisions() / 2.0)
    }

    /// The logarithm of each rule's fuzzy AND, `Σⱼ ln φₖⱼ`, which stays finite however far a row lies.
    ///
    /// # Shapes
    /// `inputs`: `[batch, features]`. Output: `[rules, batch]`.
    pub fn log_and(&self, inputs: Tensor<2>) -> Tensor<2> {
        let offsets = (inputs.unsqueeze_dim::<3>(0) - self.centres().unsqueeze_dim(1)).clamp(-1e12, 1e12);
        (offsets.square() * self.precisions().unsqueeze_dim(1)).sum_dim(2).squeeze_dim(2) * -0.5
    }
}
