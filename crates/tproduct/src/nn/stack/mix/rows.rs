//! How one sample's activations lie in memory.

use temper_kernels::gemm::Layout;
use temper_kernels::simd::{self, Isa, MAX_WIDTH};

use super::VECTORS;

/// One sample's layout: `count` rows of `width` features, `stride` floats apart. The padding holds
/// arbitrary values, which stay in their own columns.
#[derive(Clone, Copy)]
pub(in crate::nn::stack) struct Rows {
    pub count: usize,
    pub width: usize,
    pub stride: usize,
}

impl Rows {
    pub fn new(count: usize, width: usize) -> Self {
        let padded = width.next_multiple_of(VECTORS * MAX_WIDTH);
        // Rows a large power of two apart would compete for a few sets of the cache.
        Self { count, width, stride: if padded.is_multiple_of(128) { padded + MAX_WIDTH } else { padded } }
    }

    /// Floats per sample.
    pub fn len(self) -> usize {
        self.count * self.stride
    }

    /// Masks per sample.
    pub fn masks(self, isa: Isa) -> usize {
        self.width.div_ceil(VECTORS * isa.width()) * self.count.div_ceil(2)
    }

    /// `samples` samples as a `[samples, width]` matrix for each row.
    pub fn slices(self, samples: usize) -> Layout {
        Layout { dims: [self.count, samples, self.width], strides: [self.stride, self.len()] }
    }

    /// Fills `sample` from `[width][count]`.
    pub fn read_tubes(self, isa: Isa, tubes: &[f32], sample: &mut [f32]) {
        simd::transpose_with(isa, [self.width, self.count], (tubes, self.count), (sample, self.stride));
    }

    /// Writes `sample` as `[width][count]`.
    pub fn write_tubes(self, isa: Isa, sample: &[f32], tubes: &mut [f32]) {
        simd::transpose_with(isa, [self.count, self.width], (sample, self.stride), (tubes, self.count));
    }
}
