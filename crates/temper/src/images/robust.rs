//! An image classifier from scratch, trained against attacks.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use sumaug::{Batch, CascadeConfig, Length, Mixed, Optimizer, SoftLabels, Stage};
use temper_data::Augmentation;
use temper_models::{ImageInput, Model, Network};

use super::batches::Batches;
use super::{CascadeParams, ImageModel, MemoryNeed, Objective, TrainingName, architecture};
use crate::audit::{AttackName, ImageKind, NormName};
use crate::checkpoint::Resumption;
use crate::evaluation::Estimate;
use crate::fit::Observer;
use crate::proof::MethodName;
use crate::settings::{All, Auto, CountOr, Fraction, Invalid, or_auto};
use crate::{
    AuditParams, CertifyParams, Checkpoints, Device, Error, Event, Fit, Flow, NetworkName, Result, Split,
    check_collapse,
};

/// The share of the progress that training stands for. The rest is the final attack.
const TRAINING_SHARE: f64 = 0.95;

/// The parameters of a network that withstands attacks. What is `None` follows from the [kind](ImageKind) of images.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RobustParams {
    /// The architecture: the small CNN for strokes, and WideResNet-10-2 for photos unless it trains on bounds.
    #[serde(with = "or_auto")]
    pub network: Option<NetworkName>,
    /// The way to train.
    pub training: TrainingName,
    /// How a change is measured.
    pub norm: NormName,
    /// The size of the change to withstand, on pixels from 0 to 1.
    #[serde(with = "or_auto")]
    pub train_epsilon: Option<Fraction>,
    /// The share of the training over which ε rises from 0.
    pub ramp_share: f64,
    /// The steps of PGD and TRADES: 7 for strokes, and 3 for photos.
    pub train_steps: CountOr<Auto>,
    /// The weight of TRADES's divergence.
    pub trades_beta: f64,
    /// The standard deviation of the noise, when training on noise.
    pub sigma: Fraction,
    /// By default as many as make 2,500 steps, 72,000 for IBP or 18,000 for CROWN-IBP, but from 10 to 150.
    pub epochs: CountOr<Auto>,
    /// Images per step.
    pub batch_size: usize,
    /// The starting rate of AdamW, which falls along a cosine.
    pub learning_rate: f64,
    /// Whether to mirror images.
    pub flip: bool,
    /// How far an image may be shifted, in pixels: not at all for strokes, and a sixteenth of the side for photos.
    pub crop_padding: CountOr<Auto>,
    /// The share of each class that is kept out of training and attacked. By default it is a fifth, or none if there
    /// are test images.
    #[serde(with = "or_auto")]
    pub validation_share: Option<f64>,
    /// The most held-out images that are attacked.
    pub samples: CountOr<All>,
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

impl Default for RobustParams {
    fn default() -> Self {
        Self {
            network: None,
            training: TrainingName::Pgd,
            norm: NormName::Linf,
            train_epsilon: None,
            ramp_share: 0.25,
            train_steps: CountOr::new(None),
            trades_beta: 6.0,
            sigma: Fraction(0.25),
            epochs: CountOr::new(None),
            batch_size: 50,
            learning_rate: 4e-3,
            flip: false,
            crop_padding: CountOr::new(None),
            validation_share: None,
            samples: CountOr::new(500),
            seed: 0,
            device: None,
            checkpoints: None,
        }
    }
}

/// How a model does on images that it did not see.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RobustScores {
    /// `validation` or `test`.
    pub part: &'static str,
    /// Their number.
    pub images: usize,
    /// How the change is measured.
    pub norm: NormName,
    /// Its size.
    pub epsilon: f64,
    /// The accuracy on the images as they are.
    pub clean: Estimate,
    /// That under APGD on the cross-entropy.
    pub attacked: Estimate,
    /// That which intervals prove, after a training on bounds.
    pub certified: Option<Estimate>,
}

/// What the parameters come to on some images.
struct Plan {
    network: NetworkName,
    objective: Objective,
    epochs: usize,
    augmentation: Augmentation,
}

