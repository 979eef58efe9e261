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

impl ImageSet {
    /// The images with the given numbers as `[indices.len(), channels, height, width]`, from 0 to 1.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn batch(&self, indices: &[usize], augmentation: Augmentation, seed: u64) -> Vec<f32> {
        let ([channels, height, width], padding) = (self.shape(), augmentation.crop_padding);
        let (mut values, mut generator) =
            (vec![0.0; indices.len() * channels * height * width], ChaCha8Rng::seed_from_u64(seed));
        for (index, target) in indices.iter().zip(values.chunks_mut(channels * height * width)) {
            let [top, left] = [(); 2].map(|()| generator.random_range(0..=2 * padding as u64) as usize);
            let flip = augmentation.flip && generator.random();
            for (source, target) in
                self.image(*index).chunks(height * width).zip(target.chunks_mut(height * width))
            {
                let rows = source
                    .chunks(width)
                    .skip(top.saturating_sub(padding))
                    .zip(target.chunks_mut(width).skip(padding.saturating_sub(top)));
                for (source, target) in rows {
                    let pixels = source
                        .iter()
                        .skip(left.saturating_sub(padding))
                        .zip(target.iter_mut().skip(padding.saturating_sub(left)));
                    pixels.for_each(|(byte, value)| *value = f32::from(*byte) / 255.0);
                    if flip {
                        target.reverse();
                    }
                }
            }
        }
        values
    }
}
