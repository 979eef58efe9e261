//! A GP through its inducing points is a linear model, `f = Φ w` with `w ~ N(0, I)`. This is the posterior of `w`.

use std::f64::consts::TAU;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::{Llt, Solve};
use faer::{Accum, Col, ColRef, Mat, MatRef, Par, Side};

use crate::{Error, Result};

const BLOCK_ROWS: usize = 1024;
const MAX_NEWTON_STEPS: usize = 100;

/// A Gaussian over `w`, for one output.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub mean: Col<f64>,
    /// The factor `L` of its precision.
    pub root: Mat<f64>,
    /// The logarithm of the targets' marginal likelihood, or Laplace's approximation to it.
    pub evidence: f64,
}

/// `I + Φᵀ diag(curvatures) Φ`, factorised.
fn precision(features: MatRef<'_, f64>, curvature: impl Fn(usize) -> f64) -> Result<Llt<f64>> {
    let (rows, size, [lower, full]) =
        (features.nrows(), features.ncols(), [BlockStructure::TriangularLower, BlockStructure::Rectangular]);
    // Rows that the model is sure of add nothing, and on a table that is easy to classify they are most.
    let telling =
        Vec::from_iter((0..rows).map(|row| (row, curvature(row).sqrt())).filter(|(_, root)| *root > 1e-6));
    let mut precision = Mat::identity(size, size);
    for block in telling.chunks(BLOCK_ROWS) {
        let scaled = Mat::from_fn(block.len(), size, |row, col| block[row].1 * features[(block[row].0, col)]);
        triangular::matmul(
            &mut precision,
            lower,
            Accum::Add,
            scaled.transpose(),
            full,
            &scaled,
            full,
            1.0,
            Par::Seq,
        );
    }
    precision.llt(Side::Lower).map_err(|_| Error::NotFinite("the kernel's values"))
}

impl Weights {
    /// `log_joint` is the log likelihood at `mean`, less half its squared length.
    fn new(mean: Col<f64>, precision: &Llt<f64>, log_joint: f64) -> Self {
        let half_log_determinant: f64 =
            precision.L().diagonal().column_vector().iter().map(|entry| entry.ln()).sum();
        Self { mean, root: precision.L().to_owned(), evidence: log_joint - half_log_determinant }
    }

    /// For targets with Gaussian noise of this variance. It is exact.
    pub fn gaussian(features: MatRef<'_, f64>, targets: ColRef<'_, f64>, noise: f64) -> Result<Self> {
        let precision = precision(features, |_| noise.recip())?;
        let mean: Col<f64> = precision.solve(features.transpose() * targets / noise);
        let misfit = (features * &mean - targets).squared_norm_l2() / noise + mean.squared_norm_l2();
        Ok(Self::new(mean, &precision, -0.5 * (misfit + targets.nrows() as f64 * (TAU * noise).ln())))
    }

    /// For targets of 0 and 1 under the logistic function, by Laplace's approximation. Newton's method stops
    /// when a step would gain less than `tolerance`.
    pub fn logistic(features: MatRef<'_, f64>, targets: ColRef<'_, f64>, tolerance: f64) -> Result<Self> {
        let log_joint = |mean: &Col<f64>| {
            let margins = features * mean;
            let losses = margins
                .iter()
                .zip(targets.iter())
                .map(|(f, y)| f.max(0.0) + (-f.abs()).exp().ln_1p() - y * f);
            -losses.sum::<f64>() - mean.squared_norm_l2() / 2.0
        };
        let mut mean = Col::<f64>::zeros(features.ncols());
        for turn in 1.. {
            let (chances, reached) =
                (Col::from_iter((features * &mean).iter().map(|margin| sigmoid(*margin))), log_joint(&mean));
            let precision = precision(features, |row| chances[row] * (1.0 - chances[row]))?;
            let gradient = features.transpose() * (targets - &chances) - &mean;
            let step: Col<f64> = precision.solve(&gradient);
            let shortened = (0..20).map(|halvings| &mean + &step * 0.5f64.powi(halvings));
            let gains = step.transpose() * &gradient / 2.0 > tolerance && turn < MAX_NEWTON_STEPS;
            match shortened.take_while(|_| gains).find(|next| log_joint(next) > reached) {
                Some(next) => mean = next,
                None => return Ok(Self::new(mean, &precision, reached)),
            }
        }
        unreachable!("the loop ends after the last Newton step")
    }
}

pub(super) fn sigmoid(margin: f64) -> f64 {
    (1.0 + (-margin).exp()).recip()
}
