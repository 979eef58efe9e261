//! What the experiments on images share.

use burn::tensor::{Device, Int, Tensor, TensorData};
use temper_data::photos::{Depth, Reading};
use temper_data::{Augmentation, ImageSet, Split, sha256};
use temper_models::{Architecture, NetworkName};

use crate::{Failure, Invalid, Rules};

/// How a study reads image files, as colour images of `side × side`.
pub fn reading(side: usize, rules: Rules) -> Reading {
    let reading = Reading::for_training(side);
    if rules == Rules::Format1 { Reading { depth: Depth::Format1, ..reading } } else { reading }
}

/// What a run knows its images by: their pixels, their labels and the classes' names.
pub fn digest(split: &Split, rules: Rules) -> String {
    match rules {
        Rules::Current => sha256([format!("{} {:?}", split.digest(), split.classes).as_bytes()]),
        Rules::Format1 => split.digest(),
    }
}

/// The images with these `indices` as `[indices, channels, height, width]`, from 0 to 1. `seed` is the augmentation's.
pub fn tensor(
    set: &ImageSet,
    indices: &[usize],
    augmentation: Augmentation,
    seed: u64,
    device: &Device,
) -> Tensor<4> {
    let shape = [&[indices.len()], &set.shape()[..]].concat();
    Tensor::from_data(TensorData::new(set.batch(indices, augmentation, seed), shape), device)
}

/// The images with these `indices`, as they are, and their labels: `[indices]`.
pub fn labelled(set: &ImageSet, indices: &[usize], device: &Device) -> (Tensor<4>, Tensor<1, Int>) {
    let labels = Vec::from_iter(indices.iter().map(|index| i64::from(set.labels()[*index])));
    (tensor(set, indices, Augmentation::default(), 0, device), Tensor::from_data(&labels[..], device))
}

/// The architecture that the setting `key` names, for images of `shape`.
pub fn architecture(
    key: &'static str,
    name: NetworkName,
    shape: [usize; 3],
    classes: usize,
) -> Result<Architecture, Invalid> {
    name.architecture(shape, classes, 0)
        .map_err(|cause| Invalid { key, problem: format!("cannot be {name}: {cause}") })
}

/// `split`, where a fifth of each class tests if it has no test images. An error calls it `name`.
pub fn with_test_images(mut split: Split, name: &str) -> Result<Split, Failure> {
    if split.test.is_empty() {
        (split.train, split.test) = split.train.hold_out(0.2, 0);
    }
    if split.test.is_empty() {
        return Err(format!("{name} has only one image of each class, which leaves none to test on").into());
    }
    Ok(split)
}
