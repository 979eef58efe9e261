//! Labelled images.

use image::RgbImage;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::census::Census;
use crate::photos::{Framing, Levels, planes};
use crate::{Error, Result, sha256};

/// Images of one shape, each with the number of its class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSet {
    shape: [usize; 3],
    pixels: Vec<u8>,
    /// The bits of the same values as `f32` from 0 to 1, if they were given so. Otherwise it is empty.
    exact: Vec<u32>,
    labels: Vec<u32>,
    levels: Option<Levels>,
}

impl ImageSet {
    /// `pixels` is `[labels.len(), channels, height, width]`.
    pub(crate) fn new(
        shape: [usize; 3],
        pixels: Vec<u8>,
        labels: impl IntoIterator<Item = impl Into<u32>>,
    ) -> Self {
        let labels: Vec<u32> = labels.into_iter().map(Into::into).collect();
        debug_assert_eq!(pixels.len(), labels.len() * shape.iter().product::<usize>());
        Self { shape, pixels, exact: Vec::new(), labels, levels: None }
    }

    /// Images from memory. `shape` is `[channels, height, width]`, with 1 or 3 channels, and `pixels` is
    /// `[labels.len(), channels, height, width]`. Images that are only to be predicted may have any labels.
    ///
    /// # Errors
    /// If the shape is none of an image, or `pixels` has another length.
    pub fn from_pixels(shape: [usize; 3], pixels: Vec<u8>, labels: Vec<u32>) -> Result<Self> {
        let needed = shape.iter().try_fold(labels.len(), |len, side| len.checked_mul(*side));
        if ![1, 3].contains(&shape[0]) || shape.contains(&0) || needed != Some(pixels.len()) {
            return Err(Error::Shape(format!(
                "{} values are not {} images of shape {shape:?}, with 1 or 3 channels",
                pixels.len(),
                labels.len()
            )));
        }
        Ok(Self::new(shape, pixels, labels))
    }

    /// As [`from_pixels`](Self::from_pixels), for `values` from 0 to 1. Networks are given them unrounded.
    ///
    /// # Errors
    /// As `from_pixels`, and if a value is outside that range.
    pub fn from_values(shape: [usize; 3], values: Vec<f32>, labels: Vec<u32>) -> Result<Self> {
        if let Some(value) = values.iter().find(|value| !(0.0..=1.0).contains(*value)) {
            return Err(Error::Shape(format!("an image has the value {value}, which is not from 0 to 1")));
        }
        let rounded = Self::from_pixels(
            shape,
            values.iter().map(|value| (255.0 * value).round() as u8).collect(),
            labels,
        )?;
        Ok(Self { exact: values.into_iter().map(f32::to_bits).collect(), ..rounded })
    }

    /// The bits of one image's unrounded values, if it has such.
    pub(crate) fn exact_image(&self, index: usize) -> Option<&[u32]> {
        self.exact.chunks(self.shape.iter().product()).nth(index)
    }

    /// The same images as bytes, if they were given unrounded.
    pub fn rounded(self) -> Self {
        Self { exact: Vec::new(), ..self }
    }

    pub(crate) fn with_levels(self, levels: Option<Levels>) -> Self {
        Self { levels, ..self }
    }

    /// The scale on which its files became bytes, if they had more than 8 bits. A model must keep it.
    pub fn levels(&self) -> Option<Levels> {
        self.levels
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// `[channels, height, width]`.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// One image's pixels, `[channels, height, width]`.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn image(&self, index: usize) -> &[u8] {
        let len: usize = self.shape.iter().product();
        &self.pixels[index * len..][..len]
    }

    /// Each image's label.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The images with the given numbers, in that order.
    pub fn select(&self, indices: &[usize]) -> Self {
        let pixels = indices.iter().map(|index| self.image(*index)).collect::<Vec<_>>().concat();
        let exact = Vec::from_iter(indices.iter().filter_map(|index| self.exact_image(*index))).concat();
        Self {
            exact,
            levels: self.levels,
            ..Self::new(self.shape, pixels, indices.iter().map(|index| self.labels[*index]))
        }
    }

