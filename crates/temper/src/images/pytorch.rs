//! PyTorch's weights as a model.

use temper_data::photos::Photos;
use temper_models::{ImageInput, Model, Normalization, PytorchWeights};

use super::{ImageModel, SetUp, architecture};
use crate::{Device, Error, NetworkName, Result};

/// Any shape at which every network exists. Its layers' names do not depend on it.
const SOME_SHAPE: [usize; 3] = [3, 32, 32];

/// What a file of PyTorch's does not say about its network.
#[derive(Clone, Debug, PartialEq)]
pub struct PytorchParams {
    /// The architecture, whose layers must have the names that [`PytorchWeights`] lists.
    pub arch: NetworkName,
    /// Which of a file's several networks is meant, such as `ema`.
    pub prefix: String,
    /// Its classes and its normalisation.
    pub set_up: SetUp,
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
        Self { arch, prefix: String::new(), set_up: SetUp::default() }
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
    /// If a tensor does not fit such images, the parameters contradict the file, or the images speak against what
    /// the parameters leave to a guess.
    pub fn model_for(&self, photos: &Photos) -> Result<ImageModel> {
        let shape = photos.split.train.shape();
        let outputs = self.weights.outputs()?;
        let architecture = architecture("arch", self.params.arch, shape, outputs)?;
        let network = self.weights.network(&architecture, &self.device)?;
        let model_of = |input, classes| {
            Model::new(architecture, &network, input, classes)
                .map(|model| ImageModel::new(model, &self.device))
        };
        let raw = ImageInput::raw(shape);
        let set_up = &self.params.set_up;
        if self.is_format_1 {
            return Ok(model_of(set_up.input(&raw, None)?, photos.split.classes.clone())?);
        }
        let numbered = model_of(raw, (0..outputs.max(2)).map(|output| output.to_string()).collect())?;
        set_up.apply(numbered, self.normalization.as_ref(), photos)
    }
}
