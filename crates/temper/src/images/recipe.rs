//! How one network is trained and scored. Studies and `fit` share this.

use burn::module::Module;
use burn::tensor::{DType, Device, Tensor};
use serde::{Deserialize, Serialize};
use sumaug::{
    Batch, Cascade, CascadeConfig, CutMix, Draw, Length, Mix, Mixed, Mixup, Partners, Progress, SoftLabels,
    SumAugmentation, TestTimeMixing, Weights,
};
use temper_data::{Augmentation, ImageSet};
use temper_models::{Architecture, ImageInput, Model, Network};

use super::batches::Batches;
use crate::settings::Invalid;
use crate::{Result, images};

/// Large enough to keep small `f16` gradients, and far from their overflow.
const HALF_LOSS_SCALE: f64 = 512.0;

/// How the images of a sum are weighted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mixing {
    /// All alike.
    Equal,
    /// All alike, but the sum has only the first one's label.
    OneLabel,
    /// Each by a uniform draw.
    Uniform,
    /// Each by a draw from a beta distribution.
    Beta,
    /// Each pixel by a uniform draw.
    PixelUniform,
    /// Each pixel by a draw from a beta distribution.
    PixelBeta,
}

impl Mixing {
    /// Sums of `k` that are weighted so.
    pub(super) fn sum(self, k: usize) -> Result<SumAugmentation> {
        let weights = match self {
            Self::Equal | Self::OneLabel => Weights::Equal,
            Self::Uniform => Weights::PerSample(Draw::Uniform),
            Self::Beta => Weights::PerSample(Draw::Beta),
            Self::PixelUniform => Weights::PerPixel(Draw::Uniform),
            Self::PixelBeta => Weights::PerPixel(Draw::Beta),
        };
        Ok(SumAugmentation::new(k)?.with_weights(weights).with_one_label(self == Self::OneLabel))
    }
}

/// How a training that starts at K = 1 mixes its images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    /// Not at all.
    Plain,
    /// By mixup.
    Mixup,
    /// By CutMix.
    Cutmix,
}

/// Where the partners of test-time mixing come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartnerSource {
    /// Training images.
    Pool,
    /// The other images of the batch.
    Batch,
}

/// The type of a network's activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f16`, with `f32` weights and a scaled loss.
    Half,
}

impl Precision {
    /// Half precision only pays, and only is fast, on a GPU that has it.
    ///
    /// # Errors
    /// If it is asked of another device.
    pub fn check(self, device: &Device) -> std::result::Result<(), Invalid> {
        let is_possible =
            self == Self::Single || !temper_kernels::is_cpu(device) && device.supports_dtype(DType::F16);
        Invalid::unless(
            is_possible,
            "precision",
            "can be \"half\" only with `--backend wgpu` on a GPU that has f16",
        )
    }
}

/// The settings of a [`Recipe`]. [`CascadeParams::recipe`](super::CascadeParams::recipe) makes them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecipeConfig {
    /// The stages, the batch size and the optimiser.
    pub cascade: CascadeConfig,
    /// How the images of a sum are weighted.
    pub mixing: Mixing,
    /// Whether a stage that leads on to K − 1 [fades](Cascade::fade) its last member out.
    pub gradual: bool,
    /// What takes the sum's place if the first stage has K = 1.
    pub baseline: Baseline,
    /// How each image is shifted and mirrored.
    pub augmentation: Augmentation,
    /// The image's own weight in test-time mixing.
    pub tta_lambda: f64,
    /// The number of its partners; 0 for no test-time mixing.
    pub tta_draws: usize,
    /// Where those come from.
    pub tta_partners: PartnerSource,
    /// The type of the activations.
    pub precision: Precision,
}

/// A cascade on images, for a caller that drives it epoch by epoch.
pub struct Recipe<'a> {
    config: RecipeConfig,
    architecture: Architecture,
    classes: &'a [String],
    train: &'a ImageSet,
    batches: Batches<'a>,
    input: ImageInput,
    device: &'a Device,
}

impl<'a> Recipe<'a> {
    /// The training of `architecture` on `train`, whose labels are places in `classes`.
    pub fn new(
        config: RecipeConfig,
        architecture: Architecture,
        classes: &'a [String],
        train: &'a ImageSet,
        device: &'a Device,
    ) -> Self {
        let [mean, deviation] = train.channel_statistics();
        Self {
            batches: Batches::new(train, config.augmentation, device),
            config,
            architecture,
            classes,
            train,
            input: ImageInput { shape: train.shape(), mean, deviation },
            device,
        }
    }

    /// An untrained network at the start of the cascade. `seed` is that of the images' order.
    pub fn cascade(&self, seed: u64) -> Result<Cascade<Network>> {
        let loss_scale = (self.config.precision == Precision::Half).then_some(HALF_LOSS_SCALE);
        let config = self.config.cascade.clone().with_seed(seed).with_loss_scale(loss_scale);
        Ok(config.init(self.architecture.init(self.device)?)?)
    }

