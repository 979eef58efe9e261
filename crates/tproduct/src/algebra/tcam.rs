//! TCAM (Mor et al. 2022): principal components for samples that are features over time, or any other tubes.

use burn::tensor::{IndexingUpdateOp, Int, Tensor};

use super::SliceSvd;
use crate::error::{check_alike, check_count, check_finite};
use crate::{Error, Result, Transform, Truncation};

/// How many components a [`Tcam`] keeps. Those without any variance are never kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Components {
    /// At most this many.
    Count(usize),
    /// As few as explain this share (above 0, at most 1) of the variance.
    Variance(f64),
}

/// The directions in which samples vary most. They are the singular vectors of the centred samples' transformed slices,
/// ordered by their singular values over all slices together.
///
/// ```
/// # use burn::tensor::{Device, Distribution, Tensor};
/// # use tproduct::{Components, Tcam, Transform};
/// // 30 patients, with 12 measurements at each of 6 visits.
/// let patients = Tensor::random([30, 12, 6], Distribution::Default, &Device::default());
/// let tcam = Tcam::fit(patients.clone(), &Transform::dct(6)?, Components::Count(2))?;
/// assert_eq!(tcam.scores(patients)?.dims(), [30, 2]);
/// # Ok::<(), tproduct::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tcam {
    transform: Transform,
    /// `[1, features, c]`.
    mean: Tensor<3>,
    /// `[c, features, k]`: each slice's leading right singular vectors.
    directions: Tensor<3>,
    /// Each component's place among the `c · k` directions.
    places: Vec<usize>,
    singular_values: Vec<f64>,
    total_variation: f64,
}

impl Tcam {
    /// Finds the components of `samples`, `[samples, features, c]`.
    ///
    /// # Errors
    /// If `samples` is not finite, its tubes have another length than the transform's, or all samples are the same; if
    /// `components` is out of range; and under the Fourier transform, whose components would be complex.
    pub fn fit(samples: Tensor<3>, transform: &Transform, components: Components) -> Result<Self> {
        transform.check_tubes("the samples", &samples)?;
        check_finite("the samples", &samples)?;
        if transform.layout().pairs > 0 {
            return Err(Error::parameter(
                "TCAM's transform",
                transform.name(),
                "a real one, such as the DCT",
            ));
        }
        let samples = samples.without_autodiff();
        // Measured from the first sample, a feature that never changes is centred to exactly 0.
        let first = samples.clone().narrow(0, 0, 1);
        let offsets = samples - first.clone();
        let mean_offset = offsets.clone().mean_dim(0);
        let svd =
            SliceSvd::new(&transform.slices_of(offsets - mean_offset.clone()), transform, Truncation::Thin)?;

        let slices = svd.spectrum.singular_values().iter().enumerate();
        let mut found = Vec::from_iter(slices.flat_map(|(slice, values)| {
            values.iter().enumerate().map(move |(number, value)| (slice, number, *value))
        }));
        let total_variation = found.iter().map(|(.., value)| value * value).sum();
        let floor = svd.spectrum.noise_floor();
        found.retain(|(.., value)| *value > floor);
        found.sort_by(|a, b| b.2.total_cmp(&a.2));
        match components {
            Components::Count(count) => {
                check_count("the number of components", count, usize::MAX)?;
                found.truncate(count);
            }
            Components::Variance(share) if share > 0.0 && share <= 1.0 => {
                let cutoff = svd.spectrum.energy_cutoff(share);
                found.retain(|(.., value)| *value >= cutoff);
            }
            Components::Variance(share) => {
                return Err(Error::parameter("the share of the variance", share, "above 0 and at most 1"));
            }
        }
        let Some(per_slice) = found.iter().map(|(_, number, _)| number + 1).max() else {
            return Err(Error::parameter("the samples' variance", 0, "above 0"));
        };
        Ok(Self {
            transform: transform.clone(),
            mean: first + mean_offset,
            directions: svd.v.narrow(2, 0, per_slice),
            places: found.iter().map(|(slice, number, _)| slice * per_slice + number).collect(),
            singular_values: found.iter().map(|(.., value)| *value).collect(),
            total_variation,
        })
    }

    /// Where `samples`, `[samples, features, c]`, lie along each component: `[samples, components]`. As in PCA, a
    /// component's sign is arbitrary, and its scores on the fitted samples have its singular value as their norm.
    ///
    /// # Errors
    /// If `samples` is not finite, or differs from the fitted ones in its features, tubes, type or device.
    pub fn scores(&self, samples: Tensor<3>) -> Result<Tensor<2>> {
        self.transform.check_tubes("the samples", &samples)?;
        let features = self.mean.dims()[1];
        if samples.dims()[1] != features {
            return Err(Error::shape(
                "the samples",
                &samples.dims(),
                format!("must have {features} features"),
            ));
        }
        check_alike(&samples, &self.mean)?;
        check_finite("the samples", &samples)?;
        let slices = self.transform.slices_of(samples - self.mean.clone());
        Ok(self.pick(self.transform.layout().multiply(slices, self.directions.clone())))
    }

    /// The samples, `[samples, features, c]`, that have these `scores`, `[samples, components]`, and no other variation.
    ///
    /// # Errors
    /// If `scores` is empty, has another number of components, or another type or device than the fitted samples.
    pub fn reconstruct(&self, scores: Tensor<2>) -> Result<Tensor<3>> {
        let [samples, components] = scores.dims();
        if samples == 0 || components != self.places.len() {
            let need = format!("must have a row of {} components for each sample", self.places.len());
            return Err(Error::shape("the scores", &scores.dims(), need));
        }
        check_alike(&scores.clone().unsqueeze(), &self.mean)?;
        let [c, _, per_slice] = self.directions.dims();
        let zeros = Tensor::<2>::zeros([samples, c * per_slice], (&scores.device(), scores.dtype()));
        let all = zeros.select_assign(1, self.indices(), scores, IndexingUpdateOp::Add);
        let by_slice = all.reshape([samples, c, per_slice]).swap_dims(0, 1);
        let slices = self.transform.layout().multiply_by_adjoint(by_slice, self.directions.clone());
        Ok(self.transform.tensor_of(slices) + self.mean.clone())
    }

    /// Each feature's weight in each component: `[features, components]`, with columns of norm 1.
    pub fn loadings(&self) -> Tensor<2> {
        self.pick(self.directions.clone())
    }

    /// For each component, the row of the transform that is its course along the tube. Under the DCT, row 0 is constant.
    pub fn slices(&self) -> Vec<usize> {
        self.places.iter().map(|place| place / self.directions.dims()[2]).collect()
    }

    /// The components' singular values, in descending order.
    pub fn singular_values(&self) -> &[f64] {
        &self.singular_values
    }

    /// The share of the transformed samples' variance that each component explains.
    pub fn explained_variance(&self) -> Vec<f64> {
        self.singular_values.iter().map(|value| value * value / self.total_variation).collect()
    }

    /// The components' columns of `[c, rows, k]`, as `[rows, components]`.
    fn pick(&self, by_slice: Tensor<3>) -> Tensor<2> {
        by_slice.swap_dims(0, 1).flatten::<2>(1, 2).select(1, self.indices())
    }

    fn indices(&self) -> Tensor<1, Int> {
        let places = Vec::from_iter(self.places.iter().map(|place| *place as i64));
        Tensor::from_data(places.as_slice(), &self.mean.device())
    }
}
