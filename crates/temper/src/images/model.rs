//! A trained image classifier.

use std::path::{Path, PathBuf};

use burn::tensor::{Tensor, TensorData};
use temper_data::Augmentation;
use temper_data::photos::{self, Depth, Photos, Reading};
use temper_models::{ImageInput, Model};

use crate::error::AtPath;
use crate::evaluation::{ClassEvaluation, Scores};
use crate::predictions::finite;
use crate::{
    Collection, Device, Error, Evaluation, Event, Flow, ImageSet, Output, Predictions, Result, Split,
};

/// Images are predicted so many at a time that they have about this many pixels.
const BATCH_PIXELS: usize = 16 * 224 * 224;
const MAX_BATCH: usize = 64;

/// The number of images of `shape` that go through a network at once, without gradients. Each thread gets some.
pub(super) fn batch_size([_, height, width]: [usize; 3]) -> usize {
    (BATCH_PIXELS / (height * width)).clamp(1, MAX_BATCH).next_multiple_of(rayon::current_num_threads())
}

/// A trained image classifier, on a device. It knows its classes, and the size and scale of its images.
#[derive(Clone, Debug)]
pub struct ImageModel {
    pub(crate) stored: Model,
    pub(crate) device: Device,
}

/// The images of a data set that a model can be scored on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Known {
    /// Those of the model's classes, labelled by its outputs.
    pub images: ImageSet,
    /// The number of those of other classes.
    pub left_out: usize,
    /// For each of the data's classes, the model's output.
    pub outputs: Vec<Option<u32>>,
}

impl ImageModel {
    /// Takes a model that lies on `device`.
    pub fn new(model: Model, device: &Device) -> Self {
        Self { stored: model, device: device.clone() }
    }