    /// Runs an epoch. Only the plateau schedule looks at `validation`.
    pub fn next_epoch(
        &self,
        cascade: &mut Cascade<Network>,
        validation: &ImageSet,
    ) -> Result<Option<Progress>> {
        let fade = if self.config.gradual { cascade.fade() } else { 1.0 };
        let loss = |network: &Network, batch: Batch<'_>, k| {
            let Mixed { inputs, targets } =
                self.mixed_by(batch, self.config.mixing.sum(k)?.with_last_faded(fade)?)?;
            Ok(targets.cross_entropy(self.forward(network, inputs.autodiff())))
        };
        cascade.next_epoch(self.train.len(), loss, |network| self.error(network, validation))
    }

    /// The share of the work that is done. For the plateau schedule it is only the share of the stages.
    pub fn share_done(&self, progress: &Progress) -> f64 {
        let stages = &self.config.cascade.stages;
        let steps = stages.iter().map(|stage| match stage.length {
            Length::Fixed { epochs } => Some(
                epochs as f64 * self.train.len().div_ceil(stage.k * self.config.cascade.batch_size) as f64,
            ),
            Length::Plateau { .. } => None,
        });
        let of_stages =
            stages.iter().filter(|stage| stage.k > progress.k).count() as f64 / stages.len() as f64;
        steps.sum::<Option<f64>>().map_or(of_stages, |steps| progress.steps as f64 / steps)
    }

    /// A batch as the network is trained on it, before normalisation.
    pub fn mixed(&self, batch: Batch<'_>, k: usize) -> Result<Mixed<4>> {
        self.mixed_by(batch, self.config.mixing.sum(k)?)
    }

    fn mixed_by(&self, batch: Batch<'_>, sum: SumAugmentation) -> Result<Mixed<4>> {
        let images = self.batches.get(batch.samples, batch.seed);
        let targets = SoftLabels::from_labels(
            batch.samples.iter().map(|sample| self.train.labels()[*sample]),
            self.classes.len(),
            self.device,
        )?;
        let start_k = self.config.cascade.stages.first().map_or(1, |stage| stage.k);
        let mix: &dyn Mix<4> = match (start_k, self.config.baseline) {
            (1, Baseline::Mixup) => &Mixup::new(1.0)?,
            (1, Baseline::Cutmix) => &CutMix::new(1.0)?,
            _ => &sum,
        };
        // Another seed than the crops', so that the two do not share their random numbers.
        Ok(mix.mix(images, targets, !batch.seed)?)
    }

    fn forward(&self, network: &Network, images: Tensor<4>) -> Tensor<2> {
        network.forward(self.input.normalize(images).cast(if self.config.precision == Precision::Half {
            DType::F16
        } else {
            DType::F32
        }))
    }

    /// The share of `images` that `network` gets wrong.
    pub fn error(&self, network: &Network, images: &ImageSet) -> Result<f64> {
        let network = network.valid();
        self.error_of(images, |images| Ok(self.forward(&network, images)))
    }

    /// The same with test-time mixing.
    pub fn mixed_error(&self, network: &Network, images: &ImageSet) -> Result<f64> {
        let mixing = TestTimeMixing::new(self.config.tta_lambda, self.config.tta_draws)?;
        let partners = if self.config.tta_partners == PartnerSource::Pool {
            Partners::Pool(self.pool())
        } else {
            Partners::Batch
        };
        self.error_of(images, |images| {
            Ok(mixing.logits(network, |network, images| self.forward(network, images), images, &partners)?)
        })
    }

    fn error_of(&self, set: &ImageSet, logits: impl Fn(Tensor<4>) -> Result<Tensor<2>>) -> Result<f64> {
        let mut wrong = 0;
        // Partners from the batch must not all be of one class, as they would be in a sorted set.
        for indices in interleaved(set).chunks(2 * self.config.cascade.batch_size) {
            let predicted = logits(images::tensor(set, indices, Augmentation::default(), 0, self.device))?
                .argmax(1)
                .into_data();
            wrong += predicted
                .iter::<u32>()
                .zip(indices)
                .filter(|(class, index)| *class != set.labels()[**index])
                .count();
        }
        Ok(wrong as f64 / set.len() as f64)
    }

    /// The partners of test-time mixing: a training image for each draw, from each class in turn.
    fn pool(&self) -> Tensor<4> {
        let indices: Vec<usize> = interleaved(self.train).into_iter().take(self.config.tta_draws).collect();
        images::tensor(self.train, &indices, Augmentation::default(), 0, self.device)
    }

    /// Whether the saved model mixes at test time: if its cascade stopped above K = 1.
    pub fn saves_mixing(&self) -> bool {
        self.config.tta_draws > 0 && self.config.cascade.stages.last().is_some_and(|stage| stage.k > 1)
    }

    /// The trained `network` as a model.
    pub fn model(&self, network: &Network) -> Result<Model> {
        let model =
            Model::new(self.architecture.clone(), network, self.input.clone(), self.classes.to_vec())?
                .with_training_images(self.train);
        Ok(if self.saves_mixing() {
            model.with_test_time_mixing(self.config.tta_lambda, self.pool())?
        } else {
            model
        })
    }
}

/// The numbers of all images, from each class in turn.
pub fn interleaved(set: &ImageSet) -> Vec<usize> {
    let mut places: Vec<(usize, usize)> =
        set.by_class(0).into_iter().flat_map(|class| class.into_iter().enumerate()).collect();
    places.sort_by_key(|(turn, _)| *turn);
    places.into_iter().map(|(_, index)| index).collect()
}
