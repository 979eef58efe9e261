//! Loading what the studies train on: a user's files, or a named data set.

use std::path::Path;

use serde::{Deserialize, Serialize};
use temper::table::TableSource;
use temper::{Dataset, Options, Split};
use temper_cli::layers::table_of;
use temper_data::cifar::Cifar;
use temper_data::photos::{Depth, Photos, Reading};
use temper_data::{mnist, read_images_as, sha256};

use crate::{Failure, RunFormat, download_progress};

/// The named data sets of images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageSetName {
    /// The embedded digits.
    Sample,
    /// All of MNIST.
    Mnist,
    /// All of Fashion-MNIST.
    FashionMnist,
    /// All of CIFAR-10.
    Cifar10,
    /// All of CIFAR-100.
    Cifar100,
}

/// A study's images.
#[derive(Clone, Debug)]
pub struct Images {
    /// The images, and the files that were passed over.
    pub photos: Photos,
    /// Where they come from, for the user.
    pub name: String,
    format: RunFormat,
}

impl Images {
    /// The images at `path`, or else those of the data set `named`. `reading` says what becomes of image files.
    pub fn load(
        named: ImageSetName,
        path: Option<&Path>,
        reading: Reading,
        format: RunFormat,
    ) -> Result<Self, Failure> {
        if let Some(path) = path {
            let depth = if format == RunFormat::Format1 { Depth::Format1 } else { reading.depth };
            let photos = read_images_as(path, Reading { depth, ..reading })?;
            return Ok(Self { photos, name: path.display().to_string(), format });
        }
        let (split, name) = match named {
            ImageSetName::Sample => (mnist::sample(), "the embedded sample of MNIST"),
            ImageSetName::Mnist => (mnist::download(download_progress())?, "MNIST"),
            ImageSetName::FashionMnist => (mnist::download_fashion(download_progress())?, "Fashion-MNIST"),
            ImageSetName::Cifar10 => (Cifar::Ten.download(download_progress())?, "CIFAR-10"),
            ImageSetName::Cifar100 => (Cifar::Hundred.download(download_progress())?, "CIFAR-100"),
        };
        Ok(Self { photos: split.into(), name: name.into(), format })
    }

    /// As [`load`](Self::load), as colour images of `side × side` to train on. If there are no test images, a
    /// fifth of each class tests.
    pub fn for_training(
        named: ImageSetName,
        path: Option<&Path>,
        side: usize,
        format: RunFormat,
    ) -> Result<Self, Failure> {
        let mut images = Self::load(named, path, Reading::for_training(side), format)?;
        let Split { train, test, .. } = &mut images.photos.split;
        if test.is_empty() {
            (*train, *test) = train.hold_out(0.2, 0);
        }
        if test.is_empty() {
            return Err(format!(
                "{} has only one image of each class, which leaves none to test on",
                images.name
            )
            .into());
        }
        Ok(images)
    }

    /// The images as a study's data, known by their pixels, their labels and the classes' names.
    pub fn into_loaded<D>(self, data: impl FnOnce(Split) -> D) -> crate::Loaded<D> {
        let split = &self.photos.split;
        let digest = match self.format {
            RunFormat::Current => sha256([format!("{} {:?}", split.digest(), split.classes).as_bytes()]),
            RunFormat::Format1 => split.digest(),
        };
        crate::Loaded {
            source: format!("{} ({})", self.name, self.photos.describe()),
            digest,
            data: data(self.photos.split),
        }
    }
}

/// The user's table at `path`.
pub fn read_table(source: &TableSource, path: &Path, format: RunFormat) -> Result<Dataset, Failure> {
    Ok(match format {
        RunFormat::Current => source.read(path)?,
        RunFormat::Format1 => Dataset::read_format_1(path, &source.target, source.task.into())?,
    })
}

/// A named data set's `table`. Its layout is known, so only the target and the task may be set.
pub fn named_table(source: &TableSource, table: temper::Table) -> Result<Dataset, Failure> {
    let given = table_of(&source.options);
    let defaults = table_of(&Options::default());
    if let Some(key) = given.keys().find(|key| given[*key] != defaults[*key]) {
        return Err(format!("`{key}` is only for a table that is given with --data").into());
    }
    Ok(Dataset::new(table, &source.target, source.task.into())?)
}
