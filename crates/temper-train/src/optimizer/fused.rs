//! The updates on the CPU backends, in one pass over memory and with no allocation.
//!
//! The new weight overwrites the gradient, which is in the cache and has no other owner. Snapshots
//! of the model keep the old one.

use burn::tensor::{DType, Tensor, TensorData};
use temper_kernels::simd::Isa;
use temper_kernels::{HostTensor, threads};

use super::{Optimizer, Update};

/// Returns the new weight, and brings `moments` up to date.
pub(super) fn apply<const D: usize>(
    update: Update,
    weight: Tensor<D>,
    gradient: Tensor<D>,
    moments: &mut Vec<Tensor<1>>,
) -> Tensor<D> {
    let (device, isa) = (weight.device(), Isa::current());
    let (weight, mut next) = (HostTensor::new(weight), gradient.into_data());
    let mut kept: Vec<TensorData> = moments.drain(..).map(Tensor::into_data).collect();

    let chunk = threads::stream_chunk(weight.len());
    if chunk >= weight.len() {
        let mut moments = Vec::from_iter(kept.iter_mut().map(floats));
        isa.vectorize(
            #[inline(always)]
            || overwrite(update, &weight, floats(&mut next), &mut moments),
        );
    } else {
        in_parts(isa, update, chunk, &weight, floats(&mut next), &mut kept);
    }
    moments.extend(kept.into_iter().map(|moment| Tensor::from_data(moment, (&device, DType::F32))));
    Tensor::from_data(next, (&device, DType::F32))
}

fn in_parts(
    isa: Isa,
    update: Update,
    chunk: usize,
    weight: &[f32],
    next: &mut [f32],
    kept: &mut [TensorData],
) {
    let mut moment_parts: Vec<_> = kept.iter_mut().map(|moment| floats(moment).chunks_mut(chunk)).collect();
    let parts = weight.chunks(chunk).zip(next.chunks_mut(chunk));
    let parts =
        parts.map(|part| (part, moment_parts.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    threads::for_each(parts, |((weights, slots), mut moments)| {
        isa.vectorize(
            #[inline(always)]
            || overwrite(update, weights, slots, &mut moments),
        );
    });
}

fn floats(data: &mut TensorData) -> &mut [f32] {
    data.as_mut_slice().expect("a gradient and its moments have their weight's type")
}

/// Each slot holds a gradient before, and the new weight after.
#[inline(always)]
fn overwrite(update: Update, weights: &[f32], slots: &mut [f32], moments: &mut [&mut [f32]]) {
    let rate = update.rate as f32;
    let decay = update.rule.decay().in_gradient as f32;
    let kept = (1.0 - update.rate * update.rule.decay().apart) as f32;
    let pairs = weights.iter().zip(slots);
    match (update.rule, moments) {
        (Optimizer::Sgd { .. }, []) => {
            for (weight, slot) in pairs {
                *slot = weight - rate * (*slot + decay * weight);
            }
        }
        (Optimizer::Sgd { momentum, nesterov, .. }, [velocities]) => {
            let momentum = momentum as f32;
            for ((weight, slot), velocity) in pairs.zip(velocities.iter_mut()) {
                let gradient = *slot + decay * weight;
                *velocity = flushed(momentum * *velocity + gradient);
                *slot = weight - rate * if nesterov { gradient + momentum * *velocity } else { *velocity };
            }
        }
        (
            Optimizer::Adam { betas: [first, second], epsilon, .. }
            | Optimizer::AdamW { betas: [first, second], epsilon, .. },
            [means, squares],
        ) => {
            let (rate, unbias) =
                ((update.rate / update.warmth(first)) as f32, update.warmth(second).sqrt().recip() as f32);
            let [first, new_first, second, new_second, epsilon] =
                [first, 1.0 - first, second, 1.0 - second, epsilon].map(|value| value as f32);
            for (((weight, slot), mean), square) in pairs.zip(means.iter_mut()).zip(squares.iter_mut()) {
                let gradient = *slot + decay * weight;
                *mean = flushed(first * *mean + new_first * gradient);
                *square = flushed(second * *square + new_second * gradient * gradient);
                *slot = kept * weight - rate * *mean / (square.sqrt() * unbias + epsilon);
            }
        }
        _ => unreachable!("a rule has as many moments as `Optimizer::moments` says"),
    }
}

/// A dead unit's moments decay into subnormal numbers, on which some processors are very slow.
#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0.0 } else { value }
}
