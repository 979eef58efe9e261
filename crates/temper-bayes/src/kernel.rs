//! The RBF kernel and its factorisation, in `f64` on the host.

use burn::tensor::{Tensor, TensorData};
use faer::{Mat, MatRef, Side};
use temper_train::shuffled;

use crate::{Error, Result};
use temper_kernels::{require, require_positive};

/// The share of the variance that is added to a kernel's diagonal at first.
pub(crate) const JITTER: f64 = 1e-8;

/// `k(x, y) = variance · exp(−‖x − y‖² / 2 · length_scale²)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rbf {
    /// The distance over which the function changes.
    pub length_scale: f64,
    /// The function's prior variance.
    pub variance: f64,
    /// For regression, the variance of the targets' noise.
    pub noise: f64,
}

impl Rbf {
    pub(crate) fn check(&self) -> Result<()> {
        let settings = [
            ("the length scale", self.length_scale),
            ("the kernel's variance", self.variance),
            ("the noise's variance", self.noise),
        ];
        settings.into_iter().try_for_each(|(name, value)| Ok(require_positive(name, value)?))
    }

    /// The kernel of each row of `a` with each of `b`.
    pub(crate) fn matrix(&self, a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
        let [a_norms, b_norms] =
            [a, b].map(|rows| Vec::from_iter(rows.row_iter().map(|row| row.squared_norm_l2())));
        let (products, rate) = (a * b.transpose(), -0.5 / self.length_scale.powi(2));
        Mat::from_fn(a.nrows(), b.nrows(), |i, j| {
            // The floor keeps products of far rows from becoming subnormal.
            self.variance
                * (rate * (a_norms[i] + b_norms[j] - 2.0 * products[(i, j)])).clamp(-200.0, 0.0).exp()
        })
    }

    /// `L⁻¹`, where `L Lᵀ` is the kernel of `points` plus the share `jitter` of the variance on its diagonal.
    /// Duplicate rows make the kernel singular, and the jitter grows until it is not.
    pub(crate) fn whitening(&self, points: MatRef<'_, f64>, jitter: f64) -> Result<Mat<f64>> {
        let (kernel, identity) =
            (self.matrix(points, points), Mat::<f64>::identity(points.nrows(), points.nrows()));
        let factor = |tries| {
            (&kernel + &identity * (jitter * self.variance * 10f64.powi(tries))).llt(Side::Lower).ok()
        };
        let (factor, mut inverse) =
            ((0..8).find_map(factor).ok_or(Error::NotFinite("the kernel's values"))?, identity.clone());
        factor.L().solve_lower_triangular_in_place(inverse.as_mut());
        Ok(inverse)
    }
}

/// `count` of `rows` rows at random, or all of them.
pub(crate) fn some_rows(rows: usize, count: usize, seed: u64) -> Vec<usize> {
    let mut chosen = shuffled(rows, seed);
    chosen.truncate(count);
    chosen.sort_unstable();
    chosen
}

pub(crate) fn select(matrix: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    Mat::from_fn(rows.len(), matrix.ncols(), |row, col| matrix[(rows[row], col)])
}

pub(crate) fn to_host(tensor: &Tensor<2>, what: &'static str) -> Result<Mat<f64>> {
    let ([rows, cols], values) = (tensor.dims(), Vec::from_iter(tensor.to_data().iter::<f64>()));
    if !values.iter().all(|value| value.is_finite()) {
        return Err(Error::NotFinite(what));
    }
    Ok(MatRef::from_row_major_slice(&values, rows, cols).to_owned())
}

/// On the device of `like`, in its type and without a graph.
pub(crate) fn to_tensor(matrix: MatRef<'_, f64>, like: &Tensor<2>) -> Tensor<2> {
    let values = Vec::from_iter(matrix.row_iter().flat_map(|row| row.iter().copied()));
    Tensor::from_data(
        TensorData::new(values, [matrix.nrows(), matrix.ncols()]),
        (&like.device().without_autodiff(), like.dtype()),
    )
}

pub(crate) fn check_width(inputs: &Tensor<2>, features: usize) -> Result<()> {
    let shape = inputs.dims();
    Ok(require(
        shape[0] > 0 && shape[1] == features,
        "the inputs' shape",
        format_args!("{shape:?}"),
        "one or more rows as wide as in training",
    )?)
}
