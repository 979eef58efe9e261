//! The t-product and the operations that need no factorisation.

use burn::tensor::{Tensor, TensorCreationOptions, TensorData};

use crate::error::{check_alike, check_finite};
use crate::{Error, Result, Transform};

/// The t-product `a * b`: transform the tubes, multiply slice by slice, transform back. Differentiable.
///
/// The check for NaN waits for a GPU. [`Transform::multiply_slices`] and the layers do not.
///
/// # Shapes
/// `a`: `[m, k, c]`, `b`: `[k, n, c]`. Output: `[m, n, c]`.
///
/// # Errors
/// If the shapes, element types or devices do not agree, or a value is not finite.
///
/// # Example
/// Under the Fourier transform, tubes multiply by circular convolution.
/// ```
/// # use burn::tensor::{Device, Tensor, TensorData, Tolerance};
/// # use tproduct::{Transform, product};
/// # let device = Device::default();
/// let tube = Tensor::from_data([[[1.0, 2.0, 3.0]]], &device);
/// let shift = Tensor::from_data([[[0.0, 1.0, 0.0]]], &device);
/// let shifted = product(tube, shift, &Transform::fourier(3)?)?.into_data();
/// shifted.assert_approx_eq::<f32>(&TensorData::from([[[3.0f32, 1.0, 2.0]]]), Tolerance::default());
/// # Ok::<(), tproduct::Error>(())
/// ```
pub fn product(a: Tensor<3>, b: Tensor<3>, transform: &Transform) -> Result<Tensor<3>> {
    transform.check_tubes("the left factor", &a)?;
    transform.check_tubes("the right factor", &b)?;
    check_alike(&a, &b)?;
    if b.dims()[0] != a.dims()[1] {
        let need = format!("needs {} rows to follow a left factor of shape {:?}", a.dims()[1], a.dims());
        return Err(Error::shape("the right factor", &b.dims(), need));
    }
    let slices = transform.layout().multiply(transform.slices_of(a.clone()), transform.slices_of(b.clone()));
    let result = transform.tensor_of(slices);
    // A bad value in either factor reaches the result, so one pass checks both.
    if let Err(overflow) = check_finite("the product overflows: it", &result) {
        check_finite("the left factor", &a)?;
        check_finite("the right factor", &b)?;
        return Err(overflow);
    }
    Ok(result)
}

/// The tensor whose transformed slices are the conjugate transposes of those of `a`, so that
/// `(a * b)ᵀ = bᵀ * aᵀ`. Differentiable.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: `[n, m, c]`.
///
/// # Errors
/// If `a` is empty or its tubes have another length than the transform's.
pub fn transpose(a: Tensor<3>, transform: &Transform) -> Result<Tensor<3>> {
    transform.check_tubes("the tensor", &a)?;
    let swapped = a.swap_dims(0, 1);
    if transform.layout().pairs == 0 {
        return Ok(swapped);
    }
    // Conjugating a spectrum reverses time: entry j of a tube moves to −j, modulo c.
    let rest = swapped.clone().narrow(2, 1, transform.tube_len() - 1).flip([2]);
    Ok(Tensor::cat(vec![swapped.narrow(2, 0, 1), rest], 2))
}

/// The tensor whose transformed slices are all the identity matrix. `options` is a `&Device`, or a
/// `(&Device, DType)`.
///
/// # Shapes
/// Output: `[size, size, c]`.
///
/// # Errors
/// If `size` is 0.
pub fn identity(
    size: usize,
    transform: &Transform,
    options: impl Into<TensorCreationOptions>,
) -> Result<Tensor<3>> {
    if size == 0 {
        return Err(Error::parameter("the size", size, "at least 1"));
    }
    let layout = transform.layout();
    let ones = (0..layout.len()).map(|place| f64::from(!layout.is_imaginary(place))).collect();
    let tube = transform.tensor_of(Tensor::from_data(TensorData::new(ones, [layout.len(), 1, 1]), options));
    Ok(eye(size, &tube) * tube)
}

/// The `[size, size, 1]` identity matrix, with the device and element type of `like`.
pub(super) fn eye(size: usize, like: &Tensor<3>) -> Tensor<3> {
    Tensor::<2>::eye(size, &like.device()).cast(like.dtype()).unsqueeze_dim(2)
}

/// The square root of the sum of all squared entries. Differentiable, except at zero.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: `[1]`.
///
/// # Errors
/// If a value is not finite.
pub fn frobenius_norm(a: Tensor<3>) -> Result<Tensor<1>> {
    check_finite("the tensor", &a)?;
    // Summing axis by axis keeps the rounding error of a large `f32` tensor small.
    Ok(a.square().sum_dim(2).sum_dim(1).sum().sqrt())
}
