//! A stage of a one-dimensional CNN with few channels. The batch is the last axis, so that vectors are
//! full however few channels and positions there are.

use burn::nn::BatchNorm;
use burn::tensor::activation::relu;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::math::{dot, sum};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Input, Kernel, apply, on_host};

use super::norm::standardization;

/// A padded convolution of size 3, batch norm, ReLU, and max-pooling by 2 that rounds up.
///
/// # Shapes
/// `features`: `[inputs, len, batch]`. `weight`: `[outputs, inputs, 3]`. Output: `[outputs, ⌈len / 2⌉, batch]`.
pub(crate) fn strip_stage(features: Tensor<3>, weight: Tensor<3>, norm: &BatchNorm) -> Tensor<3> {
    if on_host(&features) && on_host(&weight) {
        let training = (features.is_autodiff() || weight.is_autodiff()) && norm.training.is_enabled();
        let tensors = [Input::from(features), weight.into(), norm.gamma.val().into(), norm.beta.val().into()];
        return apply(Stage { isa: Isa::current(), norm: norm.clone(), training }, tensors);
    }
    let ([inputs, len, batch], outputs) = (features.dims(), weight.dims()[0]);
    let zeros = |channels| Tensor::zeros([channels, 1, batch], (&features.device(), features.dtype()));
    let padded = Tensor::cat(vec![zeros(inputs), features.clone(), zeros(inputs)], 1);
    let windows = Tensor::stack::<4>((0..3).map(|tap| padded.clone().narrow(1, tap, len)).collect(), 1);
    let sums = weight.reshape([outputs, 3 * inputs]).matmul(windows.reshape([3 * inputs, len * batch]));
    let active = relu(norm.forward(sums.unsqueeze_dim::<3>(0))).reshape([outputs, len, batch]);
    // After ReLU, padding with zeros changes no maximum.
    let even = if len % 2 == 1 { Tensor::cat(vec![active, zeros(outputs)], 1) } else { active };
    let pairs = even.reshape([outputs, len.div_ceil(2), 2, batch]);
    let [first, second] = [0, 1].map(|place| pairs.clone().narrow(2, place, 1));
    first.clone().mask_where(second.clone().greater(first), second).squeeze_dim(2)
}

struct Stage {
    isa: Isa,
    norm: BatchNorm,
    training: bool,
}

