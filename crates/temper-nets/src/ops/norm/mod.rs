//! Batch norm and ReLU in one operation.

mod kernel;
mod sums;

use burn::nn::BatchNorm;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use kernel::Normalize;
use sums::statistics;
use temper_kernels::simd::Isa;
use temper_kernels::{HostTensor, apply, on_host};

/// `relu(norm.forward(..))` over the last axis. In training it uses the batch's statistics and
/// updates the running ones, as Burn's layer does: with the biased variance.
///
/// # Shapes
/// `features` and the output: `[..., channels]`.
///
/// # Panics
/// If `norm` has another number of channels.
pub fn batch_norm_relu<const D: usize>(norm: &BatchNorm, features: Tensor<D>) -> Tensor<D> {
    let (gamma, channels, dtype) = (norm.gamma.val(), features.dims()[D - 1], features.dtype());
    assert_eq!(
        [channels],
        gamma.dims(),
        "the features and the batch norm differ in their number of channels"
    );
    if !on_host(&features) || !on_host(&gamma) {
        return relu(norm.forward(features.cast(gamma.dtype()).swap_dims(1, D - 1)))
            .swap_dims(1, D - 1)
            .cast(dtype);
    }
    let (isa, training) = (Isa::current(), features.is_autodiff() && norm.training.is_enabled());
    let running = [&norm.running_mean, &norm.running_var];
    let [mean, variance] = if training {
        let statistics = statistics(isa, &HostTensor::new(features.clone()), channels);
        for (running, batch) in running.into_iter().zip(&statistics) {
            let (old, rate) = (running.value_sync(), norm.momentum as f32);
            let new: Vec<f32> = HostTensor::new(old.clone())
                .iter()
                .zip(batch)
                .map(|(old, batch)| (1.0 - rate) * old + rate * batch)
                .collect();
            running.update(Tensor::from_data(&new[..], (&old.device(), old.dtype())));
        }
        statistics
    } else {
        running.map(|running| HostTensor::new(running.value()).to_vec())
    };
    let precision = variance.iter().map(|variance| (variance + norm.epsilon as f32).sqrt().recip()).collect();
    apply(
        Normalize { isa, training, mean, precision },
        &[features, gamma.unsqueeze(), norm.beta.val().unsqueeze()],
    )
}
