//! One sparse GP layer, whitened: `f = mean(x) + Aᵀ v` with `A = L⁻¹ K(Z, x)` and `q(v) = N(m, S Sᵀ)`.

use burn::module::{Module, Param};
use burn::tensor::{DType, Tensor};
use faer::Mat;
use temper_kernels::{Operand, matmul};

use crate::kernel::{JITTER, to_host, to_tensor};
use crate::{Latent, Rbf, Result};

/// Products with `L⁻¹` in `f32` need more jitter than its factorisation does.
const F32_JITTER: f64 = 1e-4;
const UNIT: Rbf = Rbf { length_scale: 1.0, variance: 1.0, noise: 1.0 };

#[derive(Module, Debug)]
pub(super) struct Layer {
    pub kernel: LayerKernel,
    /// m, `[inducing, outputs]`.
    means: Param<Tensor<2>>,
    /// S, `[outputs, inducing, inducing]`. Only the lower triangles count.
    roots: Param<Tensor<3>>,
    /// The linear mean function, `[inputs, outputs]`. The last layer has none.
    projection: Option<Tensor<2>>,
    /// `[inducing, inducing]`: ones on the diagonal, and ones below it.
    masks: [Tensor<2>; 2],
}

/// An RBF kernel with a length scale for each input, and its inducing points.
#[derive(Module, Debug)]
pub(super) struct LayerKernel {
    /// Z, `[inducing, inputs]`.
    points: Param<Tensor<2>>,
    /// `[1, inputs]`.
    log_lengths: Param<Tensor<2>>,
    /// Of the prior's standard deviation, `[1, 1]`.
    log_size: Param<Tensor<2>>,
}

fn product(a: Tensor<2>, b: Tensor<2>, transpose_b: bool) -> Tensor<2> {
    matmul(Operand::Plain(a.unsqueeze()), Operand::new(b.unsqueeze(), transpose_b)).squeeze_dim(0)
}

/// The kernel of unit length and variance.
fn unit_kernel(a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
    let half_norms = |rows: &Tensor<2>| (rows.clone() * rows.clone()).sum_dim(1) / 2.0;
    let norms = half_norms(&a) + half_norms(&b).transpose();
    // The floor keeps products of far rows from becoming subnormal.
    (product(a, b, true) - norms).clamp(-30.0, 0.0).exp()
}

impl Layer {
    pub fn new(points: Tensor<2>, kernel: Rbf, outputs: usize, projection: Option<Tensor<2>>) -> Self {
        let [size, inputs] = points.dims();
        let constant = |rows, cols, value: &dyn Fn(usize, usize) -> f64| {
            to_tensor(Mat::from_fn(rows, cols, value).as_ref(), &points)
        };
        let masks = [
            constant(size, size, &|row, col| f64::from(row == col)),
            constant(size, size, &|row, col| f64::from(row > col)),
        ];
        // Hidden layers start almost as their mean function, as Salimbeni and Deisenroth advise.
        let root = masks[0].clone() * if projection.is_some() { 1e-2 } else { 1.0 };
        Self {
            means: Param::from_tensor(constant(size, outputs, &|_, _| 0.0)),
            roots: Param::from_tensor(root.unsqueeze_dim::<3>(0).repeat_dim(0, outputs)),
            kernel: LayerKernel {
                log_lengths: Param::from_tensor(constant(1, inputs, &|_, _| kernel.length_scale.ln())),
                log_size: Param::from_tensor(constant(1, 1, &|_, _| kernel.variance.ln() / 2.0)),
                points: Param::from_tensor(points.clone()),
            },
            projection,
            masks,
        }
    }

    /// `L⁻¹` for the scaled inducing points. It is factorised on the host in `f64`. The term that is added is
    /// zero, but has the derivative of `L⁻¹`: `−Φ(L⁻¹ dK L⁻ᵀ) L⁻¹`, where Φ keeps the lower triangle and half the diagonal.
    fn whitening(&self, points: &Tensor<2>) -> Result<Tensor<2>> {
        let jitter = if points.dtype() == DType::F64 { JITTER } else { F32_JITTER };
        let inverse = to_tensor(
            UNIT.whitening(to_host(points, "the inducing points")?.as_ref(), jitter)?.as_ref(),
            points,
        );
        if !points.is_autodiff() || !points.is_tracked() {
            return Ok(inverse);
        }
        let (kernel, [diagonal, below]) = (unit_kernel(points.clone(), points.clone()), self.masks.clone());
        let change =
            product(product(inverse.clone(), kernel.clone() - kernel.detach(), false), inverse.clone(), true);
        Ok(inverse.clone() - product(change * (below + diagonal / 2.0), inverse, false))
    }

    fn roots(&self) -> Tensor<3> {
        self.roots.val() * (self.masks[0].clone() + self.masks[1].clone()).unsqueeze()
    }

    /// Each output's marginal at `inputs`, `[rows, inputs]`.
    pub fn marginals(&self, inputs: Tensor<2>) -> Result<Latent> {
        let (rates, size) = ((-self.kernel.log_lengths.val()).exp(), self.kernel.log_size.val().exp());
        let (points, [outputs, inducing, _]) = (self.kernel.points.val() * rates.clone(), self.roots.dims());
        let features =
            product(unit_kernel(inputs.clone() * rates, points.clone()), self.whitening(&points)?, true);

        let spreads = product(
            features.clone(),
            self.roots().swap_dims(0, 1).reshape([inducing, outputs * inducing]),
            false,
        );
        let kept = (spreads.clone() * spreads)
            .reshape([-1, outputs as i64, inducing as i64])
            .sum_dim(2)
            .squeeze_dim(2);
        let unexplained = (-(features.clone() * features.clone()).sum_dim(1) + 1.0).clamp_min(1e-6);
        let mean = product(features, self.means.val(), false) * size.clone();
        Ok(Latent {
            mean: self
                .projection
                .iter()
                .fold(mean, |mean, projection| mean + product(inputs.clone(), projection.clone(), false)),
            variance: (kept + unexplained) * size.square(),
        })
    }

    /// `KL(q(v) ‖ N(0, I))`, of shape `[1]`.
    pub fn divergence(&self) -> Tensor<1> {
        let (roots, means) = (self.roots(), self.means.val());
        let diagonals = (roots.clone() * self.masks[0].clone().unsqueeze()).sum_dim(2);
        let count = diagonals.shape().num_elements() as f64;
        ((roots.clone() * roots).sum() + means.square().sum()
            - count
            - (diagonals.square() + 1e-20).log().sum())
            / 2.0
    }
}
