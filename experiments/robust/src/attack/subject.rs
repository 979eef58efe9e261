//! The model to attack, and its images.

use std::cell::Cell;
use std::path::Path;

use adversarial::Classifier;
use burn::tensor::{Device, Tensor};
use temper_data::{ImageSet, sha256};
use temper_lab::{Failure, Invalid, Loaded, images};
use temper_models::{ImageInput, Model, NetworkName, is_model_file};
use temper_train::shuffled;

use super::Config;
use crate::data;

/// Fresh partners of test-time mixing are drawn from this many training images.
const POOL_SIZE: usize = 1000;

/// A model, and the images that it is scored on, labelled by its own classes.
#[derive(Debug)]
pub struct Subject {
    pub(super) model: Model,
    pub(super) images: ImageSet,
    partners: ImageSet,
}

pub(super) fn load(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
) -> Result<Loaded<Subject>, Failure> {
    Invalid::unless(!config.model.is_empty(), "model", "is not set; give the file to attack with --model")?;
    let in_file = |cause: &dyn std::fmt::Display| format!("{}: {cause}", config.model);
    let bytes = std::fs::read(&config.model).map_err(|cause| in_file(&cause))?;
    let saved = match (is_model_file(&bytes), config.arch.is_empty()) {
        (true, false) => {
            return Err(Invalid {
                key: "arch",
                problem: "is only for PyTorch's weights; a model file has its own".into(),
            }
            .into());
        }
        (false, false) => None,
        (is_ours, true) => Some(Model::from_bytes(&bytes, device).map_err(|cause| {
            in_file(&cause)
                + if is_ours {
                    ""
                } else {
                    ". For PyTorch's weights, name the network, as in --set arch=small-cnn"
                }
        })?),
    };
    let side = saved.as_ref().map_or(config.image_size, |model| model.input().shape[1]);
    let (split, name) = data::load(config.dataset, path, side)?;
    let model = match saved {
        Some(model) => model,
        None => {
            let arch = NetworkName::try_from(config.arch.clone())
                .map_err(|problem| Invalid { key: "arch", problem: format!("is unknown: {problem}") })?;
            let (shape, classes) = (split.train.shape(), split.classes.clone());
            let architecture = images::architecture("arch", arch, shape, classes.len())?;
            let network = architecture.load_pytorch(&bytes, device).map_err(|cause| in_file(&cause))?;
            let [mean, deviation] = [&config.mean, &config.deviation]
                .map(|values| if values.len() == 1 { values.repeat(shape[0]) } else { values.clone() });
            Model::new(architecture, &network, ImageInput { shape, mean, deviation }, classes)?
        }
    };

    let (found, needed) = (split.train.shape(), model.input().shape);
    if found != needed {
        return Err(
            format!("the images of {name} have the shape {found:?}, but the model takes {needed:?}").into()
        );
    }
    // A folder without test images is taken to be nothing else.
    let (all, class_of) = (if split.test.is_empty() { &split.train } else { &split.test }, |label: u32| {
        model
            .classes()
            .iter()
            .position(|class| *class == split.classes[label as usize])
            .map(|class| class as u32)
    });
    let known = all.relabelled(class_of);
    if known.is_empty() {
        return Err(
            format!("{name} has no image of the model's classes, such as `{}`", model.classes()[0]).into()
        );
    }
    let images = known.first(config.samples.count().unwrap_or(usize::MAX));
    let others = if known.len() < all.len() {
        format!(", without {} of classes that the model lacks", all.len() - known.len())
    } else {
        String::new()
    };
    let kind = if split.test.is_empty() { "images, with no test part" } else { "test images" };
    let partners =
        split.train.select(&Vec::from_iter(shuffled(split.train.len(), 0).into_iter().take(POOL_SIZE)));
    Ok(Loaded {
        source: format!(
            "{name} ({} of {} {kind}{others}), and the model {}",
            images.len(),
            known.len(),
            config.model
        ),
        digest: sha256([split.digest().as_bytes(), &bytes]),
        data: Subject {
            model: if config.tta_lambda > 0.0 { model.without_test_time_mixing() } else { model },
            images,
            partners,
        },
    })
}

impl Subject {
    /// The model as attacks see it. With `tta_lambda`, every call mixes with fresh partners, which follow from `seed`.
    pub(super) fn classifier(
        &self,
        config: &Config,
        seed: u64,
        device: &Device,
    ) -> Result<Classifier<'_, 4>, Failure> {
        let logits =
            |model: &Model, images: Tensor<4>| model.logits(images).expect("the images' shape is checked");
        if config.tta_lambda == 0.0 || config.tta_lambda == 1.0 {
            return Ok(Classifier::from_fn(move |images| logits(&self.model, images)));
        }
        let Config { tta_lambda, tta_draws, .. } = *config;
        let (calls, device) = (Cell::new(seed), device.clone());
        let mixed = move |images| {
            let chosen = Vec::from_iter(
                shuffled(self.partners.len(), calls.replace(calls.get().wrapping_add(1)))
                    .into_iter()
                    .take(tta_draws),
            );
            let model = self
                .model
                .clone()
                .with_test_time_mixing(tta_lambda, images::labelled(&self.partners, &chosen, &device).0);
            logits(&model.expect("the settings are checked"), images)
        };
        Ok(Classifier::from_fn(mixed).with_draws(config.eot_draws)?)
    }
}
