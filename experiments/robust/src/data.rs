//! The images that both commands read.

use std::path::Path;

use serde::{Deserialize, Serialize};
use temper_data::cifar::Cifar;
use temper_data::{Split, mnist, read_images};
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

/// The images and where they come from. Image files are scaled to `side × side`.
pub(crate) fn load(
    dataset: DatasetName,
    path: Option<&Path>,
    side: usize,
) -> Result<(Split, String), Failure> {
    Ok(match (path, dataset) {
        (Some(path), _) => (read_images(path, side)?.split, path.display().to_string()),
        (None, DatasetName::Sample) => (mnist::sample(), "the embedded sample of MNIST".into()),
        (None, DatasetName::Mnist) => (mnist::download(download_progress())?, "MNIST".into()),
        (None, DatasetName::FashionMnist) => {
            (mnist::download_fashion(download_progress())?, "Fashion-MNIST".into())
        }
        (None, DatasetName::Cifar10) => (Cifar::Ten.download(download_progress())?, "CIFAR-10".into()),
        (None, DatasetName::Cifar100) => (Cifar::Hundred.download(download_progress())?, "CIFAR-100".into()),
    })
}
