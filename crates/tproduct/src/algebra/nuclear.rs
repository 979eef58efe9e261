//! The tubal nuclear norm as a penalty, and its proximal map.

use burn::tensor::{DType, Tensor};

use super::{SliceSvd, polar};
use crate::error::{check_finite, check_non_negative};
use crate::{Result, Transform, Truncation};

/// The tubal nuclear norm of [`Spectrum::nuclear_norm`](crate::Spectrum::nuclear_norm), as a term
/// of a loss on any backend.
///
/// Its gradient is `U Vᴴ` in each slice, over the singular values that are not zero, so repeated and zero values do no
/// harm. In `f32` under a real transform, matrix products on the tensor's own device find it, and values fade out below
/// `2e-5 · min(m, n)^¼` times the largest. Otherwise it comes from an SVD on the host.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: `[1]`.
///
/// # Errors
/// If `a` is empty or not finite, or its tubes have another length than the transform's.
pub fn nuclear_norm(a: Tensor<3>, transform: &Transform) -> Result<Tensor<1>> {
    let slices = transform.to_slices(a)?;
    check_finite("the tensor", &slices)?;
    nuclear_norm_of_slices(slices, transform)
}

pub(crate) fn nuclear_norm_of_slices(slices: Tensor<3>, transform: &Transform) -> Result<Tensor<1>> {
    let layout = transform.layout();
    if slices.dtype() == DType::F32 && layout.pairs == 0 {
        return Ok(polar::sum_of_singular_values(slices) / transform.energy_gain());
    }
    let svd = SliceSvd::new(&slices.clone().without_autodiff(), transform, Truncation::Thin)?;
    let floor = svd.spectrum.noise_floor();
    let weights = svd.map_values(|place, value| {
        // A complex slice counts twice: for itself and for its conjugate.
        let copies = if place < layout.real { 1.0 } else { 2.0 };
        if value > floor { copies / transform.energy_gain() } else { 0.0 }
    });
    // The norm is the inner product of the slices with their constant polar factors.
    let polar = layout.multiply_by_adjoint(svd.u * weights, svd.v);
    Ok((slices * polar).sum_dim(2).sum())
}

/// Lowers every singular value by `threshold`, but not below 0. It has no gradient.
///
/// The result minimises `threshold · nuclear_norm(x) + ‖x − a‖²_F / 2` under the built-in and fitted
/// transforms: the basic step of tensor completion and robust PCA.
///
/// # Shapes
/// `a` and the output: `[m, n, c]`.
///
/// # Errors
/// As for [`nuclear_norm`], and if `threshold` is negative or not finite.
pub fn singular_value_threshold(a: Tensor<3>, transform: &Transform, threshold: f64) -> Result<Tensor<3>> {
    check_non_negative("the threshold", threshold)?;
    let svd = SliceSvd::new(&transform.to_slices(a.detach())?, transform, Truncation::Thin)?;
    Ok(svd.lowered(threshold, transform))
}
