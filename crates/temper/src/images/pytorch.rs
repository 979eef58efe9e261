//! PyTorch's weights as a model.

use serde::{Deserialize, Serialize};
use temper_data::photos::Photos;
use temper_models::{ImageInput, Model, Normalization, PytorchWeights};

use super::{ImageModel, architecture, class_order};
use crate::settings::Invalid;
use crate::{Device, Error, NetworkName, Result};

/// Any shape at which every network exists. Its layers' names do not depend on it.
const SOME_SHAPE: [usize; 3] = [3, 32, 32];

/// A class's name, which a setting may give as a number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a folder's name")]
pub enum ClassName {
    /// Any name.
    Text(String),
    /// One that is a whole number.
    Number(i64),
}

impl From<&ClassName> for String {
    fn from(name: &ClassName) -> Self {
        match name {
            ClassName::Text(text) => text.clone(),
            ClassName::Number(number) => number.to_string(),
        }
    }
}

/// What a file of PyTorch's does not say about its network.
#[derive(Clone, Debug, PartialEq)]
pub struct PytorchParams {
    /// The architecture, whose layers must have the names that [`PytorchWeights`] lists.
    pub arch: NetworkName,
    /// Which of a file's several networks is meant, such as `ema`.
    pub prefix: String,
    /// The classes in the order of the outputs. Without them, the one usual order that fits the data is taken.
    pub classes: Vec<ClassName>,
    /// What is subtracted from the images, for all channels or for each, unless the file says.
    pub mean: Vec<f32>,
    /// What they are then divided by.
    pub deviation: Vec<f32>,
}

/// A file's network, before it is given images.
#[derive(Debug)]
pub struct OpenWeights<'a> {
    params: &'a PytorchParams,
    weights: PytorchWeights,
    normalization: Option<Normalization>,
    channels: usize,
    /// Whether the classes are simply the data's, in their order.
    is_format_1: bool,
    device: Device,
}

impl PytorchParams {
    /// For a file with one network of `arch`, whose images are not normalised or whose file says how.
    pub fn new(arch: NetworkName) -> Self {
        Self { arch, prefix: String::new(), classes: Vec::new(), mean: vec![0.0], deviation: vec![1.0] }
    }

    /// Finds the network in `bytes`, a safetensors file or one of `torch.save`. No code in it is run.
    ///
    /// # Errors
    /// If the file is unreadable, holds several networks, or has a tensor whose part is unknown.
    pub fn open(&self, bytes: &[u8], device: &Device) -> Result<OpenWeights<'_>> {
        let weights = self.read(bytes, device)?.choose(&self.prefix)?;
        let normalization = weights.normalization()?;
        Ok(OpenWeights { normalization, is_format_1: false, ..self.with(weights, device)? })
    }

    /// As a run folder of format 1 opened it, to finish such a run: the first network, and nothing beside it.
    ///
    /// # Errors
    /// If the file is unreadable.
    pub fn open_format_1(&self, bytes: &[u8], device: &Device) -> Result<OpenWeights<'_>> {
        self.with(self.read(bytes, device)?, device)
    }

    fn read(&self, bytes: &[u8], device: &Device) -> Result<PytorchWeights> {
        Ok(PytorchWeights::read(bytes, &architecture("arch", self.arch, SOME_SHAPE, 2)?, device)?)
    }

    fn with(&self, weights: PytorchWeights, device: &Device) -> Result<OpenWeights<'_>> {
        let channels = weights.channels()?;
        if ![1, 3].contains(&channels) {
            return Err(Error::Mismatch(format!(
                "the first layer takes {channels} channels, but images have 1 or 3"
            )));
        }
        Ok(OpenWeights {
            params: self,
            weights,
            normalization: None,
            channels,
            is_format_1: true,
            device: device.clone(),
        })
    }
}

impl OpenWeights<'_> {
    /// The number of channels that its images must have.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Whether the file holds a normalisation, which the model applies.
    pub fn has_normalization(&self) -> bool {
        self.normalization.is_some()
    }

    /// The model for images like those of `photos`, with its outputs named after their classes.
    ///
    /// # Errors
    /// If a tensor does not fit such images, the parameters contradict the file, or the order of the classes is unclear.
    pub fn model_for(&self, photos: &Photos) -> Result<ImageModel> {
        let shape = photos.split.train.shape();
        let outputs = self.weights.outputs()?;
        let architecture = architecture("arch", self.params.arch, shape, outputs)?;
        let network = self.weights.network(&architecture, &self.device)?;
        let input = self.input(shape)?;
        let model_of = |classes| {
            Model::new(architecture.clone(), &network, input.clone(), classes)
                .map(|model| ImageModel::new(model, &self.device))
        };
        if self.is_format_1 {
            return Ok(model_of(photos.split.classes.clone())?);
        }
        let numbered = model_of((0..outputs.max(2)).map(|output| output.to_string()).collect())?;
        Ok(model_of(class_order::find(&self.params.classes, photos, &numbered)?)?)
    }

    /// The stored normalisation, or else the parameters'. Those that were set must agree with it.
    fn input(&self, shape: [usize; 3]) -> std::result::Result<ImageInput, Invalid> {
        let per_channel =
            |values: &[f32]| if values.len() == 1 { values.repeat(shape[0]) } else { values.to_vec() };
        let settle = |key, given: &[f32], unset: f32, stored: Option<&Vec<f32>>| {
            let given = per_channel(given);
            let Some(stored) = stored.map(|stored| per_channel(stored)) else { return Ok(given) };
            let agrees = given.len() == stored.len()
                && given.iter().zip(&stored).all(|(given, stored)| (given - stored).abs() < 1e-3);
            let problem = format_args!("is {given:?}, but the weights hold their own, {stored:?}");
            Invalid::unless(agrees || given.iter().all(|value| *value == unset), key, problem)?;
            Ok(stored)
        };
        let stored = self.normalization.as_ref();
        Ok(ImageInput {
            shape,
            mean: settle("mean", &self.params.mean, 0.0, stored.map(|stored| &stored.mean))?,
            deviation: settle(
                "deviation",
                &self.params.deviation,
                1.0,
                stored.map(|stored| &stored.deviation),
            )?,
        })
    }
}
