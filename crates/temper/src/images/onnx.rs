//! An ONNX file as a model.

use std::path::Path;

use temper_data::photos::Photos;
use temper_graph::OnnxModel;
use temper_models::OnnxClassifier;

use super::{ImageModel, SetUp};
use crate::error::AtPath;
use crate::settings::Invalid;
use crate::{Device, Result};

/// An image classifier in an ONNX file, before it is given images.
#[derive(Clone, Debug)]
pub struct OpenOnnx {
    classifier: OnnxClassifier,
    device: Device,
}

impl OpenOnnx {
    /// Reads the file at `path`, and the weights that it keeps in other files of its folder.
    ///
    /// # Errors
    /// If it is unreadable, takes no images, or needs an operator that is not supported.
    pub fn read(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        let classifier = OnnxClassifier::new(OnnxModel::read(path).at(path)?).at(path)?;
        Ok(Self { classifier, device: device.clone() })
    }

    /// The file, and what it says of its images.
    pub fn classifier(&self) -> &OnnxClassifier {
        &self.classifier
    }

    /// The model for images like those of `photos`, with its outputs named after their classes. It has the logits
    /// behind a final Softmax or Sigmoid. A file that Temper exported knows its classes and its normalisation.
    ///
    /// # Errors
    /// If the file takes other images or cannot be run, or the images speak against what `set_up` leaves to a guess.
    pub fn model_for(&self, set_up: &SetUp, photos: &Photos) -> Result<ImageModel> {
        let [_, height, width] = photos.split.train.shape();
        let [height, width] = self.classifier.size().unwrap_or([height, width]);
        let model = ImageModel::new(
            self.classifier.model([self.classifier.channels(), height, width])?,
            &self.device,
        );
        if self.classifier.classes().is_none() {
            return set_up.apply(model, None, photos);
        }
        let problem = "is not for a file that Temper exported, which has its own";
        let input = model.stored.input();
        Invalid::unless(set_up.input(input, None)? == *input, "mean", problem)?;
        Invalid::unless(set_up.classes.is_empty(), "classes", problem)?;
        Ok(model)
    }
}
