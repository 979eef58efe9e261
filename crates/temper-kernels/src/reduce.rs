//! Reductions of a tensor to one number on the host, for checks and shortcuts.

use burn::tensor::Tensor;

use crate::simd::Isa;
use crate::{HostTensor, on_host, threads};

/// Whether every value of `tensor`, of any shape, is finite and within `low..=high`.
/// On a GPU this waits for the device.
pub fn all_within<const D: usize>(tensor: &Tensor<D>, low: f64, high: f64) -> bool {
    let tensor = tensor.clone().without_autodiff();
    if on_host(&tensor) {
        let (values, isa) = (HostTensor::new(tensor), Isa::current());
        let (low, high) = ((low as f32).max(f32::MIN), (high as f32).min(f32::MAX));
        let inside = |chunk: &[f32]| {
            isa.vectorize(
                #[inline(always)]
                || chunk.iter().fold(true, |all, value| all & (low <= *value) & (*value <= high)),
            )
        };
        return threads::map(values.chunks(threads::stream_chunk(values.len())), inside)
            .into_iter()
            .all(|all| all);
    }
    let mut inside = tensor.clone().is_finite();
    if low.is_finite() {
        inside = inside.bool_and(tensor.clone().greater_equal_elem(low));
    }
    if high.is_finite() {
        inside = inside.bool_and(tensor.lower_equal_elem(high));
    }
    // Without autotune, wgpu runs `all` as one serial loop, which Mesa's software driver cuts short.
    inside.bool_not().float().sum().into_scalar::<f64>() == 0.0
}

/// The sum of the squares of `values`, to about `f32` precision whatever their number.
pub fn sum_of_squares(values: &[f32]) -> f64 {
    const LANES: usize = 64;
    Isa::current().vectorize(
        #[inline(always)]
        || {
            let mut total = 0.0;
            for block in values.chunks(256 * LANES) {
                let (rows, rest) = block.as_chunks::<LANES>();
                let mut sums = [0.0f32; LANES];
                for row in rows {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
                }
                total += sums.iter().map(|sum| f64::from(*sum)).sum::<f64>();
                total += rest.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>();
            }
            total
        },
    )
}
