//! How one network is trained. The three libraries meet here: `sumaug` mixes a batch, `adversarial` attacks
//! the mixtures, and `star-ensemble` joins the network to those that are frozen, if there are any.

use burn::tensor::{Device, Tensor};
use star_ensemble::{Member, Star};
use sumaug::{Batch, Cascade, CascadeConfig, Length, Mix, Optimizer, SoftLabels, Stage, SumAugmentation};
use temper_data::ImageSet;
use temper_lab::Failure;
use temper_models::{ImageInput, Network};

use super::config::{Config, Trial};

pub(super) struct Recipe<'a> {
    pub config: &'a Config,
    pub trial: &'a Trial,
    pub images: &'a ImageSet,
    /// The same images on the device, `[images, channels, height, width]`.
    pub pixels: Tensor<4>,
    pub classes: usize,
    pub device: &'a Device,
}

impl Recipe<'_> {
    /// They share the plain training's number of steps evenly.
    fn stages(&self) -> impl Iterator<Item = (usize, usize)> {
        let count = Stage::halvings(self.trial.start_k, 1).count();
        let steps = self.config.epochs * self.steps_per_epoch(1);
        Stage::halvings(self.trial.start_k, 1)
            .map(move |k| (k, (steps / count).div_ceil(self.steps_per_epoch(k)).max(1)))
    }

    fn steps_per_epoch(&self, k: usize) -> usize {
        self.images.len().div_ceil(k.saturating_mul(self.config.batch_size))
    }

    pub fn steps(&self) -> usize {
        self.stages().map(|(k, epochs)| epochs * self.steps_per_epoch(k)).sum()
    }

    /// An untrained network beside `frozen` members.
    pub fn cascade(&self, frozen: usize, seed: u64) -> Result<Cascade<Star<Network>>, Failure> {
        let network =
            self.trial.network.architecture(self.images.shape(), self.classes, seed)?.init(self.device)?;
        let training = self.trial.training;
        let stages = self.stages().map(|(k, epochs)| Stage {
            k,
            learning_rate: self.config.learning_rate,
            length: Length::Fixed { epochs },
        });
        let config = CascadeConfig::new(stages)
            .with_optimizer(Optimizer::adam())
            .with_clipping(training.clipping())
            .with_batch_size(self.config.batch_size);
        Ok(config.with_seed(seed).init(Star::new(training.start(network), frozen, self.device))?)
    }

    /// The loss of number `step`, from 1, on mixtures of `k` images.
    pub fn loss(
        &self,
        (star, frozen): (&Star<Network>, &[Member<4>]),
        batch: Batch<'_>,
        k: usize,
        step: usize,
    ) -> Result<Tensor<1>, Failure> {
        let labels = batch.samples.iter().map(|sample| self.images.labels()[*sample]);
        let mut objective = self.config.objective(self.trial.training);
        if objective.training.is_bounded() {
            let batch = (batch.of(&self.pixels), Tensor::from_data(&Vec::from_iter(labels)[..], self.device));
            let input = ImageInput::raw(self.images.shape());
            return Ok(objective.bounded_loss(&star.network, &input, batch, [step, self.steps()])?);
        }
        let (inputs, labels) =
            (batch.of(&self.pixels), SoftLabels::from_labels(labels, self.classes, self.device)?);
        let mixed = SumAugmentation::new(k)?.mix(inputs, labels, batch.seed)?;
        let forward = |star: &Star<Network>, inputs| star.forward(frozen, Network::forward, inputs);
        // A mixture holds only a k-th of each image, which the full size would wipe out.
        objective.epsilon /= k as f64;
        Ok(objective.loss(star, forward, mixed, [step, self.steps()])?)
    }
}
