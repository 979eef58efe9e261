//! Singular values, and the ranks and norms that follow from them.

use burn::tensor::Tensor;
use faer::linalg::svd::ComputeSvdVectors;

use super::factor::{Factorization, epsilon};
use crate::error::check_non_negative;
use crate::{Result, Transform};

/// The singular values of all transformed slices of `a`, computed on the host.
///
/// # Shapes
/// `a`: `[m, n, c]`.
///
/// # Errors
/// If `a` is empty or not finite, or its tubes have another length than the transform's.
///
/// # Example
/// ```
/// # use burn::tensor::Device;
/// # use tproduct::{Transform, identity, spectrum};
/// let dct = Transform::dct(5)?;
/// let spectrum = spectrum(identity(3, &dct, &Device::default())?, &dct)?;
/// assert_eq!(spectrum.multi_rank(), [3; 5]);
/// assert!((spectrum.stable_rank() - 15.0).abs() < 1e-4);
/// # Ok::<(), tproduct::Error>(())
/// ```
pub fn spectrum(a: Tensor<3>, transform: &Transform) -> Result<Spectrum> {
    Spectrum::of_slices(&transform.to_slices(a.detach())?, transform)
}

/// The singular values of a tensor's transformed slices.
#[derive(Clone, Debug)]
pub struct Spectrum {
    values: Vec<Vec<f64>>,
    energy_gain: f64,
    tolerance: f64,
}

impl Spectrum {
    pub(crate) fn of_slices(slices: &Tensor<3>, transform: &Transform) -> Result<Self> {
        let factored = Factorization::Svd(ComputeSvdVectors::No).of(slices, transform.layout())?;
        Ok(Self::new(&factored.values, slices, transform))
    }

    /// `stored` are the singular values of `slices`, in their order of storage.
    pub(super) fn new(stored: &[Vec<f64>], slices: &Tensor<3>, transform: &Transform) -> Self {
        let mut values = vec![Vec::new(); stored.len()];
        for (place, slice) in stored.iter().enumerate() {
            values[transform.layout().row_at(place)].clone_from(slice);
        }
        let [c, m, n] = slices.dims();
        let rounding_errors = m.max(n) as f64 + (c as f64).sqrt();
        Self {
            values,
            energy_gain: transform.energy_gain(),
            tolerance: rounding_errors * epsilon(slices.dtype()),
        }
    }

    /// For each row of `M` (each frequency, under Fourier), its slice's values in descending order.
    pub fn singular_values(&self) -> &[Vec<f64>] {
        &self.values
    }

    /// Counts values up to `tolerance` times the spectral norm as zero in the ranks. The default is
    /// `max(m, n) + √c` times the element type's machine epsilon.
    ///
    /// # Errors
    /// If `tolerance` is negative or not finite.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        check_non_negative("the tolerance", tolerance)?;
        Ok(Self { tolerance, ..self })
    }

    /// The largest value that counts as zero.
    pub(crate) fn noise_floor(&self) -> f64 {
        self.tolerance * self.spectral_norm()
    }

    /// The rank of each transformed slice.
    pub fn multi_rank(&self) -> Vec<usize> {
        let floor = self.noise_floor();
        self.values.iter().map(|slice| slice.iter().filter(|value| **value > floor).count()).collect()
    }

    /// The largest rank of a transformed slice.
    pub fn tubal_rank(&self) -> usize {
        self.count_above(self.noise_floor())
    }

    /// The most values above `floor` in any slice.
    pub(crate) fn count_above(&self, floor: f64) -> usize {
        self.values.iter().map(|slice| slice.partition_point(|value| *value > floor)).max().unwrap_or(0)
    }

    /// The largest singular value of any slice.
    pub fn spectral_norm(&self) -> f64 {
        self.values.iter().flatten().copied().fold(0.0, f64::max)
    }

    /// The tubal nuclear norm: the sum of all singular values, over `‖M‖²_F / c`. That divisor is 1
    /// for an orthonormal transform, and `c` for Fourier, as in Lu's toolbox.
    pub fn nuclear_norm(&self) -> f64 {
        self.values.iter().flatten().sum::<f64>() / self.energy_gain
    }

    /// The sum of the squared singular values over the largest of them, or 0 for a zero tensor. For
    /// an orthonormal transform, that is the squared Frobenius norm over the squared spectral norm.
    pub fn stable_rank(&self) -> f64 {
        let largest = self.spectral_norm().max(f64::MIN_POSITIVE);
        self.values.iter().flatten().map(|value| (value / largest).powi(2)).sum()
    }

    /// The smallest value that must be kept, with all larger ones, to keep `share` of the energy.
    pub(super) fn energy_cutoff(&self, share: f64) -> f64 {
        let (floor, largest) = (self.noise_floor(), self.spectral_norm());
        let mut descending: Vec<f64> =
            self.values.iter().flatten().copied().filter(|value| *value > floor).collect();
        descending.sort_by(|a, b| b.total_cmp(a));
        let mut droppable = (1.0 - share) * self.stable_rank();
        let needed = descending.into_iter().rfind(|value| {
            droppable -= (value / largest).powi(2);
            droppable < 0.0
        });
        needed.unwrap_or(largest)
    }
}
