//! Max-pooling, and the mean over all positions.

use burn::tensor::module::max_pool2d;
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::simd::{Isa, Lanes, Vectorized};
use temper_kernels::{Buffer, HostTensor, Kernel, apply, on_host, threads};

use super::{Window, channels_first, channels_last};

/// The largest value in each window of `size × size`. Padding never wins, and of equal values the first does.
///
/// # Shapes
/// `features`: `[batch, height, width, channels]`. Output: `[batch, height′, width′, channels]`.
///
/// # Panics
/// If the window does not fit, or its padding is more than half its size.
pub fn max_pool(features: Tensor<4>, size: usize, window: Window) -> Tensor<4> {
    let dims = features.dims();
    assert!(2 * window.padding <= size, "a pooling window of {size} cannot have {window:?}");
    let output = [window.positions(dims[1], size), window.positions(dims[2], size)];
    if on_host(&features) && dims[1] * dims[2] <= 1 << f32::MANTISSA_DIGITS {
        return apply(MaxPool { isa: Isa::current(), dims, output, size, window }, [features]);
    }
    let padding = [(window.padding, window.padding); 2];
    let options = MaxPoolOptions {
        kernel_size: [size; 2],
        stride: [window.stride; 2],
        padding,
        dilation: [1; 2],
        ceil_mode: false,
    };
    channels_last(max_pool2d(channels_first(features), options))
}

/// The mean of each channel over an image.
///
/// # Shapes
/// `features`: `[batch, height, width, channels]`. Output: `[batch, channels]`.
pub fn global_average_pool(features: Tensor<4>) -> Tensor<2> {
    if on_host(&features) {
        return apply(Average(features.dims()), [features]);
    }
    features.flatten::<3>(1, 2).mean_dim(1).squeeze_dim(1)
}

/// Images per thread in a pass over `dims`.
fn images_per_task([batch, height, width, channels]: [usize; 4]) -> usize {
    threads::stream_chunk(batch * height * width * channels).div_ceil(height * width * channels)
}

struct MaxPool {
    isa: Isa,
    dims: [usize; 4],
    output: [usize; 2],
    size: usize,
    window: Window,
}

impl MaxPool {
    /// Floats per image, before and after.
    fn lens(&self) -> [usize; 2] {
        [self.dims[1] * self.dims[2] * self.dims[3], self.output[0] * self.output[1] * self.dims[3]]
    }
}

/// Pools one image, and notes the number of each winning pixel, which an `f32` holds exactly.
struct PoolImage<'a> {
    pool: &'a MaxPool,
    image: &'a [f32],
    peaks: &'a mut [f32],
    winners: &'a mut [f32],
}

impl Vectorized for PoolImage<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let MaxPool { dims: [_, height, width, channels], output, size, window, .. } = *self.pool;
        let mut outputs = self.peaks.chunks_exact_mut(channels).zip(self.winners.chunks_exact_mut(channels));
        for y in 0..output[0] {
            for (x, (peaks, winners)) in (0..output[1]).zip(&mut outputs) {
                let (down, across) = (window.inside(y, height, size), window.inside(x, width, size));
                let first = (y * window.stride + down.start - window.padding) * width
                    + x * window.stride
                    + across.start
                    - window.padding;
                for channel in (0..channels).step_by(S::WIDTH) {
                    // Lanes past the last channel are dropped when they are stored.
                    let (mut peak, mut winner) = (simd.splat(f32::NEG_INFINITY), simd.splat(first as f32));
                    for i in 0..down.len() {
                        for pixel in first + i * width..first + i * width + across.len() {
                            let value = simd.load_some(&self.image[pixel * channels + channel..]);
                            // NaN is both above and below 0 to `relu`. It wins, and then stays.
                            let is_nan = simd.relu(peak).1 & simd.relu(simd.sub(simd.splat(0.0), peak)).1;
                            let wins = simd.relu(simd.sub(value, peak)).1 & !is_nan;
                            peak = simd.add(simd.keep(value, wins), simd.keep(peak, !wins));
                            winner = simd.add(
                                simd.keep(simd.splat(pixel as u32 as f32), wins),
                                simd.keep(winner, !wins),
                            );
                        }
                    }
                    simd.store_some(&mut peaks[channel..], peak);
                    simd.store_some(&mut winners[channel..], winner);
                }
            }
        }
    }
}