    /// Loads the model file at `path`, saved on any backend, onto `device`.
    ///
    /// # Errors
    /// If it is unreadable, damaged, of a newer format or a model of a table.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&std::fs::read(path).at(path)?, device).at(path)
    }

    /// [`load`](Self::load), from a file's contents.
    pub fn from_bytes(bytes: &[u8], device: &Device) -> Result<Self> {
        Ok(Self::new(Model::from_bytes(bytes, device)?, device))
    }

    /// Writes the model file.
    ///
    /// # Errors
    /// If it cannot be written, or `path` holds something other than a model.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::for_model(path.as_ref())?.finish_with(&self.to_bytes())
    }

    /// The model file's contents.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.stored.to_bytes()
    }

    /// An ONNX file with the normalisation inside, as [`Model::to_onnx`] describes.
    ///
    /// # Errors
    /// If it is an ONNX file that was only opened, or the file would be over 2 GB.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        Ok(self.stored.to_onnx()?)
    }

    pub(super) fn with_input(self, input: ImageInput) -> Result<Self> {
        Ok(Self { stored: self.stored.with_input(input)?, ..self })
    }

    pub(super) fn with_classes(self, classes: Vec<String>) -> Result<Self> {
        Ok(Self { stored: self.stored.with_classes(classes)?, ..self })
    }

    /// The model on tensors, with its classes and its input. Its logits are differentiable.
    pub fn network(&self) -> &Model {
        &self.stored
    }

    /// How image files become its inputs.
    pub fn reading(&self) -> Reading {
        Reading {
            shape: self.stored.input().shape,
            depth: Depth::Of(self.stored.levels()),
            framing: self.stored.framing(),
        }
    }

    /// Reads labelled images as the training images were read.
    ///
    /// # Errors
    /// As [`read_images`](crate::read_images).
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Split> {
        self.split_of(temper_data::read_images_as(path.as_ref(), self.reading())?)
    }

    /// The images of `photos`. Labels that are outputs' numbers get the names of its classes.
    ///
    /// # Errors
    /// If it has no such output.
    pub fn split_of(&self, photos: Photos) -> Result<Split> {
        let classes = self.names_of(&photos.split.classes, photos.labels_are_outputs)?.to_vec();
        Ok(Split { classes, ..photos.split })
    }

    /// The names that a data set's labels have for this model.
    fn names_of<'a>(&'a self, classes: &'a [String], labels_are_outputs: bool) -> Result<&'a [String]> {
        let own = self.stored.classes();
        if labels_are_outputs && classes.len() > own.len() {
            let [highest, last] = [classes.len() - 1, own.len() - 1];
            return Err(Error::Mismatch(format!(
                "`y` has the label {highest}, but the model's outputs are 0 to {last}"
            )));
        }
        Ok(if labels_are_outputs { own } else { classes })
    }

    /// `images` as the model takes them. One with a backbone has them scaled, and any other takes them as they are.
    pub fn framed(&self, images: ImageSet) -> ImageSet {
        images.framed(self.stored.input().shape, self.stored.framing())
    }

    /// An answer for each image. Their labels are not looked at.
    ///
    /// # Errors
    /// If they have another shape than the model's, and it has no backbone.
    pub fn predict(&self, images: &ImageSet) -> Result<Predictions> {
        self.check_shape(images)?;
        let mut predictions = self.no_predictions();
        for indices in Vec::from_iter(0..images.len()).chunks(self.batch_size()) {
            let batch = self.framed(images.select(indices));
            let values = batch.batch(&Vec::from_iter(0..batch.len()), Augmentation::default(), 0);
            predictions.values.extend(self.probabilities(values)?);
        }
        Ok(predictions)
    }

    /// Predicts any number of image files in little memory, and hands each batch of them to `take` with its answers.
    ///
    /// # Errors
    /// If an image cannot be read. An error of `take` ends the work.
    pub fn predict_files<E: From<Error>>(
        &self,
        files: &[PathBuf],
        mut take: impl FnMut(&[PathBuf], Predictions) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        files.chunks(self.batch_size()).try_for_each(|files| {
            let pixels = photos::read_images_with(files, self.reading()).map_err(Error::from)?;
            let values = pixels.into_iter().map(|byte| f32::from(byte) / 255.0).collect();
            take(files, Predictions { values: self.probabilities(values)?, ..self.no_predictions() })
        })
    }

    /// The test images of `data`, or all if it has none, whose classes the model has. Classes are matched by name.
    ///
    /// # Errors
    /// If there is no such image, or they have another shape than the model's.
    pub fn known(&self, data: &Split) -> Result<Known> {
        let all = data.scored();
        self.check_shape(all)?;
        let outputs = self.outputs_of(&data.classes, all.labels())?;
        let images = all.relabelled(|label| outputs.get(label as usize).copied().flatten());
        Ok(Known { left_out: all.len() - images.len(), images, outputs })
    }

    /// The output of each of a data set's `classes`, if it has one for any of `labels`.
    fn outputs_of(&self, classes: &[String], labels: &[u32]) -> Result<Vec<Option<u32>>> {
        let own = self.stored.classes();
        let output_of =
            |name: &String| own.iter().position(|class| class == name).map(|output| output as u32);
        let outputs = Vec::from_iter(classes.iter().map(output_of));
        if !labels.iter().any(|label| outputs.get(*label as usize).is_some_and(Option::is_some)) {
            let problem = format!("there is no image of the model's classes, such as `{}`", own[0]);
            return Err(Error::Mismatch(problem));
        }
        Ok(outputs)
    }

    /// Scores the answers for the [`known`](Self::known) images of `data`.
    ///
    /// # Errors
    /// As `known`.
    pub fn evaluate(&self, data: &Split) -> Result<Evaluation> {
        let Known { images, left_out, .. } = self.known(data)?;
        self.score(&self.predict(&images)?.values, images.labels(), left_out)
    }

    /// Lists labelled images for [`evaluate_collection`](Self::evaluate_collection).
    ///
    /// # Errors
    /// As [`Collection::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Collection> {
        Ok(Collection::open_as(path.as_ref(), self.reading())?)
    }

    /// As [`evaluate`](Self::evaluate), with only a batch of the images in memory at a time.
    ///
    /// # Errors
    /// As `evaluate`, if an image cannot be read, or if `observer` stops it.
    pub fn evaluate_collection<A: Into<Flow>>(
        &self,
        data: &Collection,
        mut observer: impl FnMut(Event<'_>) -> A,
    ) -> Result<Evaluation> {
        let all = data.scored();
        let outputs =
            self.outputs_of(self.names_of(&data.classes, data.labels_are_outputs)?, all.labels())?;
        let known = all.labels().iter().enumerate();
        let known = known.filter_map(|(index, label)| Some((index, (*outputs.get(*label as usize)?)?)));
        let (indices, labels): (Vec<_>, Vec<_>) = known.unzip();
        let mut probabilities = Vec::new();
        for (number, batch) in indices.chunks(self.batch_size()).enumerate() {
            let done = (number * self.batch_size()) as f64 / indices.len() as f64;
            if observer(Event::Progress(done)).into() == Flow::Stop {
                return Err(Error::Cancelled);
            }
            let images = all.read(batch, self.stored.input().shape, self.stored.framing())?;
            probabilities.extend(self.predict(&images)?.values);
        }
        self.score(&probabilities, &labels, all.len() - labels.len())
    }

    fn score(&self, probabilities: &[f64], labels: &[u32], left_out: usize) -> Result<Evaluation> {
        let scores =
            ClassEvaluation::new(self.stored.classes(), probabilities, labels, self.stored.class_shares())?;
        Ok(Evaluation {
            samples: labels.len(),
            unlabelled: 0,
            of_unknown_classes: left_out,
            scores: Scores::Classes(scores),
        })
    }

    pub(super) fn check_shape(&self, images: &ImageSet) -> Result<()> {
        let found = images.shape();
        let needed = self.stored.input().shape;
        let problem = || format!("the images have the shape {found:?}, but the model takes {needed:?}");
        if found == needed || self.stored.framing().is_some() {
            Ok(())
        } else {
            Err(Error::Mismatch(problem()))
        }
    }

    pub(crate) fn batch_size(&self) -> usize {
        batch_size(self.stored.input().shape).min(self.stored.largest_batch())
    }

    fn no_predictions(&self) -> Predictions {
        Predictions { classes: self.stored.classes().to_vec(), ..Predictions::default() }
    }

    fn probabilities(&self, values: Vec<f32>) -> Result<Vec<f64>> {
        let [channels, height, width] = self.stored.input().shape;
        let shape = [values.len() / (channels * height * width), channels, height, width];
        finite(self.stored.probabilities(Tensor::from_data(TensorData::new(values, shape), &self.device))?)
    }
}
