//! The ways to train against attacks that a config can name.

use std::fmt;

use adversarial::{AdversarialTraining, Norm};
use burn::module::Module;
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use sumaug::Mixed;
use temper_train::Outputs;

use crate::Result;
use crate::audit::NormName;
use crate::settings::Invalid;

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
}

impl Objective {
    /// Checks its keys.
    pub fn check(self) -> std::result::Result<(), Invalid> {
        Invalid::amount("train_epsilon", self.epsilon)?;
        Invalid::within("ramp_share", self.ramp_share, 0.0..=1.0)?;
        Invalid::count("train_steps", self.steps)?;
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

    /// The loss, `[1]`, of number `step` of `steps`, from 1, on a `batch` of images from 0 to 1.
    ///
    /// # Errors
    /// If a setting is out of range, or `forward` fails.
    pub fn loss<M: Module, O: Outputs>(
        self,
        model: &M,
        forward: impl Fn(&M, Tensor<4>) -> O,
        Mixed { inputs, targets }: Mixed<4>,
        [step, steps]: [usize; 2],
    ) -> Result<Tensor<1>> {
        let threat =
            self.norm.threat(self.epsilon * (step as f64 / (self.ramp_share * steps as f64)).min(1.0))?;
        let step_size = 2.5 * threat.epsilon() / self.steps as f64;
        let training = match self.training {
            TrainingName::Plain => {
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
