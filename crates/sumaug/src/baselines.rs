//! Mixup (Zhang et al. 2018) and CutMix (Yun et al. 2019). Each keeps the batch's size, pairs its
//! samples by a random permutation, and draws one `λ` from Beta(α, α) for the batch.

use burn::tensor::Tensor;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Beta;

use crate::error::require_shape;
use crate::mix::{constant, count, pick};
use crate::{Mix, Mixed, Result, SoftLabels};
use temper_train::require_positive;

fn symmetric_beta(alpha: f64) -> Result<Beta<f64>> {
    require_positive("alpha", alpha)?;
    Ok(Beta::new(alpha, alpha).expect("the shapes were just checked"))
}

/// Each sample's partner, `λ`, and the generator for anything else.
fn pair(samples: usize, distribution: Beta<f64>, seed: u64) -> (Vec<usize>, f64, ChaCha8Rng) {
    let (mut partners, mut generator) = (Vec::from_iter(0..samples), ChaCha8Rng::seed_from_u64(seed));
    partners.shuffle(&mut generator);
    (partners, generator.sample(distribution), generator)
}

fn blend<const D: usize>(values: Tensor<D>, partners: &[usize], lambda: f64) -> Tensor<D> {
    pick(&values, partners) * (1.0 - lambda) + values * lambda
}

/// `λ` of each sample and `1 − λ` of its partner.
#[derive(Clone, Copy, Debug)]
pub struct Mixup(Beta<f64>);

impl Mixup {
    /// With `λ` from Beta(`alpha`, `alpha`). The paper uses 1 on CIFAR.
    ///
    /// # Errors
    /// Unless `alpha` is finite and above 0.
    pub fn new(alpha: f64) -> Result<Self> {
        symmetric_beta(alpha).map(Self)
    }
}

impl<const D: usize> Mix<D> for Mixup {
    fn mix(&self, inputs: Tensor<D>, targets: SoftLabels, seed: u64) -> Result<Mixed<D>> {
        let (partners, lambda, _) = pair(count(&inputs, &targets)?, self.0, seed);
        Ok(Mixed {
            inputs: blend(inputs, &partners, lambda),
            targets: SoftLabels(blend(targets.0, &partners, lambda)),
        })
    }
}

/// Each sample with a box of about `1 − λ` of its area taken from its partner. The labels are
/// weighted by the box's real area, after the image's edges have cut it.
///
/// The box spans the last two axes or, for inputs of rank 2, is a stretch of the last one.
#[derive(Clone, Copy, Debug)]
pub struct CutMix(Beta<f64>);

impl CutMix {
    /// With `λ` from Beta(`alpha`, `alpha`). The paper uses 1.
    ///
    /// # Errors
    /// Unless `alpha` is finite and above 0.
    pub fn new(alpha: f64) -> Result<Self> {
        symmetric_beta(alpha).map(Self)
    }
}

impl<const D: usize> Mix<D> for CutMix {
    fn mix(&self, inputs: Tensor<D>, targets: SoftLabels, seed: u64) -> Result<Mixed<D>> {
        let (partners, lambda, mut generator) = pair(count(&inputs, &targets)?, self.0, seed);
        let (dims, axes) = (inputs.dims(), (D - 1).min(2));
        require_shape(axes > 0, "the inputs", &dims, "need an axis to cut beside that of the samples")?;
        let shape: [usize; D] = std::array::from_fn(|axis| if axis + axes >= D { dims[axis] } else { 1 });
        let mut inside = vec![1.0];
        for len in &dims[D - axes..] {
            let (centre, reach) = (
                generator.random::<f64>() * *len as f64,
                (1.0 - lambda).powf(1.0 / axes as f64) * *len as f64 / 2.0,
            );
            let along: Vec<f32> =
                (0..*len).map(|place| f32::from((place as f64 + 0.5 - centre).abs() < reach)).collect();
            inside =
                inside.iter().flat_map(|outer: &f32| along.iter().map(move |inner| outer * inner)).collect();
        }
        let share = inside.iter().filter(|value| **value > 0.0).count() as f64 / inside.len() as f64;
        let inside = constant(inside, shape, &inputs);
        let mixed = pick(&inputs, &partners) * inside.clone() + inputs * (-inside + 1.0);
        Ok(Mixed { inputs: mixed, targets: SoftLabels(blend(targets.0, &partners, 1.0 - share)) })
    }
}
