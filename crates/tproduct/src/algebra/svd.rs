//! The t-SVD and its truncations.

use burn::tensor::{Tensor, TensorData};
use faer::linalg::svd::ComputeSvdVectors;

use super::factor::Factorization;
use super::product::eye;
use crate::error::check_count;
use crate::{Error, Result, Spectrum, Transform};

/// How much of a t-SVD to keep. `k` is the number of singular tubes that remain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truncation {
    /// Everything, with square `u` and `v`; `k = min(m, n)`.
    Full,
    /// Everything that the tensor needs; `k = min(m, n)`.
    Thin,
    /// The largest `k` values of each slice: the best approximation of tubal rank `k`.
    Rank(usize),
    /// The largest values over all slices, as few as hold this share (above 0, at most 1) of the
    /// sum of their squares. Slices keep different ranks: `k` is the largest, and `s` has zeros in
    /// the places of the values dropped.
    Energy(f64),
}

/// A t-SVD `u * s * vᵀ`.
#[derive(Clone, Debug)]
pub struct TSvd {
    /// `[m, k, c]`, or `[m, m, c]` if [`Full`](Truncation::Full). `uᵀ * u` is the identity.
    pub u: Tensor<3>,
    /// `[k, c]`: the tubes on the diagonal. [`diagonal`](Self::diagonal) puts them in a tensor.
    pub s: Tensor<2>,
    /// `[n, k, c]`, or `[n, n, c]` if [`Full`](Truncation::Full). `vᵀ * v` is the identity.
    pub v: Tensor<3>,
    /// The singular values that were kept, with zeros for the others up to `k`.
    pub spectrum: Spectrum,
    transform: Transform,
}

/// The t-SVD, computed on the host. It has no gradient; [`nuclear_norm`](crate::nuclear_norm) has.
///
/// A truncation is the best of its size in the Frobenius norm if `M` is a multiple of an
/// orthonormal or unitary matrix, as all built-in and fitted transforms are.
///
/// # Shapes
/// `a`: `[m, n, c]`. Output: see [`TSvd`].
///
/// # Errors
/// If `a` is empty or not finite, its tubes have another length than the transform's, or the
/// truncation is out of range.
pub fn svd(a: Tensor<3>, transform: &Transform, truncation: Truncation) -> Result<TSvd> {
    Ok(SliceSvd::new(&transform.to_slices(a.detach())?, transform, truncation)?.into_tensors(transform))
}

impl TSvd {
    /// The middle factor, with the tubes of `s` on its diagonal.
    ///
    /// # Shapes
    /// Output: `[k, k, c]`, or `[m, n, c]` if [`Full`](Truncation::Full).
    pub fn diagonal(&self) -> Tensor<3> {
        let ([rows, cols], [k, c]) = ([self.u.dims()[1], self.v.dims()[1]], self.s.dims());
        let tubes = self.s.clone().unsqueeze_dim::<3>(1);
        let zeros = Tensor::zeros([rows, cols, c], (&tubes.device(), tubes.dtype()));
        zeros.slice_assign([0..k, 0..k, 0..c], eye(k, &tubes) * tubes)
    }

    /// `u * s * vᵀ`: the tensor, or its approximation.
    ///
    /// # Shapes
    /// Output: `[m, n, c]`.
    pub fn reconstruct(&self) -> Tensor<3> {
        let (transform, layout) = (&self.transform, self.transform.layout());
        let [u, s, v] =
            [self.u.clone(), self.diagonal(), self.v.clone()].map(|factor| transform.slices_of(factor));
        transform.tensor_of(layout.multiply_by_adjoint(layout.multiply(u, s), v))
    }
}

/// The SVD of a stack of transformed slices, itself in the transformed domain.
pub(crate) struct SliceSvd {
    /// `[c, m, k]`.
    pub u: Tensor<3>,
    /// `[c, n, k]`.
    pub v: Tensor<3>,
    /// `k` values for each stored slice.
    values: Vec<Vec<f64>>,
    pub spectrum: Spectrum,
}

impl SliceSvd {
    pub fn new(slices: &Tensor<3>, transform: &Transform, truncation: Truncation) -> Result<Self> {
        let [_, m, n] = slices.dims();
        match truncation {
            Truncation::Rank(rank) => check_count("the tubal rank", rank, m.min(n))?,
            Truncation::Energy(share) if !(share > 0.0 && share <= 1.0) => {
                return Err(Error::parameter("the share of energy", share, "above 0 and at most 1"));
            }
            _ => {}
        }
        let vectors =
            if truncation == Truncation::Full { ComputeSvdVectors::Full } else { ComputeSvdVectors::Thin };
        let factored = Factorization::Svd(vectors).of(slices, transform.layout())?;
        let (mut u, mut v, mut values) =
            (factored.factors[0].clone(), factored.factors[1].clone(), factored.values);

        let rank = match truncation {
            Truncation::Full | Truncation::Thin => None,
            Truncation::Rank(rank) => Some(rank),
            Truncation::Energy(share) => {
                let cutoff = Spectrum::new(&values, slices, transform).energy_cutoff(share);
                values.iter_mut().flatten().filter(|value| **value < cutoff).for_each(|value| *value = 0.0);
                let ranks = values.iter().map(|slice| slice.iter().filter(|value| **value > 0.0).count());
                Some(ranks.fold(1, usize::max))
            }
        };
        if let Some(rank) = rank {
            values.iter_mut().for_each(|slice| slice.truncate(rank));
            (u, v) = (u.narrow(2, 0, rank), v.narrow(2, 0, rank));
        }
        Ok(Self { u, v, spectrum: Spectrum::new(&values, slices, transform), values })
    }

    /// Its factors in the original domain.
    pub(super) fn into_tensors(self, transform: &Transform) -> TSvd {
        let layout = transform.layout();
        let diagonal = self.map_values(|place, value| if layout.is_imaginary(place) { 0.0 } else { value });
        TSvd {
            s: transform.tensor_of(diagonal).squeeze_dim(0),
            u: transform.tensor_of(self.u),
            v: transform.tensor_of(self.v),
            spectrum: self.spectrum,
            transform: transform.clone(),
        }
    }

    /// `[m, n, c]`: the tensor with every singular value lowered by `threshold`, but not below 0.
    pub fn lowered(self, threshold: f64, transform: &Transform) -> Tensor<3> {
        let rank = self.spectrum.count_above(threshold).max(1);
        let values = self.map_values(|_, value| (value - threshold).max(0.0));
        let [u, values, v] = [self.u, values, self.v].map(|factor| factor.narrow(2, 0, rank));
        transform.tensor_of(transform.layout().multiply_by_adjoint(u * values, v))
    }

    /// `[c, 1, k]`: `change(place, value)` for each singular value, ready to scale columns.
    pub fn map_values(&self, change: impl Fn(usize, f64) -> f64) -> Tensor<3> {
        let shape = [self.values.len(), 1, self.values[0].len()];
        let places = self.values.iter().enumerate();
        let changed = places.flat_map(|(place, slice)| slice.iter().map(move |value| (place, *value)));
        let data = TensorData::new(changed.map(|(place, value)| change(place, value)).collect(), shape);
        Tensor::from_data(data, (&self.u.device(), self.u.dtype()))
    }
}
