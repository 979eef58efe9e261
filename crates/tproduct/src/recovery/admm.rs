//! The alternating direction method of multipliers for `data = low_rank + faults`.
//!
//! With the penalty `1 / threshold`, and the multipliers times the threshold as `dual`, a step is
//!
//! ```text
//! low_rank ← shrink(target, threshold)
//! next     ← the part of (data − low_rank + dual) that the faults do not explain
//! target   ← low_rank + (next − dual) + next
//! ```
//!
//! The faults themselves never enter a sum, so huge ones cost the result no precision.

use burn::tensor::{DType, Tensor};
use temper_kernels::{HostTensor, on_host, sum_of_squares};

use super::shrink::Shrinker;
use super::{Recovered, RecoveryConfig};
use crate::{Result, Transform, spectrum};

/// The threshold falls by this share in each step, as in Lu's toolbox.
const GROWTH: f64 = 0.1;

pub(super) enum Faults {
    Sparse {
        lambda: f64,
    },
    /// `observed` is 1 in the cells that are known, and 0 in the others.
    Missing {
        observed: Box<Tensor<3>>,
    },
}

impl Faults {
    fn unexplained(&self, misfit: Tensor<3>, threshold: f64) -> Tensor<3> {
        match self {
            Self::Sparse { lambda } => misfit.clamp(-lambda * threshold, lambda * threshold),
            Self::Missing { observed } => misfit * Tensor::clone(observed),
        }
    }
}

pub(super) fn solve(
    config: &RecoveryConfig,
    data: Tensor<3>,
    faults: Faults,
    transform: &Transform,
) -> Result<Recovered> {
    let dtype = data.dtype();
    let precise = dtype == DType::F64;
    let tolerance = config.tolerance.unwrap_or(if precise { 1e-8 } else { 2e-6 });
    let data = if precise { data } else { data.cast(DType::F32) };
    // A power of two brings the data near 1 without rounding, so that no sum of squares overflows or vanishes.
    let peak = data.clone().abs().max().into_scalar::<f64>();
    let scale = if peak > 0.0 { peak.log2().floor().max(-120.0).exp2() } else { 1.0 };
    let data = data / scale;

    let metric = transform.metric(&data);
    let growth = 1.0 + GROWTH / metric.condition;
    let mut threshold = spectrum(data.clone(), transform)?.spectral_norm() / 1.25;
    let mut shrinker = Shrinker::new(transform);
    let mut low_rank = data.zeros_like();
    let mut dual = data.zeros_like();
    let mut pull = faults.unexplained(data.clone(), threshold);
    let mut iterations = 0;
    loop {
        iterations += 1;
        let shrunk = shrinker.shrink(low_rank.clone() + metric.apply(pull), threshold * metric.step)?;
        let change = norm(shrunk.tensor.clone() - low_rank);
        low_rank = shrunk.tensor;
        let misfit = data.clone() - low_rank.clone() + dual.clone();
        let next = faults.unexplained(misfit.clone(), threshold);
        let miss = next.clone() - dual;
        // The multipliers give the scale where the answer is 0.
        let size = norm(low_rank.clone()).max(norm(next.clone())).max(f64::MIN_POSITIVE);
        let residual = change.max(norm(miss.clone())) / size;
        let converged = residual < tolerance && shrunk.is_exact;
        if converged || iterations == config.iterations {
            let sparse =
                if matches!(faults, Faults::Sparse { .. }) { misfit - next } else { data.zeros_like() };
            let [low_rank, sparse] = [low_rank, sparse].map(|tensor| (tensor * scale).cast(dtype));
            return Ok(Recovered { low_rank, sparse, rank: shrunk.rank, converged, iterations, residual });
        }
        if residual < tolerance {
            shrinker.forget();
        }
        threshold /= growth;
        dual = next / growth;
        pull = miss + dual.clone();
    }
}

fn norm(tensor: Tensor<3>) -> f64 {
    if on_host(&tensor) {
        return sum_of_squares(&HostTensor::new(tensor)).sqrt();
    }
    tensor.square().sum_dim(2).sum_dim(1).sum().into_scalar::<f64>().sqrt()
}
