//! An image classifier on a pretrained backbone.

mod calibration;
mod features;
mod head;
mod normalisation;
mod selection;
mod tuning;

use std::path::PathBuf;

use features::{Extraction, Features};
use head::Heads;
pub use selection::HeadScores;
use serde::Serialize;
use temper_data::Album;
use temper_train::Archive;
pub use tuning::TuningScores;

use super::{ImageModel, Mixing, SetUp};
use crate::checkpoint::Resumption;
use crate::error::AtPath;
use crate::fit::Observer;
use crate::settings::Invalid;
use crate::{Backbone, Checkpoints, Collection, Device, Error, Event, Fit, Flow, Result};

/// The parameters of a linear head on a pretrained network's features. Cross-validation chooses its weight decay and
/// whether it trains through the cascade, and calibrates its probabilities.
#[derive(Clone, Debug, Serialize)]
pub struct PretrainedParams {
    /// A folder or an ONNX file, as [`Backbone::open`] takes them. With the feature `download`, `hub` fetches folders.
    #[serde(skip)]
    pub backbone: PathBuf,
    /// The side of the images, in place of the backbone's own.
    pub image_size: Option<usize>,
    /// What is subtracted from the images, for all channels or for each, in place of the backbone's own.
    pub mean: Option<Vec<f32>>,
    /// What they are then divided by.
    pub deviation: Option<Vec<f32>>,
    /// Whether to go on and train the weights of a ResNet, with the cascade and without. The better is kept.
    pub fine_tune: bool,
    /// The cascade's first K. With 1, no cascade is tried.
    pub start_k: usize,
    /// How the members of a sum are weighted.
    pub mixing: Mixing,
    /// Whether mirrored images are trained on too, which doubles the time for the features.
    pub flip: bool,
    /// The share of each class that is kept out of all training, to measure the error on.
    pub validation_share: f64,
    /// The steps of fine-tuning. By default as many as 10 plain epochs, but from 50 to 5,000.
    pub steps: Option<usize>,
    /// Its sums per step.
    pub batch_size: usize,
    /// Its starting rate, for AdamW.
    pub learning_rate: f64,
    /// How far it may shift an image, in pixels.
    pub crop_padding: usize,
    /// The seed of the folds and of the training.
    pub seed: u64,
    /// Where to work; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
    /// Where to keep the state, so that the same fit goes on after an interruption; by default nowhere.
    #[serde(skip)]
    pub checkpoints: Option<Checkpoints>,
}

/// One fit on its way.
struct Work<'a, 'b> {
    params: &'a PretrainedParams,
    data: &'a Collection,
    /// The numbers of the training images that are not held out.
    kept: Vec<usize>,
    device: Device,
    observer: Observer<'b>,
    resumption: Resumption,
    /// The images that have gone through the backbone, and those that will. One with gradients counts several times.
    passes: [usize; 2],
}

impl PretrainedParams {
    /// The defaults, on the `backbone` at this path.
    pub fn new(backbone: impl Into<PathBuf>) -> Self {
        Self {
            backbone: backbone.into(),
            image_size: None,
            mean: None,
            deviation: None,
            fine_tune: false,
            start_k: 4,
            mixing: Mixing::Equal,
            flip: false,
            validation_share: 0.0,
            steps: None,
            batch_size: 16,
            learning_rate: 3e-5,
            crop_padding: 4,
            seed: 0,
            device: None,
            checkpoints: None,
        }
    }

    fn open_backbone(&self, device: &Device) -> Result<Backbone> {
        let backbone = Backbone::open(&self.backbone, self.image_size, device).at(&self.backbone)?;
        let problem = "needs a ResNet of timm as the `backbone`, such as \"timm/resnet18.a1_in1k\"";
        Invalid::unless(!self.fine_tune || backbone.resnet().is_some(), "fine_tune", problem)?;
        if self.mean.is_none() && self.deviation.is_none() {
            return Ok(backbone);
        }
        let given = SetUp { mean: self.mean.clone(), deviation: self.deviation.clone(), classes: Vec::new() };
        let input = given.input(&temper_models::ImageInput::raw(backbone.input().shape), None)?;
        Ok(backbone.with_input(input)?)
    }

    /// What tells a fit from all others. Files are known by their sizes and times of change.
    fn identity(&self, data: &Collection) -> Result<impl Serialize> {
        let weights = if self.backbone.is_dir() {
            self.backbone.join("model.safetensors")
        } else {
            self.backbone.clone()
        };
        let file = weights.metadata().at(&weights)?;
        Ok((self, file.len(), file.modified().ok(), data.train.fingerprint()?, data.test.fingerprint()?))
    }

    fn views(&self) -> usize {
        1 + usize::from(self.flip)
    }
}

impl Fit for PretrainedParams {
    type Data = Collection;
    type Model = ImageModel;

    fn check(&self) -> Result<()> {
        Invalid::within("image_size", self.image_size.unwrap_or(4), 4..=2048)?;
        Invalid::within("start_k", self.start_k, 1..=1024)?;
        Invalid::within("validation_share", self.validation_share, 0.0..=0.9)?;
        Invalid::within("steps", self.steps.unwrap_or(1), 1..=100_000_000)?;
        Invalid::within("batch_size", self.batch_size, 1..=65_536)?;
        Invalid::within("crop_padding", self.crop_padding, 0..=512)?;
        Ok(Invalid::rate("learning_rate", self.learning_rate)?)
    }

