//! Labelled images, kept as bytes.

use crate::sha256;

/// Grey images of one size, each with a label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSet {
    size: [usize; 2],
    pixels: Vec<u8>,
    labels: Vec<u8>,
}

impl ImageSet {
    /// `pixels` is `[labels.len(), height, width]`.
    pub(crate) fn new(size: [usize; 2], pixels: Vec<u8>, labels: Vec<u8>) -> Self {
        debug_assert_eq!(pixels.len(), labels.len() * size[0] * size[1]);
        Self { size, pixels, labels }
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// `[height, width]`.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// One image's pixels, `[height, width]`.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn image(&self, index: usize) -> &[u8] {
        let len = self.size[0] * self.size[1];
        &self.pixels[index * len..][..len]
    }

    /// Each image's label.
    pub fn labels(&self) -> &[u8] {
        &self.labels
    }

    /// The images that have one of `labels`, in their order here.
    pub fn with_labels(&self, labels: &[u8]) -> Self {
        let kept = || (0..self.len()).filter(|index| labels.contains(&self.labels[*index]));
        let pixels = kept().map(|index| self.image(index)).collect::<Vec<_>>().concat();
        Self::new(self.size, pixels, kept().map(|index| self.labels[index]).collect())
    }
}

/// A data set's training and test images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// The training images.
    pub train: ImageSet,
    /// The test images, of the same size.
    pub test: ImageSet,
}

impl Split {
    /// A SHA-256 of the contents, whatever the files were called or however they were packed.
    pub fn digest(&self) -> String {
        let shapes = format!("{:?} {} {}\n", self.train.size, self.train.len(), self.test.len());
        sha256([
            shapes.as_bytes(),
            &self.train.pixels,
            &self.train.labels,
            &self.test.pixels,
            &self.test.labels,
        ])
    }
}
