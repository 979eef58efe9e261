//! Copying the windows of a convolution between images and the rows of a matrix.
#![allow(unsafe_code, reason = "a kernel: its inner loop goes without bounds checks")]

use std::ops::Range;

use temper_kernels::simd::{Lanes, Vectorized};

use super::Convolution;

/// Copies the windows of some output pixels from the images to a row each or, with `BACK`, adds
/// the rows to the images' windows.
pub(super) struct Unfold<'a, const BACK: bool> {
    pub conv: &'a Convolution,
    pub pixels: Range<usize>,
    pub from: &'a [f32],
    pub to: &'a mut [f32],
}

impl<const BACK: bool> Vectorized for Unfold<'_, BACK> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let Self { conv, pixels, from, to } = self;
        let Convolution { image: [height, width], taps: [rows, cols], output, inputs, window, .. } = *conv;
        let (window_len, stride) = (conv.window_len(), conv.row_len().1);
        let (mut image, place) = (pixels.start / conv.output_pixels(), pixels.start % conv.output_pixels());
        let (mut y, mut x) = (place / output[1], place % output[1]);

        for row in (0..pixels.len()).map(|pixel| pixel * stride) {
            let (down, across) = (window.inside(y, height, rows), window.inside(x, width, cols));
            let clipped = down.len() < rows || across.len() < cols;
            if !BACK && clipped {
                to[row..row + window_len].fill(0.0);
            }
            if !down.is_empty() && !across.is_empty() {
                // The window without its padding is a piece of `len` floats in each of some lines.
                let corner = (image * height + y * window.stride + down.start - window.padding) * width
                    + x * window.stride
                    + across.start
                    - window.padding;
                let (in_images, in_rows) = (
                    (corner * inputs, width * inputs),
                    (row + (down.start * cols + across.start) * inputs, cols * inputs),
                );
                let ((source, source_step), (target, target_step)) =
                    if BACK { (in_rows, in_images) } else { (in_images, in_rows) };
                let (len, last) = (across.len() * inputs, down.len() - 1);
                let reach = len.next_multiple_of(S::WIDTH);

                if !BACK
                    && !clipped
                    && source + last * source_step + reach <= from.len()
                    && target + last * target_step + reach <= to.len()
                {
                    // Whole vectors spill into what is written next, or into a row's padding.
                    for line in 0..down.len() {
                        for offset in (0..reach / S::WIDTH).map(|vector| vector * S::WIDTH) {
                            // SAFETY: the condition above covers the last vector of the last line.
                            unsafe {
                                let values =
                                    simd.load(from.as_ptr().add(source + line * source_step + offset));
                                simd.store(to.as_mut_ptr().add(target + line * target_step + offset), values);
                            }
                        }
                    }
                } else {
                    for line in 0..down.len() {
                        let (from, to) = (
                            &from[source + line * source_step..][..len],
                            &mut to[target + line * target_step..][..len],
                        );
                        for (from, to) in from.chunks(S::WIDTH).zip(to.chunks_mut(S::WIDTH)) {
                            let values = if BACK {
                                simd.add(simd.load_some(from), simd.load_some(to))
                            } else {
                                simd.load_some(from)
                            };
                            simd.store_some(to, values);
                        }
                    }
                }
            }
            if !BACK && conv.biased {
                to[row + window_len] = 1.0;
            }
            x += 1;
            if x == output[1] {
                (x, y) = (0, y + 1);
                if y == output[0] {
                    (y, image) = (0, image + 1);
                }
            }
        }
    }
}
