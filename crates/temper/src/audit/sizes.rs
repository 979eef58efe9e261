//! Sizes of change that suit the data.

use super::NormName;
use crate::ImageSet;
use crate::settings::Fraction;

/// The usual sizes for a table, as shares of each column's standard deviation.
pub const TABLE_EPSILONS: [Fraction; 3] = [Fraction(0.03), Fraction(0.1), Fraction(0.3)];

/// The values in one of CIFAR's images, for which the sizes of photos are given.
const CIFAR_VALUES: f64 = 3072.0;

/// How much of a change images can bear. An ε that leaves a digit legible wipes out a photo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// Strong strokes without colour on a plain ground, as MNIST's digits.
    Strokes,
    /// Anything else, with this many values in an image.
    Photos(usize),
}

impl ImageKind {
    /// Judges up to 200 of `images`.
    pub fn of(images: &ImageSet) -> Self {
        /// A pixel within this many levels of its image's median is ground.
        const GROUND: u8 = 25;
        const LEAST_GROUND_SHARE: f64 = 0.7;
        /// The least mean distance of the other pixels from the ground.
        const LEAST_CONTRAST: f64 = 140.0;
        let [channels, height, width] = images.shape();
        let sample = Vec::from_iter((0..images.len()).step_by(images.len().div_ceil(200).max(1)));
        let mut is_grey = true;
        let mut ink = 0.0;
        let mut contrast = 0.0;
        for image in sample.iter().map(|index| images.image(*index)) {
            let first = &image[..height * width];
            is_grey &= image.chunks(first.len()).all(|plane| plane == first);
            let ground = *first.to_vec().select_nth_unstable(first.len() / 2).1;
            for distance in
                first.iter().map(|level| level.abs_diff(ground)).filter(|distance| *distance > GROUND)
            {
                ink += 1.0;
                contrast += f64::from(distance);
            }
        }
        let ground_share = 1.0 - ink / (sample.len() * height * width) as f64;
        if is_grey && ground_share >= LEAST_GROUND_SHARE && contrast > LEAST_CONTRAST * ink {
            Self::Strokes
        } else {
            Self::Photos(channels * height * width)
        }
    }

    /// The ε that is usual for such images: in L∞, 0.3 for strokes and 8/255 for photos. In L2 and L1 it is 2 and 10
    /// for strokes, and for photos 0.5 and 12 at CIFAR's size, and grows with the side.
    pub fn epsilon(self, norm: NormName) -> f64 {
        let of_photos = |at_cifar_size: f64, values: usize| {
            (100.0 * at_cifar_size * (values as f64 / CIFAR_VALUES).sqrt()).ceil() / 100.0
        };
        match (self, norm) {
            (Self::Strokes, NormName::Linf) => 0.3,
            (Self::Strokes, NormName::L2) => 2.0,
            (Self::Strokes, NormName::L1) => 10.0,
            (Self::Photos(values), NormName::L1) => of_photos(12.0, values),
            (Self::Photos(_), NormName::Linf) => 8.0 / 255.0,
            (Self::Photos(values), NormName::L2) => of_photos(0.5, values),
        }
    }

    /// That ε, after its quarter and its half. Strokes in L∞ have 0.03, 0.1 and 0.3.
    pub fn epsilons(self, norm: NormName) -> Vec<Fraction> {
        let sizes = match (self, norm) {
            (Self::Strokes, NormName::Linf) => [0.03, 0.1, 0.3],
            _ => [0.25, 0.5, 1.0].map(|share| share * self.epsilon(norm)),
        };
        sizes.map(Fraction).into()
    }
}
