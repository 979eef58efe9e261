//! The soft bound on the norms of a network's weights.

use burn::tensor::Tensor;
use temper_kernels::{HostTensor, on_host, sum_of_squares};

use crate::error::check_non_negative;
use crate::{Result, TLinear, TNet};

/// Adds `strength · (‖W‖_F − bound)²` to a loss for each weight whose norm exceeds `bound`.
#[derive(Clone, Copy, Debug)]
pub struct NormBound {
    bound: f64,
    strength: f64,
}

impl NormBound {
    /// A bound and the strength with which it is enforced.
    ///
    /// # Errors
    /// If either is negative or not finite.
    pub fn new(bound: f64, strength: f64) -> Result<Self> {
        check_non_negative("the norm bound", bound)?;
        check_non_negative("the norm bound's strength", strength)?;
        Ok(Self { bound, strength })
    }

    /// The penalty, of shape `[1]`, for every layer of `net` and for its head.
    pub fn penalty(&self, net: &TNet) -> Tensor<1> {
        let head = net.stored_head();
        let of_head = (!self.surely_holds([head.clone()])).then(|| self.excess(head.clone().square().sum()));
        total(net.layers().iter().filter_map(|layer| self.of_layer(layer)).chain(of_head), &head)
    }

    /// The penalty, of shape `[1]`, for one layer.
    pub fn layer_penalty(&self, layer: &TLinear) -> Tensor<1> {
        total(self.of_layer(layer).into_iter(), &layer.stored()[0].val())
    }

    fn of_layer(&self, layer: &TLinear) -> Option<Tensor<1>> {
        // Under an orthonormal transform, the product of the factors' norms bounds the weight's.
        let idle = layer.transform().is_orthonormal()
            && self.surely_holds(layer.stored().iter().map(|factor| factor.val()));
        (!idle).then(|| self.excess(layer.squared_norm()))
    }

    /// Whether a look at CPU tensors shows that no penalty, and so no graph, is needed.
    fn surely_holds(&self, factors: impl IntoIterator<Item = Tensor<3>>) -> bool {
        let squared_norm = |factor: Tensor<3>| {
            if on_host(&factor) { sum_of_squares(&HostTensor::new(factor)) } else { f64::INFINITY }
        };
        self.strength == 0.0 || factors.into_iter().map(squared_norm).product::<f64>().sqrt() <= self.bound
    }

    fn excess(&self, squared_norm: Tensor<1>) -> Tensor<1> {
        // The floor keeps the root's gradient finite at a zero weight.
        let norm = squared_norm.clamp_min(f32::MIN_POSITIVE).sqrt();
        (norm - self.bound).clamp_min(0.0).square() * self.strength
    }
}

fn total(terms: impl Iterator<Item = Tensor<1>>, like: &Tensor<3>) -> Tensor<1> {
    terms.reduce(Tensor::add).unwrap_or_else(|| Tensor::zeros([1], (&like.device(), like.dtype())))
}
