//! The randomised t-SVD (Halko, Martinsson and Tropp 2011): the exact one of a tensor's projection on a few directions.

use burn::tensor::Tensor;

use super::SliceSvd;
use super::factor::Factorization;
use crate::draws::Draws;
use crate::error::check_count;
use crate::{Result, TSvd, Transform, Truncation};

/// The settings of a [`randomized_svd`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sketch {
    /// The number of singular tubes to find.
    pub rank: usize,
    /// The directions that are followed beyond those; 10 by default.
    pub oversampling: usize,
    /// The rounds of power iteration; 4 by default. The slower the singular values fall, the more are needed.
    pub power_iterations: usize,
    /// The seed of the random directions, which are the same on every backend.
    pub seed: u64,
}

impl Sketch {
    /// A search for the largest `rank` singular tubes.
    pub fn new(rank: usize) -> Self {
        Self { rank, oversampling: 10, power_iterations: 4, seed: 0 }
    }

    /// Sets [`oversampling`](Self::oversampling).
    pub fn with_oversampling(self, oversampling: usize) -> Self {
        Self { oversampling, ..self }
    }

    /// Sets [`power_iterations`](Self::power_iterations).
    pub fn with_power_iterations(self, power_iterations: usize) -> Self {
        Self { power_iterations, ..self }
    }

    /// Sets [`seed`](Self::seed).
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// Nearly the [`svd`](crate::svd) with [`Truncation::Rank`], in a time that grows with the rank in place of the shorter
/// side. It is exact for a tensor whose tubal rank is at most the rank plus the oversampling. It has no gradient.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: see [`TSvd`].
///
/// # Errors
/// As for [`svd`](crate::svd).
pub fn randomized_svd(a: Tensor<3>, transform: &Transform, sketch: Sketch) -> Result<TSvd> {
    let slices = transform.to_slices(a.detach())?;
    let [c, m, n] = slices.dims();
    check_count("the tubal rank", sketch.rank, m.min(n))?;
    let directions = sketch.rank.saturating_add(sketch.oversampling).min(m.min(n));
    let mut basis =
        Draws::new(Some(sketch.seed), &slices.device()).uniform([c, n, directions], 1.0).cast(slices.dtype());
    let layout = transform.layout();
    for _ in 0..sketch.power_iterations {
        let range = orthonormal(layout.multiply(slices.clone(), basis), transform)?;
        basis = orthonormal(layout.adjoint_times(slices.clone(), range), transform)?;
    }
    Ok(SliceSvd::along(&slices, basis, transform, Truncation::Rank(sketch.rank))?.into_tensors(transform))
}

fn orthonormal(columns: Tensor<3>, transform: &Transform) -> Result<Tensor<3>> {
    Ok(Factorization::Qr.of(&columns, transform.layout())?.factors.remove(0))
}

impl SliceSvd {
    /// The SVD of `slices`, `[c, m, n]`, projected on where they send the `directions`, `[c, n, k]`.
    pub fn along(
        slices: &Tensor<3>,
        directions: Tensor<3>,
        transform: &Transform,
        truncation: Truncation,
    ) -> Result<Self> {
        let layout = transform.layout();
        let range = orthonormal(layout.multiply(slices.clone(), directions), transform)?;
        let mut svd = Self::new(&layout.adjoint_times(range.clone(), slices.clone()), transform, truncation)?;
        svd.u = layout.multiply(range, svd.u);
        Ok(svd)
    }
}
