//! The model to attack, and its images.

use std::cell::Cell;
use std::path::Path;

use adversarial::Classifier;
use burn::tensor::{Device, Tensor};
use temper_data::photos::{Depth, Levels, Photos, Reading};
use temper_data::{ImageSet, Split, sha256};
use temper_lab::{Failure, Invalid, Loaded, Rules, images};
use temper_models::{Model, is_model_file};
use temper_train::shuffled;

use super::{Config, pytorch};
use crate::data;

/// Fresh partners of test-time mixing are drawn from this many training images.
const POOL_SIZE: usize = 1000;

/// A model, and the images that it is scored on, labelled by its own classes.
#[derive(Debug)]
pub struct Subject {
    pub(super) model: Model,
    pub(super) images: ImageSet,
    partners: ImageSet,
    /// How many images are scored and left out, in a phrase.
    pub(super) census: String,
}

/// What is to be loaded.
pub(super) struct Request<'a> {
    pub config: &'a Config,
    /// The contents of the file `model`.
    pub bytes: &'a [u8],
    pub path: Option<&'a Path>,
    pub device: &'a Device,
    pub rules: Rules,
}

impl Request<'_> {
    /// The images, where image files get `shape` and deep ones a model's `levels`.
    pub fn images(&self, shape: [usize; 3], levels: Option<Levels>) -> Result<(Photos, String), Failure> {
        let depth = if self.rules == Rules::Format1 { Depth::Format1 } else { Depth::Of(levels) };
        data::load(self.config.dataset, self.path, Reading { shape, depth })
    }

    /// A failure of the model's file.
    pub fn in_file(&self, cause: impl std::fmt::Display) -> Failure {
        format!("{}: {cause}", self.config.model).into()
    }
}

/// A model and its data.
pub(super) struct Opened {
    pub model: Model,
    pub split: Split,
    /// Where the images come from.
    pub name: String,
    /// What was decided about the model, each as a phrase that starts with a comma.
    pub remarks: String,
}

/// A folder without test images is taken to be nothing else.
pub(super) fn scored(split: &Split) -> &ImageSet {
    if split.test.is_empty() { &split.train } else { &split.test }
}

fn open_model_file(request: &Request<'_>) -> Result<Opened, Failure> {
    let Request { config, bytes, .. } = *request;
    let is_ours = is_model_file(bytes);
    let only_pytorch = "is only for PyTorch's weights; a model file has its own";
    let unset = [
        ("arch", config.arch.is_empty()),
        ("prefix", config.prefix.is_empty()),
        ("classes", config.classes.is_empty()),
    ];
    unset
        .into_iter()
        .try_for_each(|(key, is_unset)| Invalid::unless(is_unset || !is_ours, key, only_pytorch))?;
    let hint =
        if is_ours { "" } else { ". For PyTorch's weights, name the network, as in --set arch=small-cnn" };
    let model = Model::from_bytes(bytes, request.device)
        .map_err(|cause| request.in_file(format_args!("{cause}{hint}")))?;
    let (Photos { split, .. }, name) = request.images(model.input().shape, model.levels())?;
    Ok(Opened { model, split, name, remarks: String::new() })
}

pub(super) fn load(
    config: &Config,
    path: Option<&Path>,
    device: &Device,
    rules: Rules,
) -> Result<Loaded<Subject>, Failure> {
    Invalid::unless(!config.model.is_empty(), "model", "is not set; give the file to attack with --model")?;
    let bytes = std::fs::read(&config.model).map_err(|cause| format!("{}: {cause}", config.model))?;
    let request = Request { config, bytes: &bytes, path, device, rules };
    let is_ours = is_model_file(&bytes) || config.arch.is_empty();
    let Opened { model, split, name, remarks } =
        if is_ours { open_model_file(&request) } else { pytorch::open(&request) }?;

    let (found, needed) = (split.train.shape(), model.input().shape);
    if found != needed {
        return Err(
            format!("the images of {name} have the shape {found:?}, but the model takes {needed:?}").into()
        );
    }
    let all = scored(&split);
    let output_of =
        |name: &String| model.classes().iter().position(|class| class == name).map(|class| class as u32);
    let outputs = Vec::from_iter(split.classes.iter().map(output_of));
    let known = all.relabelled(|label| outputs[label as usize]);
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
    let census = format!("({} of {} {kind}{others})", images.len(), known.len());
    // A folder's name decides which output its images belong to.
    let meaning = if rules == Rules::Format1 { String::new() } else { format!("{outputs:?}") };
    Ok(Loaded {
        source: format!("{name} {census}, and the model {}{remarks}", config.model),
        digest: sha256([split.digest().as_bytes(), &bytes, meaning.as_bytes()]),
        data: Subject {
            model: if config.tta_lambda > 0.0 { model.without_test_time_mixing() } else { model },
            images,
            partners,
            census,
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
