//! Moving tiles of an image into the Winograd domain and back.
#![allow(unsafe_code, reason = "a kernel: its inner loops go without bounds checks")]

use std::marker::PhantomData;
use std::ops::Range;

use temper_kernels::gemm::Layout;
use temper_kernels::simd::{Lanes, MAX_WIDTH, Vectorized};

use super::lines::{Line, Output};
use super::{POINTS, TILE, points_layout};

/// A batch of channels-last images, seen as bands: rows of tiles, numbered through the whole batch.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub image: [usize; 2],
    pub channels: usize,
}

impl Tiling {
    pub fn bands_per_image(self) -> usize {
        self.image[0].div_ceil(TILE)
    }

    pub fn tiles_per_band(self) -> usize {
        self.image[1].div_ceil(TILE)
    }

    /// Where `band` starts in the batch. A band ends where the next one starts.
    pub fn start_of(self, band: usize) -> usize {
        (band / self.bands_per_image() * self.image[0] + band % self.bands_per_image() * TILE)
            * self.image[1]
            * self.channels
    }

    /// A matrix `[tiles, channels]` for each point.
    pub fn layout(self, bands: usize) -> Layout {
        points_layout(bands * self.tiles_per_band(), self.channels)
    }
}

/// Transforms the squares of `SIDE` pixels centred on the tiles of `bands`, with zeros outside the image.
pub(super) struct Enter<'a, L, const SIDE: usize> {
    pub tiling: Tiling,
    pub bands: Range<usize>,
    /// The whole batch.
    pub images: &'a [f32],
    pub points: &'a mut [f32],
    pub line: PhantomData<L>,
}

impl<L: Line<SIDE, 6>, const SIDE: usize> Vectorized for Enter<'_, L, SIDE> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let Self { tiling, bands, images, points, .. } = self;
        let (Tiling { image: [height, width], channels }, margin) = (tiling, (SIDE - TILE) / 2);
        let point_stride = tiling.layout(bands.len()).strides[0];
        assert!(channels.is_multiple_of(MAX_WIDTH) && POINTS * point_stride <= points.len());
        let mut target = points.as_mut_ptr();
        for band in bands {
            let len = height * width * channels;
            let (image, top) = (
                &images[band / tiling.bands_per_image() * len..][..len],
                (band % tiling.bands_per_image() * TILE).wrapping_sub(margin),
            );
            for left in (0..tiling.tiles_per_band()).map(|tile| (tile * TILE).wrapping_sub(margin)) {
                for channel in (0..channels).step_by(S::WIDTH) {
                    let mut square = [[simd.splat(0.0); SIDE]; SIDE];
                    for (i, row) in square.iter_mut().enumerate() {
                        for (j, value) in row.iter_mut().enumerate() {
                            let (y, x) = (top.wrapping_add(i), left.wrapping_add(j));
                            if y < height && x < width {
                                // SAFETY: the pixel is inside `image`, and its channels are whole vectors.
                                *value = unsafe {
                                    simd.load(image.as_ptr().add((y * width + x) * channels + channel))
                                };
                            }
                        }
                    }
                    for (point, value) in L::on_both_sides(simd, square).as_flattened().iter().enumerate() {
                        // SAFETY: `target` is this tile's row in the first of the matrices asserted above.
                        unsafe { simd.store(target.add(point * point_stride + channel), *value) };
                    }
                }
                target = target.wrapping_add(channels);
            }
        }
    }
}

/// Transforms the tiles of `bands` back, and writes their pixels.
pub(super) struct Leave<'a> {
    pub tiling: Tiling,
    pub bands: Range<usize>,
    pub points: &'a [f32],
    /// Just these bands of the batch.
    pub pixels: &'a mut [f32],
}

impl Vectorized for Leave<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let Self { tiling, bands, points, pixels } = self;
        let Tiling { image: [_, width], channels } = tiling;
        let (point_stride, origin) = (tiling.layout(bands.len()).strides[0], tiling.start_of(bands.start));
        assert!(channels.is_multiple_of(MAX_WIDTH) && POINTS * point_stride <= points.len());
        let mut source = points.as_ptr();
        for band in bands {
            let pixels = &mut pixels[tiling.start_of(band) - origin..tiling.start_of(band + 1) - origin];
            let rows = pixels.len() / (width * channels);
            for left in (0..width).step_by(TILE) {
                for channel in (0..channels).step_by(S::WIDTH) {
                    let mut square = [[simd.splat(0.0); 6]; 6];
                    for (point, value) in square.as_flattened_mut().iter_mut().enumerate() {
                        // SAFETY: `source` is this tile's row in the first of the matrices asserted above.
                        *value = unsafe { simd.load(source.add(point * point_stride + channel)) };
                    }
                    for (y, row) in Output::on_both_sides(simd, square).iter().enumerate() {
                        for (x, value) in row.iter().enumerate() {
                            if y < rows && left + x < width {
                                // SAFETY: the pixel is inside the band, and its channels are whole vectors.
                                unsafe {
                                    simd.store(
                                        pixels.as_mut_ptr().add((y * width + left + x) * channels + channel),
                                        *value,
                                    )
                                };
                            }
                        }
                    }
                }
                source = source.wrapping_add(channels);
            }
        }
    }
}