impl RobustParams {
    fn objective(&self, kind: ImageKind) -> Objective {
        Objective {
            training: self.training,
            norm: self.norm,
            epsilon: self.train_epsilon.map_or(kind.epsilon(self.norm), |epsilon| epsilon.0),
            ramp_share: self.ramp_share,
            steps: self.train_steps.count().unwrap_or(if kind == ImageKind::Strokes { 7 } else { 3 }),
            trades_beta: self.trades_beta,
            sigma: self.sigma.0,
        }
    }

    /// Checks the keys against the images of `data`.
    pub fn check_data(&self, data: &Split) -> std::result::Result<(), Invalid> {
        self.plan(data).map(drop)
    }

    fn plan(&self, Split { train, classes, .. }: &Split) -> std::result::Result<Plan, Invalid> {
        let kind = ImageKind::of(train);
        let shape @ [_, height, width] = train.shape();
        let (network, crop_padding) = match kind {
            ImageKind::Strokes => (NetworkName::SmallCnn, 0),
            ImageKind::Photos(_) if self.training.is_bounded() => {
                (NetworkName::SmallCnn, height.min(width) / 16)
            }
            ImageKind::Photos(_) => (NetworkName::WideResNet(10, 2), height.min(width) / 16),
        };
        let steps_per_epoch = train.len().div_ceil(self.batch_size.max(1)).max(1);
        let steps = match self.training {
            TrainingName::Ibp => 72_000,
            TrainingName::CrownIbp => 18_000,
            _ => 2500,
        };
        let plan = Plan {
            network: self.network.unwrap_or(network),
            objective: self.objective(kind),
            epochs: self.epochs.count().unwrap_or((steps / steps_per_epoch).clamp(10, 150)),
            augmentation: Augmentation {
                flip: self.flip,
                crop_padding: self.crop_padding.count().unwrap_or(crop_padding),
            },
        };
        plan.objective.check_images(shape)?;
        self.training.check_use("network", plan.network, self.norm)?;
        Invalid::within("crop_padding", plan.augmentation.crop_padding, 0..=height.min(width) / 2)?;
        architecture("network", plan.network, shape, classes.len())?;
        Ok(plan)
    }

    fn train(
        &self,
        plan: &Plan,
        data: &Split,
        device: &Device,
        observer: &mut Observer<'_>,
    ) -> Result<Model> {
        let Split { train, classes, .. } = data;
        let alike = CascadeParams {
            network: plan.network,
            start_k: 1,
            batch_size: self.batch_size,
            ..Default::default()
        };
        MemoryNeed { params: &alike, shape: train.shape(), images: train.len() }.check(device)?;
        let architecture = plan.network.architecture(train.shape(), classes.len(), self.seed)?;
        let [mean, deviation] = train.channel_statistics();
        let input = ImageInput { shape: train.shape(), mean, deviation };
        let batches = Batches::new(train, plan.augmentation, device);
        let stage =
            Stage { k: 1, learning_rate: self.learning_rate, length: Length::Fixed { epochs: plan.epochs } };
        let config =
            CascadeConfig::new([stage]).with_optimizer(Optimizer::adamw()).with_batch_size(self.batch_size);
        let mut cascade = config
            .with_clipping(self.training.clipping())
            .with_seed(self.seed)
            .init(self.training.start(architecture.init(device)?))?;
        let steps = plan.epochs * train.len().div_ceil(self.batch_size);
        let mut step = 0;

        let identity = || Ok((self, self.seed, data.digest()));
        let mut resumption = Resumption::open(self.checkpoints.as_ref(), identity, observer)?;
        resumption.restore(|archive| {
            step = archive.note("step")?;
            Ok(cascade.restore(archive)?)
        })?;
        loop {
            let loss = |network: &Network, batch: Batch<'_>, _| {
                step += 1;
                observer.tell(Event::Progress(TRAINING_SHARE * step as f64 / steps as f64))?;
                let labels = batch.samples.iter().map(|sample| train.labels()[*sample]);
                let inputs = batches.get(batch.samples, batch.seed);
                if self.training.is_bounded() {
                    let labels = Tensor::from_data(&Vec::from_iter(labels)[..], device);
                    return plan.objective.bounded_loss(network, &input, (inputs, labels), [step, steps]);
                }
                let targets = SoftLabels::from_labels(labels, classes.len(), device)?;
                let batch = Mixed { inputs, targets };
                let forward = |network: &Network, images| network.forward(input.normalize(images));
                plan.objective.loss(network, forward, batch, [step, steps])
            };
            if cascade.next_epoch(train.len(), loss, |_| Ok(0.0))?.is_none() {
                break;
            }
            resumption.offer(|| {
                let mut archive = cascade.checkpoint();
                archive.put_note("step", step);
                archive
            })?;
        }
        Ok(Model::new(architecture, cascade.model(), input, classes.clone())?.with_training_images(train))
    }
}

