//! Differentiable operations on channels-last features, `[batch, height, width, channels]`.
//!
//! On flex and ndarray, `f32` features go through threaded SIMD kernels, whose results do not depend
//! on the number of threads. Everything else goes through Burn's own operations.

mod conv;
mod dense;
mod epilogue;
mod flatten;
mod members;
mod norm;
mod pool;
mod strip;

use burn::tensor::Tensor;
pub use conv::{ConvShape, FrozenConv, conv, conv_relu};
pub use dense::{Dense, linear};
pub use flatten::flatten;
pub use members::MemberLayer;
pub use norm::batch_norm_relu;
pub use pool::{global_average_pool, max_pool};
pub(crate) use strip::strip_stage;

/// How a square window moves over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Pixels from one position to the next; at least 1.
    pub stride: usize,
    /// Pixels added on every side.
    pub padding: usize,
}

impl Window {
    /// The positions of a window of `size` along a side of `len` pixels.
    fn positions(self, len: usize, size: usize) -> usize {
        assert!(
            self.stride > 0 && (1..=len + 2 * self.padding).contains(&size),
            "a window of {size} with {self:?} does not fit {len} pixels"
        );
        (len + 2 * self.padding - size) / self.stride + 1
    }

    /// The offsets, within the window at `position`, that are not padding.
    #[inline(always)]
    fn inside(self, position: usize, len: usize, size: usize) -> std::ops::Range<usize> {
        let start = position * self.stride;
        let first = self.padding.saturating_sub(start).min(size);
        first..(len + self.padding).saturating_sub(start).clamp(first, size)
    }
}

/// `[batch, channels, height, width]` to `[batch, height, width, channels]`.
pub fn channels_last(images: Tensor<4>) -> Tensor<4> {
    images.permute([0, 2, 3, 1])
}

/// `[batch, height, width, channels]` to `[batch, channels, height, width]`.
pub fn channels_first(features: Tensor<4>) -> Tensor<4> {
    features.permute([0, 3, 1, 2])
}
