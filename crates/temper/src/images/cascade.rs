//! An image classifier from scratch, by cascading sum augmentation.

use serde::{Deserialize, Serialize};
use sumaug::{CascadeConfig, Length, Stage};
use temper_data::Augmentation;

use super::{
    Baseline, ImageModel, MemoryNeed, Mixing, PartnerSource, Precision, Recipe, RecipeConfig, architecture,
};
use crate::checkpoint::Resumption;
use crate::divergence::LossWatch;
use crate::fit::Observer;
use crate::settings::{Auto, CountOr, Invalid};
use crate::{Checkpoints, Device, Event, Fit, Flow, NetworkName, Result, Split};

/// The parameters of a network that is trained on sums of K images, with K halved from stage to stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CascadeParams {
    /// The architecture.
    pub network: NetworkName,
    /// The first stage's K.
    pub start_k: usize,
    /// The last stage's K. Above 1, the model mixes at test time.
    pub stop_k: usize,
    /// In all stages together. By default as many as 150 plain epochs, but from 600 to 20,000.
    pub steps: CountOr<Auto>,
    /// How the images of a sum are weighted.
    pub mixing: Mixing,
    /// Whether to mirror images. It is off, since it would ruin text, digits and anything else with a left and a right.
    pub flip: bool,
    /// How far an image may be shifted, in pixels.
    pub crop_padding: usize,
    /// Sums per step.
    pub batch_size: usize,
    /// The starting rate of each stage.
    pub learning_rate: f64,
    /// That of the last stage of a cascade that ends at K = 1.
    pub final_learning_rate: f64,
    /// The share of each class that is kept out of training, to measure the error on.
    pub validation_share: f64,
    /// The image's own weight in test-time mixing.
    pub tta_lambda: f64,
    /// The number of its partners there.
    pub tta_draws: usize,
    /// The type of the activations.
    pub precision: Precision,
    /// The seed of the starting weights, the split and the training.
    #[serde(skip)]
    pub seed: u64,
    /// Where to train; by default on Burn's default device.
    #[serde(skip)]
    pub device: Option<Device>,
    /// Where to keep the state, so that the same fit goes on after an interruption; by default nowhere.
    #[serde(skip)]
    pub checkpoints: Option<Checkpoints>,
}

impl Default for CascadeParams {
    fn default() -> Self {
        let published = Stage::published(2, 1);
        Self {
            network: NetworkName::WideResNet(16, 2),
            start_k: 4,
            stop_k: 1,
            steps: CountOr::new(None),
            mixing: Mixing::Equal,
            flip: false,
            crop_padding: 4,
            batch_size: 50,
            learning_rate: published[0].learning_rate,
            final_learning_rate: published[1].learning_rate,
            validation_share: 0.0,
            tta_lambda: 0.5,
            tta_draws: 125,
            precision: Precision::Single,
            seed: 0,
            device: None,
            checkpoints: None,
        }
    }
}

impl CascadeParams {
    /// [`Fit::check`] without the device, as the key at fault.
    pub fn check_keys(&self) -> std::result::Result<(), Invalid> {
        architecture("network", self.network, [3, 32, 32], 2)?;
        Invalid::within("start_k", self.start_k, 1..=1024)?;
        Invalid::count("stop_k", self.stop_k)?;
        let problem = format_args!("is above {}, where a cascade starts", self.start_k);
        Invalid::unless(self.start_k == 1 || self.start_k >= self.stop_k, "stop_k", problem)?;
        Invalid::count("steps", self.steps.count().unwrap_or(1))?;
        Invalid::within("crop_padding", self.crop_padding, 0..=512)?;
        Invalid::within("batch_size", self.batch_size, 1..=65_536)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::rate("final_learning_rate", self.final_learning_rate)?;
        Invalid::within("validation_share", self.validation_share, 0.0..=0.9)?;
        Invalid::rate("tta_lambda", self.tta_lambda)?;
        Invalid::within("tta_lambda", self.tta_lambda, 0.0..=1.0)?;
        Invalid::within("tta_draws", self.tta_draws, 0..=10_000)
    }

    /// Checks the keys against the images of `data`.
    pub fn check_data(&self, data: &Split) -> std::result::Result<(), Invalid> {
        let shape @ [_, height, width] = data.train.shape();
        architecture("network", self.network, shape, data.classes.len())?;
        Invalid::within("crop_padding", self.crop_padding, 0..=height.min(width) / 2)
    }

    /// The stage with `k` images in a sum. The last one of a cascade has its own rate.
    fn stage(&self, k: usize, length: Length) -> Stage {
        let ends_cascade = k == 1 && self.start_k > 1;
        let learning_rate = if ends_cascade { self.final_learning_rate } else { self.learning_rate };
        Stage { k, learning_rate, length }
    }

    /// The training with a stage for each K of `ks`, whose length `length_of` gives.
    pub fn recipe(
        &self,
        ks: impl IntoIterator<Item = usize>,
        length_of: impl Fn(usize) -> Length,
    ) -> RecipeConfig {
        let stage = |k| self.stage(k, length_of(k));
        RecipeConfig {
            cascade: CascadeConfig::new(ks.into_iter().map(stage)).with_batch_size(self.batch_size),
            mixing: self.mixing,
            gradual: false,
            baseline: Baseline::Plain,
            augmentation: Augmentation { flip: self.flip, crop_padding: self.crop_padding },
            tta_lambda: self.tta_lambda,
            tta_draws: self.tta_draws,
            tta_partners: PartnerSource::Pool,
            precision: self.precision,
        }
    }

