//! Recovering a tensor of low tubal rank from cells that are wrong or missing (Lu et al. 2020).

mod admm;
mod shrink;

use burn::tensor::{Bool, Tensor};
use temper_kernels::require_positive;

use crate::error::{check_count, check_finite};
use crate::{Error, Result, Transform};

const MAX_ITERATIONS: usize = 1_000_000;

/// The settings of [`robust_pca`] and [`complete`]. The defaults suit data of any scale.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecoveryConfig {
    /// Robust PCA's λ; a smaller one treats more cells as wrong. By default it is `1 / √(max(m, n) · ℓ)`, where
    /// `ℓ = ‖M‖²_F / c` is 1 for an orthonormal transform and `c` for Fourier.
    pub lambda: Option<f64>,
    /// It has converged once a step changes the tensor, and misses the data, by less than this share of the tensor's
    /// Frobenius norm. By default that is 2e-6, or 1e-8 in `f64`.
    pub tolerance: Option<f64>,
    /// The most steps; 1,000 by default.
    pub iterations: usize,
}

impl Default for RecoveryConfig {
    fn default() -> Self {
        Self { lambda: None, tolerance: None, iterations: 1000 }
    }
}

/// What [`robust_pca`] and [`complete`] find.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recovered {
    /// `[m, n, c]`: the clean or completed tensor.
    pub low_rank: Tensor<3>,
    /// `[m, n, c]`: the errors that robust PCA found, and 0 in all other cells. After completion it is all 0.
    pub sparse: Tensor<3>,
    /// The tubal rank of `low_rank`.
    pub rank: usize,
    /// Whether the steps settled within the tolerance. Whether that is also the true tensor depends on the data: its
    /// rank must be low, and its bad cells few and scattered.
    pub converged: bool,
    /// The steps that were taken.
    pub iterations: usize,
    /// The last step's change or miss, whichever is larger, as a share of the tensor's norm.
    pub residual: f64,
}

/// Splits `data` into a tensor of low tubal rank and sparse errors of any size, by minimising
/// `nuclear_norm(low_rank) + λ ‖sparse‖₁`. [`RecoveryConfig::robust_pca`] takes other settings. It has no gradient.
///
/// # Shapes
/// `data`: `[m, n, c]`.
///
/// # Errors
/// If `data` is empty or not finite, or its tubes have another length than the transform's. Running out of steps is
/// no error; see [`Recovered::converged`].
pub fn robust_pca(data: Tensor<3>, transform: &Transform) -> Result<Recovered> {
    RecoveryConfig::default().robust_pca(data, transform)
}

/// Finds the tensor of the least nuclear norm that agrees with `data` where `observed` holds. The other cells of
/// `data` may hold anything, NaN too. [`RecoveryConfig::complete`] takes other settings. It has no gradient.
///
/// # Shapes
/// `data` and `observed`: `[m, n, c]`.
///
/// # Errors
/// As for [`robust_pca`], and if `observed` has another shape or no cell is observed.
pub fn complete(data: Tensor<3>, observed: Tensor<3, Bool>, transform: &Transform) -> Result<Recovered> {
    RecoveryConfig::default().complete(data, observed, transform)
}

impl RecoveryConfig {
    /// Sets [`lambda`](Self::lambda).
    pub fn with_lambda(self, lambda: f64) -> Self {
        Self { lambda: Some(lambda), ..self }
    }

    /// Sets [`tolerance`](Self::tolerance).
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets [`iterations`](Self::iterations).
    pub fn with_iterations(self, iterations: usize) -> Self {
        Self { iterations, ..self }
    }

    /// [`robust_pca`] with these settings.
    ///
    /// # Errors
    /// As that function, and if a setting is out of range.
    pub fn robust_pca(&self, data: Tensor<3>, transform: &Transform) -> Result<Recovered> {
        self.check()?;
        transform.check_tubes("the data", &data)?;
        check_finite("the data", &data)?;
        let [m, n, _] = data.dims();
        let lambda = self.lambda.unwrap_or((m.max(n) as f64 * transform.energy_gain()).sqrt().recip());
        admm::solve(self, data.without_autodiff(), admm::Faults::Sparse { lambda }, transform)
    }

    /// [`complete`] with these settings.
    ///
    /// # Errors
    /// As that function, and if a setting is out of range.
    pub fn complete(
        &self,
        data: Tensor<3>,
        observed: Tensor<3, Bool>,
        transform: &Transform,
    ) -> Result<Recovered> {
        self.check()?;
        transform.check_tubes("the data", &data)?;
        if observed.dims() != data.dims() {
            return Err(Error::shape(
                "the mask",
                &observed.dims(),
                format!("the data has {:?}", data.dims()),
            ));
        }
        let data = data.without_autodiff();
        let observed = observed.without_autodiff().to_device(&data.device());
        let data = data.mask_fill(observed.clone().bool_not(), 0.0);
        check_finite("an observed cell of the data", &data)?;
        let weights = observed.float().cast(data.dtype());
        if weights.clone().max().into_scalar::<f64>() == 0.0 {
            return Err(Error::parameter("the number of observed cells", 0, "at least 1"));
        }
        admm::solve(self, data, admm::Faults::Missing { observed: Box::new(weights) }, transform)
    }

    fn check(&self) -> Result<()> {
        self.lambda.map_or(Ok(()), |lambda| require_positive("λ", lambda))?;
        self.tolerance.map_or(Ok(()), |tolerance| require_positive("the tolerance", tolerance))?;
        check_count("the number of iterations", self.iterations, MAX_ITERATIONS)
    }
}
