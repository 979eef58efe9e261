//! Batch norm and ReLU in one operation.

mod kernel;
mod sums;

use burn::nn::BatchNorm;
use burn::tensor::activation::relu;
use burn::tensor::{DType, Tensor, TensorData};
use kernel::Normalize;
pub(super) use sums::{per_block, statistics};
use temper_kernels::simd::Isa;
use temper_kernels::{HostTensor, Input, apply, on_host};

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
    let training = features.is_autodiff() && norm.training.is_enabled();
    let measured = training.then(|| statistics(Isa::current(), &HostTensor::new(features.clone()), channels));
    let [mean, precision] = standardization(norm, measured);
    let kernel = Normalize { isa: Isa::current(), training, mean, precision };
    apply(kernel, [Input::from(features), gamma.into(), norm.beta.val().into()])
}

/// Each channel's mean, and one over its standard deviation. In training they follow from the batch's
/// `measured` mean and variance, which move the running ones.
pub(super) fn standardization(norm: &BatchNorm, measured: Option<[Vec<f32>; 2]>) -> [Vec<f32>; 2] {
    let running = [&norm.running_mean, &norm.running_var];
    let [mean, variance] = if let Some(statistics) = measured {
        let old = running.map(|running| running.value_sync());
        let rate = norm.momentum as f32;
        for ((running, old), batch) in running.into_iter().zip(old).zip(&statistics) {
            let (device, old) = (old.device(), HostTensor::new(old));
            let new =
                Vec::from_iter(old.iter().zip(batch).map(|(old, batch)| (1.0 - rate) * old + rate * batch));
            running.update(Tensor::from_data(TensorData::new(new, [old.len()]), (&device, DType::F32)));
        }
        statistics
    } else {
        running.map(|running| HostTensor::new(running.value()).to_vec())
    };
    [mean, variance.iter().map(|variance| (variance + norm.epsilon as f32).sqrt().recip()).collect()]
}