    /// With a `framing`, the images scaled by it to `shape`. Those that have that size are taken to be framed already.
    pub fn framed(self, shape: [usize; 3], framing: Option<Framing>) -> Self {
        let Some(framing) = framing.filter(|_| shape != self.shape) else { return self };
        let [channels, height, width] = self.shape;
        let framed = |pixels: &[u8]| {
            let image = RgbImage::from_fn(width as u32, height as u32, |x, y| {
                let level =
                    |channel: usize| pixels[(channel % channels * height + y as usize) * width + x as usize];
                [0, 1, 2].map(level).into()
            });
            let size = [shape[1], shape[2]];
            planes(if size == [height, width] { image } else { framing.apply(&image, size) }, shape[0])
        };
        let pixels = self.pixels.par_chunks(channels * height * width).flat_map_iter(framed).collect();
        Self::new(shape, pixels, self.labels).with_levels(self.levels)
    }

    /// The first `count` images. If they are sorted by class, as a folder's are, they are shuffled first, always alike.
    pub fn first(&self, count: usize) -> Self {
        let mut order = Vec::from_iter(0..self.len());
        if self.labels.is_sorted() {
            order.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        }
        self.select(&order[..count.min(self.len())])
    }

    /// The images whose label `rename` has a new one for, with that one, in their order here.
    pub fn relabelled(&self, rename: impl Fn(u32) -> Option<u32>) -> Self {
        let (kept, labels): (Vec<_>, _) =
            (0..self.len()).filter_map(|index| Some((index, rename(self.labels[index])?))).unzip();
        Self { labels, ..self.select(&kept) }
    }

    /// The images that have one of `labels`, in their order here.
    pub fn with_labels(&self, labels: &[u32]) -> Self {
        self.select(&Vec::from_iter((0..self.len()).filter(|index| labels.contains(&self.labels[*index]))))
    }

    /// For each label from 0 to the highest, the numbers of its images in an order that follows from `seed`.
    pub fn by_class(&self, seed: u64) -> Vec<Vec<usize>> {
        let mut classes = vec![Vec::new(); self.labels.iter().max().map_or(0, |label| *label as usize + 1)];
        self.labels.iter().enumerate().for_each(|(index, label)| classes[*label as usize].push(index));
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        classes.iter_mut().for_each(|class| class.shuffle(&mut generator));
        classes
    }

    /// Up to `count` random images of each class. With one seed, a larger count adds to a smaller one's.
    pub fn per_class(&self, count: usize, seed: u64) -> Self {
        self.select(&Vec::from_iter(
            self.by_class(seed).into_iter().flat_map(|class| class.into_iter().take(count)),
        ))
    }

    /// The images that are kept, and a random `share` of each class that is held out. If the share is
    /// above 0, a class of two or more has at least one image on each side.
    pub fn hold_out(&self, share: f64, seed: u64) -> (Self, Self) {
        let (mut kept, mut held) = (Vec::new(), Vec::new());
        for class in self.by_class(seed) {
            let count = ((share * class.len() as f64).round() as usize)
                .max(usize::from(share > 0.0))
                .min(class.len().saturating_sub(1));
            held.extend(&class[..count]);
            kept.extend(&class[count..]);
        }
        (self.select(&kept), self.select(&held))
    }

