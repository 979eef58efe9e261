//! The ways to train against attacks that a config can name.

use std::fmt;

use adversarial::{AdversarialTraining, Norm};
use burn::module::Module;
use burn::tensor::{Int, Tensor};
use certify::{CertifiedTraining, Region, Smoothing};
use serde::{Deserialize, Serialize};
use sumaug::{Clipping, Mixed};
use temper_models::{ImageInput, Network, NetworkName};
use temper_train::Outputs;

use crate::audit::NormName;
use crate::settings::Invalid;
use crate::{Error, Result};

/// A way to train, by its name in a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrainingName {
    /// On the images as they are.
    Plain,
    /// On FGSM's examples.
    Fgsm,
    /// On one step from a random start.
    Fast,
    /// On PGD's examples.
    Pgd,
    /// With the loss of TRADES.
    Trades,
    /// On interval bounds.
    Ibp,
    /// On CROWN's bounds, which give way to intervals as ε rises.
    CrownIbp,
    /// On images with Gaussian noise, for smoothing.
    Noise,
}

impl TrainingName {
    /// Whether it trains on bounds.
    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Ibp | Self::CrownIbp)
    }

    /// The limit on its gradients.
    pub fn clipping(self) -> Option<Clipping> {
        self.is_bounded().then_some(Clipping::Norm(10.0))
    }

    /// A fresh `network` with the starting weights that suit it.
    pub fn start(self, network: Network) -> Network {
        if self.is_bounded() { certify::initialize(network) } else { network }
    }

    /// Refuses a `network`, which the config names by `key`, or a `norm` that it cannot train.
    pub fn check_use(
        self,
        key: &'static str,
        network: NetworkName,
        norm: NormName,
    ) -> std::result::Result<(), Invalid> {
        let is_residual = matches!(network, NetworkName::WideResNet(..));
        let problem = format_args!("names {network}, but {self} trains only small-cnn, lenet, mlp and t-nn");
        Invalid::unless(!self.is_bounded() || !is_residual, key, problem)?;
        let problem =
            format_args!("must be linf to train by {self}; for l2, train on noise and certify by smoothing");
        Invalid::unless(!self.is_bounded() || norm == NormName::Linf, "norm", problem)
    }
}

impl fmt::Display for TrainingName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The loss of a training against attacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Objective {
    /// Its kind.
    pub training: TrainingName,
    /// How a change is measured.
    pub norm: NormName,
    /// The size of the change, on pixels from 0 to 1.
    pub epsilon: f64,
    /// The share of the training over which ε rises from 0. At its full size from the start, the attack can keep a
    /// network from learning anything.
    pub ramp_share: f64,
    /// The steps of PGD and TRADES, each of 2.5 ε / steps.
    pub steps: usize,
    /// The weight of TRADES's divergence.
    pub trades_beta: f64,
    /// The standard deviation of the noise.
    pub sigma: f64,
}

impl Objective {
    /// Checks its keys.
    pub fn check(self) -> std::result::Result<(), Invalid> {
        Invalid::amount("train_epsilon", self.epsilon)?;
        Invalid::within("ramp_share", self.ramp_share, 0.0..=1.0)?;
        Invalid::count("train_steps", self.steps)?;
        Invalid::rate("sigma", self.sigma)?;
        Invalid::amount("trades_beta", self.trades_beta)
    }

    /// Refuses an ε within which every image of `shape` can be made plain grey, so that training learns nothing.
    pub fn check_images(self, shape: [usize; 3]) -> std::result::Result<(), Invalid> {
        let epsilon = self.epsilon;
        let limit = 0.5 * Norm::from(self.norm).of_ones(shape.iter().product());
        let problem = format_args!(
            "is {epsilon}, but pixels are from 0 to 1, and from {limit:.3} on every image can be made plain grey; for {epsilon} grey levels write \"{epsilon}/255\""
        );
        Invalid::unless(epsilon < limit, "train_epsilon", problem)
    }

    /// How far ε has risen at number `step` of `steps`, from 0 to 1.
    fn ramp(self, [step, steps]: [usize; 2]) -> f64 {
        (step as f64 / (self.ramp_share * steps as f64)).min(1.0)
    }

    /// As [`loss`](Self::loss), for a training [on bounds](TrainingName::is_bounded), which must see the layers of the
    /// `network` and how its `input` is normalised.
    ///
    /// # Errors
    /// If bounds cannot train the network, or the norm is not L∞.
    pub fn bounded_loss(
        self,
        network: &Network,
        input: &ImageInput,
        (images, labels): (Tensor<4>, Tensor<1, Int>),
        progress: [usize; 2],
    ) -> Result<Tensor<1>> {
        let mut layers =
            network.layers().ok_or(Error::Mismatch("bounds cannot train this network".into()))?;
        layers.insert(0, input.layer());
        let region = Region::new(self.norm.into(), self.epsilon)?;
        let training = match self.training {
            TrainingName::CrownIbp => CertifiedTraining::crown_ibp(region),
            _ => CertifiedTraining::ibp(region),
        };
        Ok(training?.loss(&layers, images, labels, self.ramp(progress))?)
    }

    /// The loss, `[1]`, of number `step` of `steps`, from 1, on a `batch` of images from 0 to 1.
    ///
    /// # Errors
    /// If a setting is out of range, `forward` fails, or the training needs [`bounded_loss`](Self::bounded_loss).
    pub fn loss<M: Module, O: Outputs>(
        self,
        model: &M,
        forward: impl Fn(&M, Tensor<4>) -> O,
        Mixed { inputs, targets }: Mixed<4>,
        progress: [usize; 2],
    ) -> Result<Tensor<1>> {
        let threat = self.norm.threat(self.epsilon * self.ramp(progress))?;
        let step_size = 2.5 * threat.epsilon() / self.steps as f64;
        let training = match self.training {
            TrainingName::Ibp | TrainingName::CrownIbp => {
                return Err(Error::Mismatch(format!("{} needs the network's layers", self.training)));
            }
            TrainingName::Plain | TrainingName::Noise => {
                let is_noisy = self.training == TrainingName::Noise;
                let inputs = if is_noisy { Smoothing::new(self.sigma)?.noisy(inputs) } else { inputs };
                let logits =
                    forward(model, inputs.autodiff()).into_result().map_err(adversarial::Error::from)?;
                return Ok(targets.cross_entropy(logits));
            }
            TrainingName::Fgsm => AdversarialTraining::fgsm(threat),
            TrainingName::Fast => AdversarialTraining::fast(threat),
            TrainingName::Pgd => AdversarialTraining::pgd(threat, self.steps, step_size)?,
            TrainingName::Trades => {
                AdversarialTraining::trades(threat, self.steps, step_size, self.trades_beta)?
            }
        };
        Ok(training
            .on_checked_data()
            .loss_with(model, forward, inputs, |logits| targets.cross_entropy(logits))?)
    }
}
