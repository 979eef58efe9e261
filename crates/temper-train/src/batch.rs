//! Which samples a step sees.

use burn::tensor::{DType, Device, Int, Tensor};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use temper_kernels::{Buffer, HostTensor, on_host, threads};

/// `0..len` in an order that depends only on `seed`.
pub fn shuffled(len: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    order
}

/// `forward` on any number of samples, a few hundred at a time and without a graph, so that memory does
/// not grow with them.
///
/// # Shapes
/// `inputs`: `[samples, ...]`, with at least one. `forward` keeps the first axis.
pub fn in_batches<const D: usize, const OUT: usize>(
    inputs: &Tensor<D>,
    mut forward: impl FnMut(Tensor<D>) -> Tensor<OUT>,
) -> Tensor<OUT> {
    let Ok(outputs) = try_in_batches(inputs, |batch| Ok::<_, std::convert::Infallible>(forward(batch)));
    outputs
}

/// [`in_batches`] for a `forward` that may fail.
pub fn try_in_batches<const D: usize, const OUT: usize, E>(
    inputs: &Tensor<D>,
    mut forward: impl FnMut(Tensor<D>) -> Result<Tensor<OUT>, E>,
) -> Result<Tensor<OUT>, E> {
    const BATCH_SIZE: usize = 256;
    let inputs = inputs.clone().without_autodiff();
    let samples = inputs.dims()[0];
    let part = |first: usize| {
        forward(inputs.clone().narrow(0, first, BATCH_SIZE.min(samples - first)))
            .map(Tensor::without_autodiff)
    };
    Ok(Tensor::cat((0..samples).step_by(BATCH_SIZE).map(part).collect::<Result<_, E>>()?, 0))
}

/// The samples of one step.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Their numbers, from 0.
    pub samples: &'a [usize],
    /// A seed for this step's augmentation, which is the same after a resume.
    pub seed: u64,
}

impl Batch<'_> {
    /// This batch's part of `data`.
    ///
    /// # Shapes
    /// `data`: `[samples, ...]`. Output: `[batch, ...]`.
    pub fn of<const D: usize>(&self, data: &Tensor<D>) -> Tensor<D> {
        let device = data.device();
        if !on_host(data) || data.is_autodiff() && data.is_tracked() {
            return data.clone().select(0, self.indices(&device));
        }
        let (mut shape, values) = (data.dims(), HostTensor::new(data.clone()));
        let (values, len) = (&*values, values.len() / shape[0]);
        shape[0] = self.samples.len();
        let mut rows = Buffer::dirty(shape[0] * len);
        // Each thread fetches the samples that it is likely to work on next.
        let share = threads::stream_chunk(rows.len()).div_ceil(len);
        threads::for_each(rows.chunks_mut(share * len).zip(self.samples.chunks(share)), |(rows, samples)| {
            rows.chunks_mut(len)
                .zip(samples)
                .for_each(|(row, sample)| row.copy_from_slice(&values[sample * len..][..len]));
        });
        Tensor::from_data(rows.into_data(shape), (&device, DType::F32))
    }

    /// This batch's part of `labels`.
    ///
    /// # Shapes
    /// `labels`: `[samples]`. Output: `[batch]`.
    pub fn labels(&self, labels: &Tensor<1, Int>) -> Tensor<1, Int> {
        labels.clone().select(0, self.indices(&labels.device()))
    }

    fn indices(&self, device: &Device) -> Tensor<1, Int> {
        let indices: Vec<i32> = self.samples.iter().map(|sample| *sample as i32).collect();
        Tensor::from_data(indices.as_slice(), device)
    }
}
