//! The common corruptions of Hendrycks and Dietterich (2019), as their CIFAR-10-C and ImageNet-C define them.
//!
//! ```
//! use adversarial::corruption::{Benchmark, Corruption, Image, Severity};
//!
//! let image = Image::new(vec![0, 100, 100, 200], [1, 2, 2])?;
//! let severity = Severity::new(2, Benchmark::Cifar)?;
//! assert_eq!(Corruption::Contrast.apply(&image, severity, 0).pixels(), [50, 100, 100, 150]);
//! # Ok::<(), adversarial::Error>(())
//! ```

mod blur;
mod digital;
mod jpeg;
mod noise;

use temper_kernels::require;

use crate::Result;

/// An image of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pixels: Vec<u8>,
    channels: usize,
    /// `[height, width]`.
    size: [usize; 2],
}

impl Image {
    /// `pixels` has this `shape`, which is `[channels, height, width]`.
    ///
    /// # Errors
    /// Unless it has 1 or 3 channels, sides of 1 to 16,384, and as many pixels as that makes.
    pub fn new(pixels: Vec<u8>, shape: [usize; 3]) -> Result<Self> {
        let [channels, height, width] = shape;
        let is_image =
            [1, 3].contains(&channels) && [height, width].iter().all(|side| (1..=1 << 14).contains(side));
        let fits = is_image && pixels.len() == channels * height * width;
        require(
            fits,
            "an image's shape",
            format_args!("{shape:?}"),
            "that of its pixels, with 1 or 3 channels",
        )?;
        Ok(Self { pixels, channels, size: [height, width] })
    }

    /// `[channels, height, width]`.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Each channel, from 0 to 1.
    fn planes(&self) -> impl Iterator<Item = Vec<f64>> {
        let planes = self.pixels.chunks(self.size[0] * self.size[1]);
        planes.map(|plane| plane.iter().map(|level| f64::from(*level) / 255.0).collect())
    }
}

/// The data set whose five severities are meant. Larger images bear stronger corruptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    /// CIFAR-10-C, of 32 × 32 pixels.
    Cifar,
    /// ImageNet-C, of 224 × 224 pixels.
    ImageNet,
}

impl Benchmark {
    /// CIFAR-10-C for images whose shorter `side` is at most 64, and ImageNet-C for the others.
    pub fn for_side(side: usize) -> Self {
        if side <= 64 { Self::Cifar } else { Self::ImageNet }
    }
}

/// How strong a corruption is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Severity {
    level: usize,
    benchmark: Benchmark,
}

impl Severity {
    /// Number `level` of a `benchmark`'s severities.
    ///
    /// # Errors
    /// Unless it is from 1 to 5.
    pub fn new(level: usize, benchmark: Benchmark) -> Result<Self> {
        require((1..=5).contains(&level), "the severity", level, "from 1 to 5")?;
        Ok(Self { level, benchmark })
    }

    fn of<T: Copy>(self, cifar: [T; 5], imagenet: [T; 5]) -> T {
        (if self.benchmark == Benchmark::Cifar { cifar } else { imagenet })[self.level - 1]
    }
}

/// A kind of damage that images meet without an attacker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Corruption {
    /// Normal noise on each value.
    GaussianNoise,
    /// Poisson noise, as from few photons.
    ShotNoise,
    /// Some values become black or white.
    ImpulseNoise,
    /// A blur by a disc.
    DefocusBlur,
    /// The mean of several zooms.
    ZoomBlur,
    /// A higher value in HSV.
    Brightness,
    /// Each channel drawn towards its mean.
    Contrast,
    /// Scaled down and up again.
    Pixelate,
    /// Saved as a poor JPEG.
    JpegCompression,
}

impl Corruption {
    /// The corrupted `image`. `seed` is that of the noise.
    pub fn apply(self, image: &Image, severity: Severity, seed: u64) -> Image {
        let values = match self {
            Self::GaussianNoise => noise::gaussian(image, severity, seed),
            Self::ShotNoise => noise::shot(image, severity, seed),
            Self::ImpulseNoise => noise::impulse(image, severity, seed),
            Self::DefocusBlur => blur::defocus(image, severity),
            Self::ZoomBlur => blur::zoom(image, severity),
            Self::Brightness => digital::brightness(image, severity),
            Self::Contrast => digital::contrast(image, severity),
            Self::Pixelate => digital::pixelate(image, severity),
            Self::JpegCompression => jpeg::compress(image, severity),
        };
        // The authors round down. The small amount keeps a whole level from falling to the one below.
        let pixels = values.into_iter().map(|value| (255.0 * value + 1e-6) as u8).collect();
        Image { pixels, ..*image }
    }
}
