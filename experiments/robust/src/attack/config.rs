//! The settings of `attack`, and its grid.

use serde::{Deserialize, Serialize};
use temper_lab::{All, Auto, CountOr, Fraction, Invalid};

use temper::audit::{AttackName, Budget, FreshMixing, NormName};
use temper::images::ClassName;
use temper::settings::or_auto;
use temper::{AuditParams, NetworkName, PytorchParams, SetUp};
use temper_lab::data::ImageSetName;

/// The settings. `docs/adversarial.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(super) model: String,
    pub(super) arch: String,
    /// Which of a file's networks is meant.
    pub(super) prefix: String,
    /// The classes' folders, in the order of the outputs.
    pub(super) classes: Vec<ClassName>,
    #[serde(with = "or_auto")]
    pub(super) mean: Option<Vec<f32>>,
    #[serde(with = "or_auto")]
    pub(super) deviation: Option<Vec<f32>>,
    pub(super) image_size: CountOr<Auto>,
    pub(super) dataset: ImageSetName,
    pub(super) samples: CountOr<All>,
    pub(super) attacks: Vec<AttackName>,
    pub(super) norm: NormName,
    #[serde(with = "or_auto")]
    pub(super) epsilons: Option<Vec<Fraction>>,
    /// In place of `epsilons`: look for each image's smallest change.
    pub(super) smallest: bool,
    pub(super) steps: CountOr<Auto>,
    /// 0 is the usual share.
    pub(super) step_share: Fraction,
    pub(super) restarts: usize,
    pub(super) targets: usize,
    pub(super) queries: usize,
    pub(super) batch_size: usize,
    /// 0 leaves the model as it was saved.
    pub(super) tta_lambda: f64,
    pub(super) tta_draws: usize,
    pub(super) eot_draws: usize,
    pub(super) check_gradients: bool,
    pub(super) save_examples: bool,
}

impl Default for Config {
    fn default() -> Self {
        let AuditParams { attacks, norm, epsilons, samples, budget, batch_size, check_gradients, .. } =
            AuditParams::default();
        let Budget { restarts, targets, queries, .. } = budget;
        Self {
            model: String::new(),
            arch: String::new(),
            prefix: String::new(),
            classes: Vec::new(),
            mean: None,
            deviation: None,
            image_size: CountOr::new(None),
            dataset: ImageSetName::Sample,
            samples: samples.into(),
            attacks,
            norm,
            epsilons,
            smallest: false,
            steps: CountOr::new(None),
            step_share: Fraction(0.0),
            restarts,
            targets,
            queries,
            batch_size,
            tta_lambda: 0.0,
            tta_draws: 8,
            eot_draws: 20,
            check_gradients,
            save_examples: false,
        }
    }
}

/// One attack at one ε.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub(super) attack: AttackName,
    pub(super) norm: NormName,
    /// `None` until the data are known.
    pub(super) epsilon: Option<f64>,
}

impl Config {
    pub(super) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        self.audit().check_keys()?;
        Invalid::within("image_size", self.image_size.count().unwrap_or(1), 1..=4096)?;
        if self.smallest {
            let can = self
                .attacks
                .iter()
                .all(|attack| [AttackName::FabT, AttackName::Cw, AttackName::Deepfool].contains(attack));
            Invalid::unless(
                can,
                "smallest",
                "needs `attacks` that look for the smallest change: fab-t, cw or deepfool",
            )?;
            return Ok(self
                .attacks
                .iter()
                .map(|attack| Trial { attack: *attack, norm: self.norm, epsilon: Some(f64::INFINITY) })
                .collect());
        }
        let epsilons =
            self.epsilons.as_ref().map_or(vec![None; 3], |all| all.iter().map(|it| Some(it.0)).collect());
        let of_attack =
            |attack| epsilons.iter().map(move |&epsilon| Trial { attack, norm: self.norm, epsilon });
        Ok(self.attacks.iter().copied().flat_map(of_attack).collect())
    }

    /// The audit that the trials are the parts of.
    pub(super) fn audit(&self) -> AuditParams {
        let Self { norm, restarts, targets, queries, batch_size, check_gradients, .. } = *self;
        let step_share = Some(self.step_share.0).filter(|share| *share != 0.0);
        let mixing =
            FreshMixing { lambda: self.tta_lambda, draws: self.tta_draws, eot_draws: self.eot_draws };
        AuditParams {
            attacks: self.attacks.clone(),
            norm,
            epsilons: self.epsilons.clone(),
            samples: self.samples.count().unwrap_or(usize::MAX),
            budget: Budget { steps: self.steps.count(), step_share, restarts, targets, queries },
            batch_size,
            mixing: Some(mixing).filter(|mixing| mixing.lambda != 0.0),
            check_gradients,
            ..AuditParams::default()
        }
    }

    /// The keys of PyTorch's weights.
    pub(super) fn pytorch(&self) -> Result<PytorchParams, Invalid> {
        let arch = NetworkName::try_from(self.arch.clone())
            .map_err(|problem| Invalid { key: "arch", problem: format!("is unknown: {problem}") })?;
        Ok(PytorchParams { arch, prefix: self.prefix.clone(), set_up: self.set_up() })
    }

    /// The keys of any foreign weights.
    pub(super) fn set_up(&self) -> SetUp {
        SetUp { classes: self.classes.clone(), mean: self.mean.clone(), deviation: self.deviation.clone() }
    }
}
