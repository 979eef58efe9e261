//! The inverse and the t-QR factorisation.

use burn::tensor::Tensor;

use super::factor::{Factorization, epsilon};
use crate::{Error, Result, Transform};

/// The tensor `x` with `a * x = x * a =` [`identity`](crate::identity). Differentiable.
///
/// # Shapes
/// `a` and the output: `[n, n, c]`.
///
/// # Errors
/// If `a` is not square or not finite, or a transformed slice is singular to working precision.
pub fn inverse(a: Tensor<3>, transform: &Transform) -> Result<Tensor<3>> {
    transform.check_tubes("the tensor", &a)?;
    if a.dims()[0] != a.dims()[1] {
        return Err(Error::shape(
            "the tensor",
            &a.dims(),
            "must have as many rows as columns to be inverted",
        ));
    }
    let (layout, slices) = (transform.layout(), transform.slices_of(a));
    let mut factored = Factorization::Inverse.of(&slices, layout)?;

    // The transform spreads the largest slice's rounding errors over all slices.
    let largest = factored.values.iter().fold(0.0f64, |largest, norms| largest.max(norms[0]));
    let noise = 4.0 * epsilon(slices.dtype()) * largest;
    if let Some(place) = factored.values.iter().position(|norms| !(0.0..1.0).contains(&(norms[1] * noise))) {
        return Err(Error::SingularTensor { slice: layout.row_at(place) });
    }
    let mut inverse = factored.factors.remove(0);
    if slices.is_autodiff() && slices.is_tracked() {
        // This term is zero, but carries the derivative: d(A⁻¹) = −A⁻¹ dA A⁻¹.
        let change = slices.clone() - slices.detach();
        inverse = inverse.clone() - layout.multiply(layout.multiply(inverse.clone(), change), inverse);
    }
    Ok(transform.tensor_of(inverse))
}

/// A t-QR factorisation `q * r`, with `k = min(m, n)`.
#[derive(Clone, Debug)]
pub struct TQr {
    /// `[m, k, c]`, with `qᵀ * q` the identity.
    pub q: Tensor<3>,
    /// `[k, n, c]`. Its transformed slices are upper triangular, with a real, non-negative diagonal.
    pub r: Tensor<3>,
}

/// The thin t-QR factorisation, computed on the host. It has no gradient.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: see [`TQr`].
///
/// # Errors
/// If `a` is empty or not finite, or its tubes have another length than the transform's.
pub fn qr(a: Tensor<3>, transform: &Transform) -> Result<TQr> {
    let slices = transform.to_slices(a.detach())?;
    let factors = Factorization::Qr.of(&slices, transform.layout())?.factors;
    Ok(TQr { q: transform.tensor_of(factors[0].clone()), r: transform.tensor_of(factors[1].clone()) })
}
