//! Singular value thresholding of a tensor that changes little from call to call.
//!
//! Only the values above the threshold matter. So the directions of the last call, and a few spare ones, are carried
//! over and refined by one round of power iteration. A full SVD is taken whenever they may be too few.

use burn::tensor::Tensor;

use crate::algebra::SliceSvd;
use crate::{Result, Transform, Truncation};

/// Directions that are followed beyond those above the threshold.
const SPARE: usize = 6;

pub(super) struct Shrinker<'a> {
    transform: &'a Transform,
    /// `[c, n, k]`, unless so many are needed that a full SVD is as fast.
    directions: Option<Tensor<3>>,
}

pub(super) struct Shrunk {
    pub tensor: Tensor<3>,
    pub rank: usize,
    /// Whether it comes from a full SVD.
    pub is_exact: bool,
}

impl<'a> Shrinker<'a> {
    pub fn new(transform: &'a Transform) -> Self {
        Self { transform, directions: None }
    }

    /// Makes the next call take a full SVD.
    pub fn forget(&mut self) {
        self.directions = None;
    }

    pub fn shrink(&mut self, tensor: Tensor<3>, threshold: f64) -> Result<Shrunk> {
        let slices = self.transform.slices_of(tensor);
        let [_, m, n] = slices.dims();
        let followed = self
            .directions
            .take()
            .map(|known| SliceSvd::along(&slices, known, self.transform, Truncation::Thin));
        let followed =
            followed.transpose()?.filter(|svd| svd.spectrum.count_above(threshold) + 2 <= svd.v.dims()[2]);
        let is_exact = followed.is_none();
        let svd = followed.map_or_else(|| SliceSvd::new(&slices, self.transform, Truncation::Thin), Ok)?;

        let wanted = svd.spectrum.count_above(threshold) + SPARE;
        if 2 * wanted <= m.min(n) {
            self.directions = Some(svd.v.clone().narrow(2, 0, wanted.min(svd.v.dims()[2])));
        }
        let rank = svd.spectrum.count_above(threshold + svd.spectrum.noise_floor());
        Ok(Shrunk { tensor: svd.lowered(threshold, self.transform), rank, is_exact })
    }
}
