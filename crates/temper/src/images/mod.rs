//! Models of images.

mod batches;
mod budget;
mod cascade;
mod class_order;
mod foreign;
mod model;
mod normalisation;
mod objective;
mod onnx;
mod pretrained;
mod pytorch;
mod recipe;
mod robust;
mod set_up;

pub use budget::MemoryNeed;
use burn::tensor::{Int, Tensor, TensorData};
pub use cascade::CascadeParams;
pub(crate) use foreign::per_place;
pub use foreign::{ClassName, SetUp};
pub use model::{ImageModel, Known};
pub use objective::{Objective, TrainingName};
pub use onnx::OpenOnnx;
pub use pretrained::{HeadScores, PretrainedParams, TuningScores};
pub use pytorch::{OpenWeights, PytorchParams};
pub use recipe::{Baseline, Mixing, PartnerSource, Precision, Recipe, RecipeConfig, interleaved};
pub use robust::{RobustParams, RobustScores};
use temper_data::Augmentation;
use temper_models::Architecture;

use crate::settings::Invalid;
use crate::{Device, ImageSet, NetworkName};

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
///
/// # Errors
/// If the network cannot take such images.
pub fn architecture(
    key: &'static str,
    name: NetworkName,
    shape: [usize; 3],
    classes: usize,
) -> Result<Architecture, Invalid> {
    name.architecture(shape, classes, 0)
        .map_err(|cause| Invalid { key, problem: format!("cannot be {name}: {cause}") })
}
