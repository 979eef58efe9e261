//! The images of the two digits, as bytes for the study and as tensors for a trial.

use std::path::Path;

use burn::tensor::{Device, Int, Tensor, TensorData};
use temper_data::{Augmentation, ImageSet, Split, idx, mnist};
use temper_lab::{CountOr, Failure, Invalid, Loaded, download_progress};

use crate::{Config, Dataset};

pub(crate) fn load(config: &Config, path: Option<&Path>) -> Result<Loaded<Split>, Failure> {
    let (all, name) = match (path, config.dataset) {
        (Some(path), _) => (idx::read_split(path)?, path.display().to_string()),
        (None, Dataset::Mnist) => (mnist::download(download_progress())?, "MNIST".to_owned()),
        (None, Dataset::Sample) => (mnist::sample(), "the embedded sample of MNIST".to_owned()),
    };
    let [train, test] = [&all.train, &all.test].map(|images| images.with_labels(&config.digits));
    let data = Split { train, test, classes: all.classes.clone() };
    let ([first, second], available) = (config.digits, data.train.len());
    for (part, images) in [("training", &data.train), ("test", &data.test)] {
        for digit in config.digits {
            let problem = format_args!("names {digit}, but {name} has no {part} image with that label");
            Invalid::unless(images.labels().contains(&digit), "digits", problem)?;
        }
    }
    for size in config.train_sizes.iter().filter_map(CountOr::count) {
        let problem = format_args!(
            "asks for {size} images, but {name} has only {available} training images of {first} and {second}"
        );
        Invalid::unless(size <= available, "train_sizes", problem)?;
    }
    let source =
        format!("{name} ({available} training and {} test images of {first} and {second})", data.test.len());
    Ok(Loaded { digest: all.digest(), data, source })
}

/// Images and their labels on a device.
#[derive(Clone, Debug)]
pub struct Examples {
    /// `[images, rows, columns]`, from 0 to 1. Each row is a tube.
    pub images: Tensor<3>,
    /// `[images]`: 0 for the first digit and 1 for the second.
    pub labels: Tensor<1, Int>,
}

impl Examples {
    pub(crate) fn new(set: &ImageSet, chosen: &[usize], digits: [u32; 2], device: &Device) -> Self {
        let ([_, height, width], pixels) = (set.shape(), set.batch(chosen, Augmentation::default(), 0));
        let labels: Vec<i32> =
            chosen.iter().map(|index| i32::from(set.labels()[*index] == digits[1])).collect();
        Self {
            images: Tensor::from_data(TensorData::new(pixels, [chosen.len(), height, width]), device),
            labels: Tensor::from_data(labels.as_slice(), device),
        }
    }
}
