//! Depthwise convolution. Its gradient is the same sum with the taps turned round.

use temper_kernels::Buffer;
use temper_kernels::simd::Isa;
use temper_nets::ops::ConvShape;

/// A place along one side of the source, and the filter's row or column that reads it. Both are offsets in floats.
#[derive(Clone, Copy)]
struct Tap {
    source: usize,
    filter: usize,
}

/// One direction: for each row and each column of the target, its taps.
struct Pass {
    rows: Vec<Vec<Tap>>,
    cols: Vec<Vec<Tap>>,
    source_len: usize,
}

pub(super) struct Depthwise {
    /// `[rows, cols, channels]`.
    filters: Vec<f32>,
    channels: usize,
    forward: Pass,
    backward: Pass,
}

impl Depthwise {
    /// `weight` is `[channels, rows, cols]`.
    pub fn new(shape: ConvShape, weight: &[f32]) -> Self {
        let channels = shape.outputs;
        let taps = shape.taps[0] * shape.taps[1];
        let filters = (0..taps).flat_map(|tap| weight[tap..].iter().step_by(taps).copied()).collect();
        let output = shape.output();
        let side = |axis: usize| {
            let floats = |sizes: [usize; 2]| if axis == 0 { sizes[1] * channels } else { channels };
            let mut forward = vec![Vec::new(); output[axis]];
            let mut backward = vec![Vec::new(); shape.image[axis]];
            for (place, own) in forward.iter_mut().enumerate() {
                for tap in 0..shape.taps[axis] {
                    let source = (place * shape.window.stride + tap).checked_sub(shape.window.padding);
                    if let Some(source) = source.filter(|source| *source < shape.image[axis]) {
                        let filter = tap * floats(shape.taps);
                        own.push(Tap { source: source * floats(shape.image), filter });
                        backward[source].push(Tap { source: place * floats(output), filter });
                    }
                }
            }
            [forward, backward]
        };
        let [[rows, rows_back], [cols, cols_back]] = [side(0), side(1)];
        Self {
            filters,
            channels,
            forward: Pass { rows, cols, source_len: shape.image[0] * shape.image[1] * channels },
            backward: Pass { rows: rows_back, cols: cols_back, source_len: output[0] * output[1] * channels },
        }
    }

    pub fn forward(&self, isa: Isa, images: &[f32], bias: &[f32]) -> Buffer {
        self.run(isa, &self.forward, images, bias)
    }

    pub fn backward(&self, isa: Isa, gradient: &[f32]) -> Buffer {
        self.run(isa, &self.backward, gradient, &vec![0.0; self.channels])
    }

    fn run(&self, isa: Isa, pass: &Pass, images: &[f32], bias: &[f32]) -> Buffer {
        let mut output =
            Buffer::dirty(images.len() / pass.source_len * pass.rows.len() * pass.cols.len() * self.channels);
        let mut pixels = output.chunks_exact_mut(self.channels);
        isa.vectorize(
            #[inline(always)]
            || {
                for image in images.chunks_exact(pass.source_len) {
                    for rows in &pass.rows {
                        for (cols, pixel) in pass.cols.iter().zip(&mut pixels) {
                            let window = Window { image, filters: &self.filters, bias, rows, cols };
                            let mut done = window.sum::<64>(pixel, 0);
                            done = window.sum::<40>(pixel, done);
                            done = window.sum::<32>(pixel, done);
                            done = window.sum::<16>(pixel, done);
                            done = window.sum::<8>(pixel, done);
                            window.sum::<1>(pixel, done);
                        }
                    }
                }
            },
        );
        output
    }
}

struct Window<'a> {
    image: &'a [f32],
    filters: &'a [f32],
    bias: &'a [f32],
    rows: &'a [Tap],
    cols: &'a [Tap],
}

impl Window<'_> {
    /// Fills the channels of `pixel` from `first` on, `N` at a time in registers, and returns the first that is left.
    #[inline(always)]
    fn sum<const N: usize>(&self, pixel: &mut [f32], mut first: usize) -> usize {
        while first + N <= pixel.len() {
            let mut sums = [0.0; N];
            sums.copy_from_slice(&self.bias[first..first + N]);
            for row in self.rows {
                for col in self.cols {
                    let values = &self.image[row.source + col.source + first..][..N];
                    let weights = &self.filters[row.filter + col.filter + first..][..N];
                    for channel in 0..N {
                        sums[channel] += values[channel] * weights[channel];
                    }
                }
            }
            pixel[first..first + N].copy_from_slice(&sums);
            first += N;
        }
        first
    }
}
