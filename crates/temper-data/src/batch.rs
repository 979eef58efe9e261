//! Turning images into a batch of floats, with random flips and crops.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::ImageSet;

/// Random changes to training images. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Augmentation {
    /// Whether half of the images are mirrored left to right.
    pub flip: bool,
    /// Each image is padded with this many black pixels on every side, and cropped back at a random place.
    pub crop_padding: usize,
}

impl Augmentation {
    /// What is done to each image of a batch, without end.
    pub fn crops(self, seed: u64) -> impl Iterator<Item = Crop> {
        let (padding, mut generator) = (self.crop_padding, ChaCha8Rng::seed_from_u64(seed));
        std::iter::repeat_with(move || {
            let [top, left] = [(); 2].map(|()| generator.random_range(0..=2 * padding as u64) as usize);
            Crop { top, left, padding, flip: self.flip && generator.random() }
        })
    }
}

/// Where one padded image is cropped, and whether it is then mirrored.
#[derive(Clone, Copy, Debug)]
pub struct Crop {
    top: usize,
    left: usize,
    padding: usize,
    flip: bool,
}

impl Crop {
    /// The row of the image that becomes row `y`, unless that is padding.
    pub fn source_row(self, y: usize, height: usize) -> Option<usize> {
        (y + self.top).checked_sub(self.padding).filter(|y| *y < height)
    }

    /// The column of the image that becomes column `x`, unless that is padding.
    pub fn source_column(self, x: usize, width: usize) -> Option<usize> {
        let x = if self.flip { width - 1 - x } else { x };
        (x + self.left).checked_sub(self.padding).filter(|x| *x < width)
    }
}

impl ImageSet {
    /// The images with the given numbers as `[indices.len(), channels, height, width]`, from 0 to 1.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn batch(&self, indices: &[usize], augmentation: Augmentation, seed: u64) -> Vec<f32> {
        let [channels, height, width] = self.shape();
        let mut values = vec![0.0; indices.len() * channels * height * width];
        let targets = values.chunks_mut(channels * height * width);
        for ((index, target), crop) in indices.iter().zip(targets).zip(augmentation.crops(seed)) {
            match self.exact_image(*index) {
                Some(bits) => crop.copy(bits, target, [height, width], f32::from_bits),
                None => {
                    crop.copy(self.image(*index), target, [height, width], |byte| f32::from(byte) / 255.0)
                }
            }
        }
        values
    }
}

impl Crop {
    /// Writes the `value` of each pixel that it keeps of `image` into `target`, which is black.
    fn copy<T: Copy>(
        self,
        image: &[T],
        target: &mut [f32],
        [height, width]: [usize; 2],
        value: impl Fn(T) -> f32,
    ) {
        let Self { top, left, padding, flip } = self;
        for (source, target) in image.chunks(height * width).zip(target.chunks_mut(height * width)) {
            let rows = source
                .chunks(width)
                .skip(top.saturating_sub(padding))
                .zip(target.chunks_mut(width).skip(padding.saturating_sub(top)));
            for (source, target) in rows {
                let pixels = source
                    .iter()
                    .skip(left.saturating_sub(padding))
                    .zip(target.iter_mut().skip(padding.saturating_sub(left)));
                pixels.for_each(|(pixel, target)| *target = value(*pixel));
                if flip {
                    target.reverse();
                }
            }
        }
    }
}