    /// Each channel's mean and standard deviation, on a scale from 0 to 1. A constant channel gets the deviation 1.
    pub fn channel_statistics(&self) -> [Vec<f32>; 2] {
        let [channels, height, width] = self.shape;
        let mut sums = vec![[0u64; 2]; channels];
        for (plane, channel) in self.pixels.chunks(height * width).zip((0..channels).cycle()) {
            sums[channel][0] += plane.iter().map(|byte| u64::from(*byte)).sum::<u64>();
            sums[channel][1] += plane.iter().map(|byte| u64::from(*byte).pow(2)).sum::<u64>();
        }
        let count = (self.pixels.len() / channels).max(1) as f64;
        let moments = sums.iter().map(|[sum, squares]| (*sum as f64 / count, *squares as f64 / count));
        let scaled = moments
            .map(|(mean, squares)| (mean as f32 / 255.0, (squares - mean * mean).sqrt() as f32 / 255.0));
        let (mean, deviation) =
            scaled.map(|(mean, deviation)| (mean, if deviation > 1e-5 { deviation } else { 1.0 })).unzip();
        [mean, deviation]
    }

    pub(crate) fn digest(&self) -> String {
        let exact = Vec::from_iter(self.exact.iter().flat_map(|bits| bits.to_le_bytes()));
        sha256([format!("{:?}", self.shape).as_bytes(), &self.pixels, &self.label_bytes(), &exact])
    }

    fn label_bytes(&self) -> Vec<u8> {
        self.labels.iter().flat_map(|label| label.to_le_bytes()).collect()
    }
}

/// A data set's training and test images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// The training images.
    pub train: ImageSet,
    /// The test images, of the same shape.
    pub test: ImageSet,
    /// The name of each label.
    pub classes: Vec<String>,
}

impl Split {
    /// Training images without test images. Their labels are places in `classes`.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    pub fn new(train: ImageSet, classes: Vec<String>) -> Result<Self> {
        let split = Self { test: train.select(&[]), train, classes };
        split.check().map(|()| split)
    }

    /// Checks that its parts fit one another.
    ///
    /// # Errors
    /// If there is no training image, the test images have another shape, or a label has no class.
    pub fn check(&self) -> Result<()> {
        let mut labels = self.train.labels.iter().chain(&self.test.labels);
        match labels.find(|label| **label as usize >= self.classes.len()) {
            Some(label) => Err(Error::Shape(format!(
                "there is the label {label}, but only {} classes",
                self.classes.len()
            ))),
            None if self.train.is_empty() => Err(Error::Shape("there is no training image".into())),
            None if self.train.shape != self.test.shape => {
                Err(Error::Shape("the test images have another shape than the training images".into()))
            }
            None => Ok(()),
        }
    }

    /// The images to score a model on: the test images, or all if there are none.
    pub fn scored(&self) -> &ImageSet {
        if self.test.is_empty() { &self.train } else { &self.test }
    }

    /// With each class named by its number.
    pub(crate) fn numbered(train: ImageSet, test: ImageSet) -> Self {
        let classes = train.labels.iter().chain(&test.labels).max().map_or(0, |label| label + 1);
        Self { train, test, classes: (0..classes).map(|label| label.to_string()).collect() }
    }

    /// The numbers of images and classes, in a phrase.
    pub fn describe(&self) -> String {
        let [_, height, width] = self.train.shape();
        let census = Census {
            train: self.train.len(),
            test: self.test.len(),
            size: Some([height, width]),
            classes: self.classes.len(),
            levels: self.train.levels,
        };
        census.to_string()
    }

    /// Each class with its number of training images.
    pub fn class_counts(&self) -> String {
        crate::class_counts(&self.classes, self.train.labels.iter().copied())
    }

    /// A SHA-256 of the images and labels, whatever the files were called or however they were packed.
    pub fn digest(&self) -> String {
        let (Self { train, test, .. }, labels) = (self, [self.train.label_bytes(), self.test.label_bytes()]);
        let shapes = format!("{:?} {} {}\n", train.shape, train.len(), test.len());
        let exact = Vec::from_iter(train.exact.iter().chain(&test.exact).flat_map(|bits| bits.to_le_bytes()));
        sha256([shapes.as_bytes(), &train.pixels, &labels[0], &test.pixels, &labels[1], &exact])
    }
}
