//! The images that both commands read.

use std::path::Path;

use serde::{Deserialize, Serialize};
use temper_data::cifar::Cifar;
use temper_data::photos::{Photos, Reading};
use temper_data::{mnist, read_images_as};
use temper_lab::{Failure, download_progress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DatasetName {
    Sample,
    Mnist,
    FashionMnist,
    Cifar10,
    Cifar100,
}

/// The images and where they come from. `reading` says what becomes of image files.
pub(crate) fn load(
    dataset: DatasetName,
    path: Option<&Path>,
    reading: Reading,
) -> Result<(Photos, String), Failure> {
    Ok(match (path, dataset) {
        (Some(path), _) => (read_images_as(path, reading)?, path.display().to_string()),
        (None, DatasetName::Sample) => (mnist::sample().into(), "the embedded sample of MNIST".into()),
        (None, DatasetName::Mnist) => (mnist::download(download_progress())?.into(), "MNIST".into()),
        (None, DatasetName::FashionMnist) => {
            (mnist::download_fashion(download_progress())?.into(), "Fashion-MNIST".into())
        }
        (None, DatasetName::Cifar10) => (Cifar::Ten.download(download_progress())?.into(), "CIFAR-10".into()),
        (None, DatasetName::Cifar100) => {
            (Cifar::Hundred.download(download_progress())?.into(), "CIFAR-100".into())
        }
    })
}