/// The parts of an output and an input channel, each `[len, batch]`, that a tap joins.
#[inline(always)]
fn overlap(tap: usize, plane: usize, batch: usize) -> [std::ops::Range<usize>; 2] {
    match tap {
        0 => [batch..plane, 0..plane - batch],
        1 => [0..plane, 0..plane],
        _ => [0..plane - batch, batch..plane],
    }
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// Two neighbouring positions of a channel. The last of an odd number stands for both.
#[inline(always)]
fn pair(values: &[f32], batch: usize) -> impl Iterator<Item = (&f32, &f32)> {
    values[..batch].iter().zip(&values[values.len() - batch..])
}

#[inline(always)]
fn statistics(sums: &[f32], plane: usize) -> [Vec<f32>; 2] {
    let (mut means, mut variances, mut centred) = (Vec::new(), Vec::new(), Buffer::dirty(plane));
    for sums in sums.chunks_exact(plane) {
        let mean = sum(sums) / plane as f32;
        for (centred, sum) in centred.iter_mut().zip(sums) {
            *centred = sum - mean;
        }
        means.push(mean);
        variances.push(dot(&centred, &centred) / plane as f32);
    }
    [means, variances]
}

impl Kernel for Stage {
    /// The inputs, the standardised sums, and one over each channel's standard deviation.
    type Saved = (Vec<HostTensor>, Buffer, Vec<f32>);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let ([channels, len, batch], outputs) = (inputs[0].dims(), inputs[2].len());
        let (plane, pooled) = (len * batch, len.div_ceil(2) * batch);
        let (mut sums, mut output) = (Buffer::zeroed(outputs * plane), Buffer::dirty(outputs * pooled));
        let precision = self.isa.vectorize(
            #[inline(always)]
            || {
                for (place, weight) in inputs[1].iter().enumerate() {
                    let ([to, from], [output, input]) =
                        (overlap(place % 3, plane, batch), [place / 3 / channels, place / 3 % channels]);
                    add_scaled(&mut sums[output * plane..][to], *weight, &inputs[0][input * plane..][from]);
                }
                let measured = if self.training { Some(statistics(&sums, plane)) } else { None };
                let [mean, precision] = standardization(&self.norm, measured);
                for (channel, (sums, output)) in
                    sums.chunks_exact_mut(plane).zip(output.chunks_exact_mut(pooled)).enumerate()
                {
                    let [mean, precision, gamma, beta] =
                        [mean[channel], precision[channel], inputs[2][channel], inputs[3][channel]];
                    for sum in sums.iter_mut() {
                        *sum = (*sum - mean) * precision;
                    }
                    for (sums, output) in sums.chunks(2 * batch).zip(output.chunks_exact_mut(batch)) {
                        for (output, (first, second)) in output.iter_mut().zip(pair(sums, batch)) {
                            let [first, second] = [gamma * first + beta, gamma * second + beta];
                            let larger = if second > first { second } else { first };
                            *output = if larger < 0.0 { 0.0 } else { larger };
                        }
                    }
                }
                precision
            },
        );
        (output.into_data([outputs, len.div_ceil(2), batch]), (inputs, sums, precision))
    }

    fn backward(
        &self,
        (inputs, sums, precision): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let (shape @ [channels, len, batch], outputs) = (inputs[0].dims(), inputs[2].len());
        let (plane, mut slopes) = (len * batch, Buffer::dirty(len.next_multiple_of(2) * batch));
        let mut of_features = Buffer::zeroed(if wanted[0] { channels * plane } else { 0 });
        let [mut of_weight, mut of_gamma, mut of_beta] = [(); 3].map(|()| Vec::new());
        self.isa.vectorize(
            #[inline(always)]
            || {
                for (channel, (sums, gradient)) in
                    sums.chunks_exact(plane).zip(gradient.chunks_exact(gradient.len() / outputs)).enumerate()
                {
                    let [gamma, beta] = [inputs[2][channel], inputs[3][channel]];
                    for ((sums, slopes), gradient) in sums
                        .chunks(2 * batch)
                        .zip(slopes.chunks_exact_mut(2 * batch))
                        .zip(gradient.chunks_exact(batch))
                    {
                        let (firsts, seconds) = slopes.split_at_mut(batch);
                        for (((first, second), slopes), gradient) in
                            pair(sums, batch).zip(firsts.iter_mut().zip(seconds)).zip(gradient)
                        {
                            let [first, second] = [gamma * first + beta, gamma * second + beta];
                            *slopes.0 = if (first >= second) & (first > 0.0) { *gradient } else { 0.0 };
                            *slopes.1 = if (second > first) & (second > 0.0) { *gradient } else { 0.0 };
                        }
                    }
                    let slopes = &mut slopes[..plane];
                    let (by_gamma, by_beta) = (dot(slopes, sums), sum(slopes));
                    of_gamma.push(by_gamma);
                    of_beta.push(by_beta);
                    // In training, every value also moves the mean and the variance.
                    let (share, scale) =
                        (if self.training { 1.0 / plane as f32 } else { 0.0 }, gamma * precision[channel]);
                    for (slope, sum) in slopes.iter_mut().zip(sums) {
                        *slope = scale * (*slope - share * (by_beta + sum * by_gamma));
                    }
                    for (place, weight) in
                        inputs[1][channel * 3 * channels..][..3 * channels].iter().enumerate()
                    {
                        let [to, from] = overlap(place % 3, plane, batch);
                        of_weight
                            .push(dot(&slopes[to.clone()], &inputs[0][place / 3 * plane..][from.clone()]));
                        if wanted[0] {
                            add_scaled(&mut of_features[place / 3 * plane..][from], *weight, &slopes[to]);
                        }
                    }
                }
            },
        );
        let of_parameters = [of_weight, of_gamma, of_beta].into_iter().zip(1..);
        let of_parameters = of_parameters.map(|(values, index)| {
            wanted[index].then(|| TensorData::new(values, inputs[index].shape().clone()))
        });
        [wanted[0].then(|| of_features.into_data(shape))].into_iter().chain(of_parameters).collect()
    }
}
