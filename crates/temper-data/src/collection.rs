//! Labelled images that are read a few at a time, so that memory does not grow with them.

use std::path::{Path, PathBuf};

use crate::photos::{self, Depth, Framing, Levels, Photos, Reading};
use crate::{Error, ImageSet, Result, Split, cifar, idx, npz, sha256};

/// Labelled images, in files or in memory.
#[derive(Clone, Debug)]
pub struct Album(Source);

#[derive(Clone, Debug)]
enum Source {
    Files { paths: Vec<PathBuf>, labels: Vec<u32>, depth: Depth },
    Memory(ImageSet),
}

impl Album {
    pub(crate) fn of_files(paths: Vec<PathBuf>, labels: Vec<u32>, depth: Depth) -> Self {
        Self(Source::Files { paths, labels, depth })
    }

    /// Each image's label.
    pub fn labels(&self) -> &[u32] {
        match &self.0 {
            Source::Files { labels, .. } => labels,
            Source::Memory(images) => images.labels(),
        }
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.labels().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.labels().is_empty()
    }

    /// As [`ImageSet::levels`].
    pub fn levels(&self) -> Option<Levels> {
        match &self.0 {
            Source::Files { depth, .. } => depth.levels(),
            Source::Memory(images) => images.levels(),
        }
    }

    /// The images with the given numbers. Files get `shape`, which is `[channels, height, width]`. Images that are
    /// in memory get it only with a `framing`.
    ///
    /// # Errors
    /// If a file cannot be read.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn read(&self, indices: &[usize], shape: [usize; 3], framing: Option<Framing>) -> Result<ImageSet> {
        match &self.0 {
            Source::Files { paths, labels, depth } => {
                let paths = Vec::from_iter(indices.iter().map(|index| paths[*index].clone()));
                let pixels = photos::read_images_with(&paths, Reading { shape, depth: *depth, framing })?;
                let images = ImageSet::new(shape, pixels, indices.iter().map(|index| labels[*index]));
                Ok(images.with_levels(depth.levels()))
            }
            Source::Memory(images) => Ok(images.select(indices).framed(shape, framing)),
        }
    }

    fn into_images(self, reading: Reading) -> Result<ImageSet> {
        match self.0 {
            Source::Memory(images) => Ok(images),
            Source::Files { .. } => self.read(&Vec::from_iter(0..self.len()), reading.shape, reading.framing),
        }
    }

    /// A digest that changes when an image or a label does. Of files it takes the names, sizes and times of change.
    ///
    /// # Errors
    /// If a file is gone.
    pub fn fingerprint(&self) -> Result<String> {
        let paths = match &self.0 {
            Source::Files { paths, .. } => paths,
            Source::Memory(images) => return Ok(images.digest()),
        };
        let line = |(path, label): (&PathBuf, &u32)| {
            let file = path.metadata().map_err(Error::io(path))?;
            Ok(format!("{:?} {label} {} {:?}\n", path.file_name(), file.len(), file.modified().ok()))
        };
        let lines = paths.iter().zip(self.labels()).map(line).collect::<Result<String>>()?;
        Ok(sha256([lines.as_bytes()]))
    }
}

/// A data set's training and test images, of which no file has been read yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Collection {
    /// The training images.
    pub train: Album,
    /// The test images. There may be none.
    pub test: Album,
    /// The name of each label.
    pub classes: Vec<String>,
    /// As [`Photos::skipped`].
    pub skipped: Vec<PathBuf>,
    /// As [`Photos::empty_classes`].
    pub empty_classes: Vec<String>,
    /// As [`Photos::labels_are_outputs`].
    pub labels_are_outputs: bool,
}

impl From<Split> for Collection {
    fn from(split: Split) -> Self {
        Self {
            train: Album(Source::Memory(split.train)),
            test: Album(Source::Memory(split.test)),
            classes: split.classes,
            skipped: Vec::new(),
            empty_classes: Vec::new(),
            labels_are_outputs: false,
        }
    }
}

impl Collection {
    /// Lists a folder of image files to train on, or reads CIFAR, IDX or NumPy's files.
    ///
    /// # Errors
    /// As [`read_images`](crate::read_images), but a damaged image is found only when it is read.
    pub fn open(path: &Path) -> Result<Self> {
        /// The size at which deep images are looked at for their levels.
        const SIDE: usize = 224;
        Self::open_as(path, Reading::for_training(SIDE))
    }

    /// As [`open`](Self::open), for images that are to be read by `reading`.
    pub fn open_as(path: &Path, reading: Reading) -> Result<Self> {
        if npz::is_here(path) {
            return Ok(Self { labels_are_outputs: true, ..npz::read(path, reading.shape)?.into() });
        }
        let refuse = |problem: &str| Err(Error::content(path, problem));
        match (cifar::is_here(path), idx::is_here(path)) {
            (false, false) if path.is_file() => refuse(
                "it is no CIFAR archive, IDX or .npz file; image files go in a folder with one subfolder per class",
            ),
            (false, false) => photos::list_classes(path, reading),
            (true, true) => refuse("it holds both CIFAR and IDX files; give the path of the one to use"),
            (true, false) => Ok(cifar::read(path)?.into()),
            (false, true) => Ok(idx::read_split(path)?.into()),
        }
    }

    /// Reads all files by `reading`. Images that are in memory keep their shape.
    pub(crate) fn into_photos(self, reading: Reading) -> Result<Photos> {
        let train = self.train.into_images(reading)?;
        let test = self.test.into_images(reading)?;
        Ok(Photos {
            split: Split { train, test, classes: self.classes },
            skipped: self.skipped,
            empty_classes: self.empty_classes,
            labels_are_outputs: self.labels_are_outputs,
        })
    }

    /// The images to score a model on: the test images, or all if there are none.
    pub fn scored(&self) -> &Album {
        if self.test.is_empty() { &self.train } else { &self.test }
    }

    /// The numbers of images, of classes and of the files that were passed over, in a phrase.
    pub fn describe(&self) -> String {
        let census = crate::census::Census {
            train: self.train.len(),
            test: self.test.len(),
            size: None,
            classes: self.classes.len(),
            levels: self.train.levels(),
        };
        format!("{census}{}", crate::census::passed_over(&self.skipped))
    }

    /// Each class with its number of training images.
    pub fn class_counts(&self) -> String {
        crate::class_counts(&self.classes, self.train.labels().iter().copied())
    }
}