    /// Trains on the training images. The test images, if there are any, are only scored.
    fn fit_observed(
        &self,
        data: &Collection,
        observer: &mut dyn FnMut(Event<'_>) -> Flow,
    ) -> Result<ImageModel> {
        self.check()?;
        let mut labels = data.train.labels().iter().chain(data.test.labels());
        if data.train.is_empty()
            || data.classes.len() < 2
            || labels.any(|label| *label as usize >= data.classes.len())
        {
            return Err(Error::Mismatch(
                "training needs images, two classes, and a class for each label".into(),
            ));
        }
        let device = self.device.clone().unwrap_or_default();
        let backbone = self.open_backbone(&device)?;
        let mut observer = Observer::new(observer);
        let resumption = Resumption::open(self.checkpoints.as_ref(), || self.identity(data), &mut observer)?;
        let all = Vec::from_iter(0..data.train.len());
        let (kept, held) =
            temper_data::split::hold_out(&all, Some(data.train.labels()), self.validation_share, self.seed);
        let mut passes = self.views() * kept.len() + held.len() + data.test.len();
        if self.fine_tune {
            passes +=
                tuning::starts(self).len() * (self.views() * kept.len() + tuning::passes(self, kept.len()));
        }
        Work { params: self, data, kept, device, observer, resumption, passes: [0, passes] }
            .run(backbone, &held)
    }
}

impl Work<'_, '_> {
    fn run(mut self, backbone: Backbone, held: &[usize]) -> Result<ImageModel> {
        let data = self.data;
        let mut backbone = self.settle_normalisation(backbone)?;
        // All that is finished, for later checkpoints.
        let mut state = Archive::default();
        let features = self.training_features(&backbone, "features", &mut state)?;
        let labels = Vec::from_iter(self.kept.iter().map(|image| data.train.labels()[*image]));
        let folds = selection::folds(&features, &labels, self.params.seed);
        let heads_on = |features: &Features| {
            Heads::new(features, &labels, data.classes.len(), self.params, &self.device)
        };
        let mut heads = heads_on(&features);
        let mut choice = selection::choose(&heads, &folds)?;
        if let Some(scores) = &choice.scores {
            self.observer.tell(Event::Head(scores))?;
        }
        if self.params.fine_tune {
            let held_fold = folds.first().map_or(&[][..], Vec::as_slice);
            let mut tunings = Vec::new();
            for start_k in tuning::starts(self.params) {
                let tuned = self.fine_tune((&backbone, start_k), &heads, &choice, held_fold, &mut state)?;
                let features =
                    self.training_features(&tuned, &format!("features from {start_k}"), &mut state)?;
                let tuned_heads =
                    Heads::new(&features, &labels, data.classes.len(), self.params, &self.device);
                let mut choice = choice.clone();
                let scores = tuning::recalibrate(&mut choice, [&heads, &tuned_heads], held_fold, start_k)?;
                if let Some(scores) = &scores {
                    self.observer.tell(Event::Tuned(scores))?;
                }
                tunings.push((scores.map_or(0.0, |scores| scores.losses[1]), (tuned, tuned_heads, choice)));
            }
            // Without a held fold they tie, and the last, which has no cascade, wins.
            if let Some((_, best)) = tunings.into_iter().rev().min_by(|a, b| a.0.total_cmp(&b.0)) {
                (backbone, heads, choice) = best;
            }
        }
        let head = heads.finished(&choice, &[])?;

        let all_tests = Vec::from_iter(0..data.test.len());
        for (part, album, images) in [("validation", &data.train, held), ("test", &data.test, &all_tests)] {
            if !images.is_empty() {
                let extraction = Extraction { backbone: &backbone, album, images, views: 1, name: part };
                let features = self.extract(extraction, &mut state)?;
                let error = self.error(&head, &features, album, images);
                self.observer.tell(Event::Tested { part, images: images.len(), error })?;
            }
        }
        let model = backbone.with_head(&head, data.classes.clone())?;
        Ok(ImageModel::new(model.with_training_labels(&labels, data.train.levels()), &self.device))
    }

    fn training_features(
        &mut self,
        backbone: &Backbone,
        name: &str,
        state: &mut Archive,
    ) -> Result<Features> {
        let images = self.kept.clone();
        let views = self.params.views();
        self.extract(Extraction { backbone, album: &self.data.train, images: &images, views, name }, state)
    }

    fn error(&self, head: &burn::nn::Linear, features: &Features, album: &Album, images: &[usize]) -> f64 {
        let answers = temper_nets::ops::linear(head, features.tensor(&self.device)).argmax(1).into_data();
        let wrong =
            answers.iter::<u32>().zip(images).filter(|(answer, image)| *answer != album.labels()[**image]);
        wrong.count() as f64 / images.len() as f64
    }

    /// Tells the observer of so many more `passes` through the backbone.
    fn advance(&mut self, passes: usize) -> Result<()> {
        let [done, all] = &mut self.passes;
        *done += passes;
        self.observer.tell(Event::Progress((*done as f64 / *all as f64).min(1.0)))
    }
}
