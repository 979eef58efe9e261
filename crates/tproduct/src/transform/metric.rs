//! How a step of gradient descent on transformed slices looks in the original domain.

use burn::tensor::Tensor;
use temper_kernels::{Operand, matmul};

use super::{Direction, Method, Transform};

/// Thresholding is the nuclear norm's proximal map only in the transformed domain. Unless `M` is a multiple of an
/// orthonormal matrix, a method must therefore take its steps there, and shorter ones the worse `M` is conditioned.
pub(crate) struct Metric {
    /// `[1, c, c]`: `σ²_min (MᵀM)⁻¹`, unless that is the identity.
    matrix: Option<Tensor<3>>,
    /// The factor of a threshold: `σ²_min` over the mean of `σ²`.
    pub step: f64,
    /// `σ_max / σ_min`.
    pub condition: f64,
}

impl Transform {
    /// The metric for tensors of the device and element type of `like`.
    pub(crate) fn metric(&self, like: &Tensor<3>) -> Metric {
        let [smallest, largest] = self.0.gains;
        let condition = largest / smallest;
        let matrix = match &self.0.method {
            Method::Dense(dense) if condition > 1.0 + 1e-5 => {
                let inverse = dense.tensor(Direction::Inverse, like) * smallest;
                Some(matmul(Operand::Plain(inverse.clone()), Operand::Transposed(inverse)))
            }
            _ => None,
        };
        Metric { matrix, step: smallest * smallest / self.energy_gain(), condition }
    }
}

impl Metric {
    /// What a step along `pull`, `[m, n, c]`, comes to.
    pub fn apply(&self, pull: Tensor<3>) -> Tensor<3> {
        let Some(matrix) = &self.matrix else { return pull };
        let shape @ [m, n, c] = pull.dims();
        matmul(Operand::Plain(pull.reshape([1, m * n, c])), Operand::Plain(matrix.clone())).reshape(shape)
    }
}
