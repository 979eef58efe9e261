//! Linear heads on fixed features.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::{Tensor, TensorData};
use sumaug::{Batch, Mix, Optimizer, SoftLabels};
use temper_nets::ops::linear;

use super::PretrainedParams;
use super::features::Features;
use super::selection::Choice;
use crate::images::Mixing;
use crate::images::cascade::Pace;
use crate::{Device, Error, Result};

const BATCH_SIZE: usize = 64;
const LEAST_STEPS: usize = 100;
const EPOCHS: usize = 10;
/// Adam's rate, times the root of the number of features.
const RATE: f64 = 0.2;
/// A rare class's images count at most this many times as much as the mean, so that no step is all theirs.
const MOST_WEIGHT: f64 = 10.0;

/// How a head is trained.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    /// The weight decay, for features of length 1.
    pub decay: f64,
    /// The cascade's first K, or 1.
    pub start_k: usize,
}

/// The features and labels that heads are trained on.
///
/// Classes are weighted to count alike, and their shares come back as an offset after the calibration. Otherwise the
/// scale that makes a strongly decayed head sure enough would also inflate its bias for the common classes.
pub(super) struct Heads<'a> {
    pub labels: &'a [u32],
    pub start_k: usize,
    /// Centred, and scaled to a mean variance of 1: `[images · views, width]`.
    features: Tensor<2>,
    /// `[1, width]`.
    centre: Tensor<2>,
    scale: f32,
    views: usize,
    class_weights: Vec<f64>,
    mixing: Mixing,
    seed: u64,
}

impl<'a> Heads<'a> {
    pub fn new(
        features: &Features,
        labels: &'a [u32],
        classes: usize,
        params: &PretrainedParams,
        device: &Device,
    ) -> Self {
        let values = features.tensor(device);
        let centre = values.clone().mean_dim(0);
        let centred = values - centre.clone();
        let deviation = centred.clone().square().mean().into_scalar::<f32>().sqrt();
        let scale = if deviation > 1e-12 { deviation.recip() } else { 1.0 };
        let shares = temper_data::class_shares(labels, classes).into_iter();
        Self {
            labels,
            start_k: params.start_k,
            features: centred * scale,
            centre,
            scale,
            views: features.views,
            class_weights: shares.map(|share| (share * classes as f64).recip().min(MOST_WEIGHT)).collect(),
            mixing: params.mixing,
            seed: params.seed,
        }
    }

    /// What is added to each class's calibrated logit.
    pub fn offsets(&self) -> Vec<f64> {
        self.class_weights.iter().map(|weight| -weight.ln()).collect()
    }

    /// A head that has seen all images but those `held`, which are sorted.
    fn train(&self, recipe: Recipe, held: &[usize]) -> Result<Linear> {
        let device = self.features.device();
        let [all, width] = self.features.dims();
        let classes = self.class_weights.len();
        let rows = Vec::from_iter((0..all).filter(|row| held.binary_search(&(row / self.views)).is_err()));
        let steps = LEAST_STEPS.max(EPOCHS * rows.len() / BATCH_SIZE);
        let optimizer =
            Optimizer::Adam { betas: [0.9, 0.999], epsilon: 1e-8, weight_decay: recipe.decay * width as f64 };
        let pace = Pace { steps, images: rows.len(), batch_size: BATCH_SIZE };
        let config = pace.cascade(recipe.start_k, RATE / (width as f64).sqrt()).with_optimizer(optimizer);
        let blank = Linear {
            weight: Param::from_tensor(Tensor::zeros([width, classes], &device)),
            bias: Some(Param::from_tensor(Tensor::zeros([classes], &device))),
        };
        let mut cascade = config.with_seed(self.seed).init(blank)?;
        let loss = |head: &Linear, batch: Batch<'_>, k| {
            let samples = Vec::from_iter(batch.samples.iter().map(|sample| rows[*sample]));
            let mut targets = vec![0.0_f32; samples.len() * classes];
            for (target, row) in targets.chunks_mut(classes).zip(&samples) {
                let label = self.labels[row / self.views] as usize;
                target[label] = self.class_weights[label] as f32;
            }
            let targets = Tensor::from_data(TensorData::new(targets, [samples.len(), classes]), &device);
            let inputs = Batch { samples: &samples, ..batch }.of(&self.features);
            let mixed = self.mixing.sum(k)?.mix(inputs, SoftLabels::soft(targets), batch.seed)?;
            Ok::<_, Error>(mixed.targets.cross_entropy(linear(head, mixed.inputs.autodiff())))
        };
        while cascade.next_epoch(rows.len(), loss, |_| Ok(0.0))?.is_some() {}
        Ok(cascade.model().valid())
    }

    /// The logits of the `held` images, `[held, classes]`, by a head that has seen all others.
    pub fn held_out_logits(&self, recipe: Recipe, held: &[usize]) -> Result<Vec<f64>> {
        let rows = Vec::from_iter(held.iter().map(|image| image * self.views));
        let logits = linear(&self.train(recipe, held)?, Batch { samples: &rows, seed: 0 }.of(&self.features));
        Ok(logits.into_data().iter::<f64>().collect())
    }

    /// The calibrated head on the backbone's own features, trained on all images but those `held`.
    pub fn finished(&self, choice: &Choice, held: &[usize]) -> Result<Linear> {
        let head = self.train(choice.recipe, held)?;
        let offsets = Tensor::<1>::from_data(&self.offsets()[..], &self.features.device());
        let bias =
            linear(&head, -self.centre.clone() * self.scale).flatten(0, 1) * choice.sharpness + offsets;
        let weight = head.weight.val() * (f64::from(self.scale) * choice.sharpness);
        Ok(Linear { weight: Param::from_tensor(weight), bias: Some(Param::from_tensor(bias)) })
    }
}