impl Fit for RobustParams {
    type Data = Split;
    type Model = ImageModel;

    fn check(&self) -> Result<()> {
        self.objective(ImageKind::Strokes).check()?;
        Invalid::within("epochs", self.epochs.count().unwrap_or(1), 1..=1_000_000)?;
        Invalid::within("batch_size", self.batch_size, 1..=65_536)?;
        Invalid::rate("learning_rate", self.learning_rate)?;
        Invalid::within("validation_share", self.validation_share.unwrap_or(0.0), 0.0..=0.9)?;
        Ok(Invalid::count("samples", self.samples.count().unwrap_or(1))?)
    }

    /// Trains on the training images, and attacks those that are held out. A model that collapses is an error.
    fn fit_observed(&self, data: &Split, observer: &mut dyn FnMut(Event<'_>) -> Flow) -> Result<ImageModel> {
        self.check()?;
        data.check()?;
        let device = self.device.clone().unwrap_or_default();
        let mut observer = Observer::new(observer);
        let share = self.validation_share.unwrap_or(if data.test.is_empty() { 0.2 } else { 0.0 });
        let (train, validation) = data.train.hold_out(share, self.seed);
        let mut kept = Split::new(train, data.classes.clone())?;
        let plan = self.plan(&kept)?;
        device.seed(self.seed);
        let bytes = self.train(&plan, &kept, &device, &mut observer)?.to_bytes();
        // The file's check finds weights that the last step blew up.
        let model = ImageModel::from_bytes(&bytes, &device)
            .map_err(|_| Error::Diverged("the weights are not finite".into()))?;
        check_collapse(&model, &kept.train)?;

        let Objective { norm, epsilon, .. } = plan.objective;
        let samples = self.samples.count().unwrap_or(usize::MAX);
        let audit = AuditParams {
            attacks: vec![AttackName::ApgdCe],
            norm,
            epsilons: Some(vec![Fraction(epsilon)]),
            samples,
            check_gradients: false,
            seed: self.seed,
            ..AuditParams::default()
        };
        for (part, held) in [("validation", &validation), ("test", &data.test)] {
            if held.is_empty() {
                continue;
            }
            kept.test = held.first(samples);
            let found = audit.audit(&model, &kept, |event| match event {
                Event::Progress(done) => {
                    observer.flow(Event::Progress(TRAINING_SHARE + (1.0 - TRAINING_SHARE) * done))
                }
                _ => Flow::Continue,
            })?;
            let result = &found.results[0];
            let images = result.robust.len();
            let clean = Estimate::of_share(result.clean_correct, images);
            let attacked = Estimate::of_share(result.robust.iter().filter(|robust| **robust).count(), images);
            let prove =
                || CertifyParams::new(MethodName::Ibp, norm, epsilon).certify(&model, &kept.test, |_| ());
            let certified = self.training.is_bounded().then(prove).transpose()?.map(|proofs| {
                Estimate::of_share(proofs.iter().filter(|proof| proof.holds_at(epsilon)).count(), images)
            });
            observer.tell(Event::Attacked(&RobustScores {
                part,
                images,
                norm,
                epsilon,
                clean,
                attacked,
                certified,
            }))?;
        }
        Ok(model)
    }
}