    fn ks(&self) -> impl Iterator<Item = usize> {
        Stage::halvings(self.start_k, self.stop_k.min(self.start_k))
    }

    fn length(&self, k: usize, images: usize) -> Length {
        let steps = self.steps.count().unwrap_or((150 * images / self.batch_size).clamp(600, 20_000));
        Pace { steps, images, batch_size: self.batch_size }.length(k, self.ks())
    }
}

/// How long a cascade trains.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// In all stages together.
    pub steps: usize,
    pub images: usize,
    pub batch_size: usize,
}

impl Pace {
    /// The stage of `k` among `ks`. The steps are shared as 3 : 2 : 1 for K = 4, 2 and 1, in whole epochs.
    fn length(self, k: usize, ks: impl Iterator<Item = usize>) -> Length {
        let weight = |k: usize| f64::from(k.ilog2() + 1);
        let epochs = self.steps as f64 * weight(k)
            / ks.map(weight).sum::<f64>()
            / self.images.div_ceil(k * self.batch_size) as f64;
        Length::Fixed { epochs: (epochs.round() as usize).max(1) }
    }

    /// The stages from `start_k` down to 1. As in the paper, a cascade's last stage has a fifth of the `rate`.
    pub fn cascade(self, start_k: usize, rate: f64) -> CascadeConfig {
        let stage = |k| Stage {
            k,
            learning_rate: if k == 1 && start_k > 1 { rate / 5.0 } else { rate },
            length: self.length(k, Stage::halvings(start_k, 1)),
        };
        CascadeConfig::new(Stage::halvings(start_k, 1).map(stage)).with_batch_size(self.batch_size)
    }

    /// The steps that `config` takes, once its stages are whole epochs.
    pub fn steps_of(self, config: &CascadeConfig) -> usize {
        let steps = |stage: &Stage| match stage.length {
            Length::Fixed { epochs } | Length::Plateau { max_epochs: epochs, .. } => {
                epochs * self.images.div_ceil(stage.k * self.batch_size)
            }
        };
        config.stages.iter().map(steps).sum()
    }
}

impl Fit for CascadeParams {
    type Data = Split;
    type Model = ImageModel;

    fn check(&self) -> Result<()> {
        self.check_keys()?;
        Ok(self.precision.check(&self.device.clone().unwrap_or_default())?)
    }

    /// Trains on the training images. The test images, if there are any, are only scored.
    fn fit_observed(&self, data: &Split, observer: &mut dyn FnMut(Event<'_>) -> Flow) -> Result<ImageModel> {
        self.check()?;
        data.check()?;
        self.check_data(data)?;
        let device = self.device.clone().unwrap_or_default();
        MemoryNeed { params: self, shape: data.train.shape(), images: data.train.len() }.check(&device)?;
        device.seed(self.seed);
        let mut observer = Observer::new(observer);

        let (train, validation) = data.train.hold_out(self.validation_share, self.seed);
        let architecture = self.network.architecture(train.shape(), data.classes.len(), self.seed)?;
        let config = self.recipe(self.ks(), |k| self.length(k, train.len()));
        let recipe = Recipe::new(config, architecture, &data.classes, &train, &device);
        let mut cascade = recipe.cascade(self.seed)?;
        let mut watch = LossWatch::of_classes(train.labels());
        let mut last_loss = 0.0;
        let identity = || Ok((self, self.seed, data.digest()));
        let mut resumption = Resumption::open(self.checkpoints.as_ref(), identity, &mut observer)?;
        resumption.restore(|archive| {
            last_loss = archive.note("loss")?;
            watch.see(archive.note("peak_loss")?);
            Ok(cascade.restore(archive)?)
        })?;
        while let Some(progress) = recipe.next_epoch(&mut cascade, &validation)? {
            watch.see(progress.loss);
            last_loss = progress.loss;
            resumption.offer(|| {
                let mut archive = cascade.checkpoint();
                archive.put_note("loss", last_loss);
                archive.put_note("peak_loss", watch.peak());
                archive
            })?;
            observer.tell(Event::Progress(recipe.share_done(&progress)))?;
            if progress.ended_stage {
                observer.tell(Event::Stage(progress))?;
            }
        }
        watch.check(last_loss)?;
        // The last step comes after the last loss, and the file's check finds weights that it blew up.
        let bytes = recipe.model(cascade.model())?.to_bytes();
        let model = ImageModel::from_bytes(&bytes, &device)
            .map_err(|_| crate::Error::Diverged("the weights are not finite".into()))?;

        for (part, images) in [("validation", &validation), ("test", &data.test)] {
            if !images.is_empty() {
                let score = if recipe.saves_mixing() { Recipe::mixed_error } else { Recipe::error };
                let error = score(&recipe, cascade.model(), images)?;
                observer.tell(Event::Tested { part, images: images.len(), error })?;
            }
        }
        Ok(model)
    }
}
