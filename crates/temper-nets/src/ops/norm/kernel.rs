//! Normalising with given statistics, then ReLU, forward and backward.

use burn::tensor::TensorData;
use temper_kernels::simd::{Isa, Lanes, Vectorized};
use temper_kernels::{Buffer, HostTensor, Kernel, threads};

use super::sums::{block_len, lanes, per_block};

pub(super) struct Normalize {
    pub isa: Isa,
    pub training: bool,
    pub mean: Vec<f32>,
    /// One over the standard deviation.
    pub precision: Vec<f32>,
}

/// The output is `relu(scale · (x − mean) + shift)`.
pub(super) struct Affine {
    mean: Vec<f32>,
    scale: Vec<f32>,
    shift: Vec<f32>,
}

impl Normalize {
    /// Shares whole rows of the output among the threads. `fill` is given each part's start.
    fn map_rows(&self, len: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Buffer {
        let (mut output, share) = (Buffer::dirty(len), threads::row_chunk(len, block_len(self.mean.len())));
        threads::for_each(output.chunks_mut(share).enumerate(), |(part, output)| fill(part * share, output));
        output
    }
}

impl Kernel for Normalize {
    type Saved = (Vec<HostTensor>, Affine);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let scale =
            inputs[1].iter().zip(&self.precision).map(|(gamma, precision)| gamma * precision).collect();
        let (affine, values) =
            (Affine { mean: self.mean.clone(), scale, shift: inputs[2].to_vec() }, &*inputs[0]);
        let output = self.map_rows(values.len(), |start, output| {
            self.isa.run(Rows { affine: &affine, values: &values[start..], backward: None, output })
        });
        (output.into_data(inputs[0].shape().clone()), (inputs, affine))
    }

    fn backward(
        &self,
        (inputs, affine): &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let (values, gradient, channels) = (&*inputs[0], &*gradient, self.mean.len());
        // The sums of the gradient where ReLU passed, and of its products with `x − mean`.
        let mut sums = vec![0.0; 2 * channels];
        if self.training || wanted[1..].contains(&true) {
            let blocks = per_block(values.len(), channels, |range, sums| {
                self.isa.run(GradientSums {
                    affine,
                    values: &values[range.clone()],
                    gradient: &gradient[range],
                    sums,
                });
            });
            blocks.chunks(2 * channels).for_each(|block| {
                sums.iter_mut().zip(block).for_each(|(sum, term)| *sum += f64::from(*term))
            });
        }
        let of_beta: Vec<f32> = sums[..channels].iter().map(|sum| *sum as f32).collect();
        let of_gamma: Vec<f32> = sums[channels..]
            .iter()
            .zip(&self.precision)
            .map(|(sum, precision)| *sum as f32 * precision)
            .collect();

        let of_features = wanted[0].then(|| {
            // In training, every value also moves the mean and the variance.
            let weight = if self.training { -(channels as f32) / values.len() as f32 } else { 0.0 };
            let offset: Vec<f32> = of_beta.iter().map(|sum| weight * sum).collect();
            let slope: Vec<f32> = of_gamma
                .iter()
                .zip(&self.precision)
                .map(|(sum, precision)| weight * sum * precision)
                .collect();
            let output = self.map_rows(values.len(), |start, output| {
                self.isa.run(Rows {
                    affine,
                    values: &values[start..],
                    backward: Some([&gradient[start..], &offset, &slope]),
                    output,
                });
            });
            output.into_data(inputs[0].shape().clone())
        });
        let of_parameter = |index: usize, values| {
            wanted[index].then(|| TensorData::new(values, inputs[index].shape().clone()))
        };
        vec![of_features, of_parameter(1, of_gamma), of_parameter(2, of_beta)]
    }
}

impl Affine {
    /// `x − mean`, the output, and where ReLU passed.
    #[inline(always)]
    fn at<S: Lanes>(
        simd: S,
        [mean, scale, shift]: [S::Vector; 3],
        values: &[f32],
    ) -> (S::Vector, S::Vector, u16) {
        let centred = simd.sub(simd.load_some(values), mean);
        let (output, passed) = simd.relu(simd.mul_add(centred, scale, shift));
        (centred, output, passed)
    }

    #[inline(always)]
    fn load<S: Lanes>(&self, simd: S, first: usize) -> [S::Vector; 3] {
        [
            simd.load_some(&self.mean[first..]),
            simd.load_some(&self.scale[first..]),
            simd.load_some(&self.shift[first..]),
        ]
    }
}

/// Writes the output or, given the output's gradient and each channel's offset and slope, the input's gradient.
struct Rows<'a> {
    affine: &'a Affine,
    values: &'a [f32],
    backward: Option<[&'a [f32]; 3]>,
    output: &'a mut [f32],
}

impl Vectorized for Rows<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let channels = self.affine.mean.len();
        // A few rows at a time: the channel's numbers stay in registers, and memory is still read in order.
        for (index, output) in self.output.chunks_mut(8 * channels).enumerate() {
            let start = index * 8 * channels;
            for lanes in lanes::<S>(channels) {
                let affine = self.affine.load(simd, lanes.start);
                let rows = self.values[start..].chunks_exact(channels).zip(output.chunks_exact_mut(channels));
                let Some([gradient, offset, slope]) = self.backward else {
                    for (values, output) in rows {
                        simd.store_some(
                            &mut output[lanes.clone()],
                            Affine::at(simd, affine, &values[lanes.clone()]).1,
                        );
                    }
                    continue;
                };
                let (offset, slope) =
                    (simd.load_some(&offset[lanes.clone()]), simd.load_some(&slope[lanes.clone()]));
                for ((values, output), gradient) in rows.zip(gradient[start..].chunks_exact(channels)) {
                    let (centred, _, passed) = Affine::at(simd, affine, &values[lanes.clone()]);
                    let direct = simd.keep(simd.load_some(&gradient[lanes.clone()]), passed);
                    simd.store_some(
                        &mut output[lanes.clone()],
                        simd.mul(affine[1], simd.add(direct, simd.mul_add(centred, slope, offset))),
                    );
                }
            }
        }
    }
}

struct GradientSums<'a> {
    affine: &'a Affine,
    values: &'a [f32],
    gradient: &'a [f32],
    sums: &'a mut [f32],
}

impl Vectorized for GradientSums<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let channels = self.affine.mean.len();
        for lanes in lanes::<S>(channels) {
            let (affine, mut sum, mut products) =
                (self.affine.load(simd, lanes.start), simd.splat(0.0), simd.splat(0.0));
            for (values, gradient) in
                self.values.chunks_exact(channels).zip(self.gradient.chunks_exact(channels))
            {
                let (centred, _, passed) = Affine::at(simd, affine, &values[lanes.clone()]);
                let gradient = simd.keep(simd.load_some(&gradient[lanes.clone()]), passed);
                (sum, products) = (simd.add(sum, gradient), simd.mul_add(gradient, centred, products));
            }
            simd.store_some(&mut self.sums[lanes.clone()], sum);
            simd.store_some(&mut self.sums[channels..][lanes], products);
        }
    }
}