impl Kernel for MaxPool {
    type Saved = Buffer;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Buffer) {
        let ([before, after], share, batch) = (self.lens(), images_per_task(self.dims), self.dims[0]);
        let (mut peaks, mut winners) = (Buffer::dirty(batch * after), Buffer::dirty(batch * after));
        let outputs = peaks.chunks_mut(share * after).zip(winners.chunks_mut(share * after));
        threads::for_each(inputs[0].chunks(share * before).zip(outputs), |(images, (peaks, winners))| {
            for (image, (peaks, winners)) in
                images.chunks(before).zip(peaks.chunks_mut(after).zip(winners.chunks_mut(after)))
            {
                self.isa.run(PoolImage { pool: self, image, peaks, winners });
            }
        });
        (peaks.into_data([batch, self.output[0], self.output[1], self.dims[3]]), winners)
    }

    fn backward(&self, winners: &Buffer, gradient: HostTensor, _: &[bool]) -> Vec<Option<TensorData>> {
        let ([before, after], share, channels) = (self.lens(), images_per_task(self.dims), self.dims[3]);
        let mut of_features = Buffer::dirty(self.dims[0] * before);
        let sources = gradient.chunks(share * after).zip(winners.chunks(share * after));
        threads::for_each(
            of_features.chunks_mut(share * before).zip(sources),
            |(images, (gradient, winners))| {
                for (image, (gradient, winners)) in
                    images.chunks_mut(before).zip(gradient.chunks(after).zip(winners.chunks(after)))
                {
                    image.fill(0.0);
                    for ((gradient, winner), channel) in
                        gradient.iter().zip(winners).zip((0..channels).cycle())
                    {
                        image[*winner as u32 as usize * channels + channel] += gradient;
                    }
                }
            },
        );
        vec![Some(of_features.into_data(self.dims))]
    }
}

struct Average([usize; 4]);

impl Kernel for Average {
    type Saved = ();

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, ()) {
        let ([batch, height, width, channels], share) = (self.0, images_per_task(self.0));
        let (mut means, len) = (Buffer::zeroed(batch * channels), height * width * channels);
        threads::for_each(
            inputs[0].chunks(share * len).zip(means.chunks_mut(share * channels)),
            |(images, means)| {
                for (image, means) in images.chunks(len).zip(means.chunks_mut(channels)) {
                    image
                        .chunks(channels)
                        .for_each(|pixel| means.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += value));
                    means.iter_mut().for_each(|sum| *sum /= (height * width) as f32);
                }
            },
        );
        (means.into_data([batch, channels]), ())
    }

    fn backward(&self, _: &(), gradient: HostTensor, _: &[bool]) -> Vec<Option<TensorData>> {
        let ([batch, height, width, channels], share) = (self.0, images_per_task(self.0));
        let (len, weight) = (height * width * channels, ((height * width) as f32).recip());
        let mut of_features = Buffer::dirty(batch * len);
        threads::for_each(
            of_features.chunks_mut(share * len).zip(gradient.chunks(share * channels)),
            |(images, gradient)| {
                for (image, gradient) in images.chunks_mut(len).zip(gradient.chunks(channels)) {
                    image.chunks_mut(channels).for_each(|pixel| {
                        pixel
                            .iter_mut()
                            .zip(gradient)
                            .for_each(|(value, gradient)| *value = weight * gradient)
                    });
                }
            },
        );
        vec![Some(of_features.into_data(self.0))]
    }
}
