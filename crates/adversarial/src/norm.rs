//! The norms, with the random start, step and projection that training takes on tensors. In L1 it steps on the host.

use burn::tensor::{Distribution, Tensor};

/// How the size of a sample's perturbation is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// The largest change of any value.
    Linf,
    /// The Euclidean length of the change.
    L2,
    /// The sum of all values' changes, which favours a few large ones.
    L1,
}

impl Norm {
    /// The size of each sample.
    ///
    /// # Shapes
    /// `values`: `[batch, ...]`. Output: `[batch]`.
    pub fn of<const D: usize>(self, values: Tensor<D>) -> Tensor<1> {
        let rows = rows(values);
        let peaks = rows.clone().abs().max_dim(1);
        let sizes = match self {
            Self::Linf => peaks,
            Self::L2 => peaks.clone() * lengths(rows / or_one(peaks)),
            Self::L1 => rows.abs().sum_dim(1),
        };
        sizes.squeeze_dim(1)
    }

    /// The size of a change of 1 to each of so many `values`.
    pub fn of_ones(self, values: usize) -> f64 {
        match self {
            Self::Linf => 1.0,
            Self::L2 => (values as f64).sqrt(),
            Self::L1 => values as f64,
        }
    }

    /// The step of size 1 that gains most along `gradient`, or none where that is zero.
    pub(crate) fn steepest<const D: usize>(self, gradient: Tensor<D>) -> Tensor<D> {
        if self == Self::Linf {
            return gradient.sign();
        }
        let (shape, rows) = (gradient.shape(), rows(gradient));
        // Scaled by its largest value first, even a gradient of 1e-30 has a length.
        let rows = rows.clone() / or_one(rows.abs().max_dim(1));
        (rows.clone() / or_one(lengths(rows))).reshape(shape)
    }

    /// The point nearest to `point` within `radius` of `centre`.
    pub(crate) fn project<const D: usize>(
        self,
        point: Tensor<D>,
        centre: Tensor<D>,
        radius: f64,
    ) -> Tensor<D> {
        if self == Self::Linf {
            return point.max_pair(centre.clone() - radius).min_pair(centre + radius);
        }
        let offsets = rows(point - centre.clone());
        let excess = (self.of(offsets.clone()) / radius).clamp_min(1.0).unsqueeze_dim(1);
        (offsets / excess).reshape(centre.shape()) + centre
    }

    /// A point uniform in the ball of radius 1, or in L1 a normal one, for each sample of `like`, from Burn's generator.
    pub(crate) fn draw<const D: usize>(self, like: &Tensor<D>) -> Tensor<D> {
        let (shape, device, dtype) = (like.dims(), like.device(), like.dtype());
        let size: usize = shape[1..].iter().product();
        let random = |width: usize, distribution| {
            Tensor::<2>::random([shape[0], width], distribution, (&device, dtype))
        };
        let points = match self {
            Self::Linf => random(size, Distribution::Uniform(-1.0, 1.0)),
            // A point uniform on a sphere, less two of its coordinates, is uniform in the ball.
            Self::L2 => self.steepest(random(size + 2, Distribution::Normal(0.0, 1.0))).narrow(1, 0, size),
            // It is projected, which leaves a few large changes.
            Self::L1 => random(size, Distribution::Normal(0.0, 1.0)),
        };
        points.reshape(shape)
    }
}

fn rows<const D: usize>(values: Tensor<D>) -> Tensor<2> {
    let dims = values.dims();
    values.reshape([dims[0], dims[1..].iter().product()])
}

fn lengths(rows: Tensor<2>) -> Tensor<2> {
    rows.square().sum_dim(1).sqrt()
}

fn or_one(divisors: Tensor<2>) -> Tensor<2> {
    divisors.clone().mask_fill(divisors.equal_elem(0.0), 1.0)
}
