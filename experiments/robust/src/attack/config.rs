//! The settings of `attack`, and its grid.

use serde::{Deserialize, Serialize};
use temper_lab::{All, Auto, CountOr, Fraction, Invalid};

use crate::attacks::{self, AttackName, Budget, NormName};
use crate::data::DatasetName;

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
    pub(super) mean: Vec<f32>,
    pub(super) deviation: Vec<f32>,
    pub(super) image_size: usize,
    pub(super) dataset: DatasetName,
    pub(super) samples: CountOr<All>,
    pub(super) attacks: Vec<AttackName>,
    pub(super) norm: NormName,
    pub(super) epsilons: Vec<Fraction>,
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
}

/// A class's name, which may be written as a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a folder's name")]
pub(super) enum ClassName {
    Text(String),
    Number(i64),
}

impl From<&ClassName> for String {
    fn from(name: &ClassName) -> Self {
        match name {
            ClassName::Text(text) => text.clone(),
            ClassName::Number(number) => number.to_string(),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        let Budget { restarts, targets, queries, .. } = Budget::default();
        Self {
            model: String::new(),
            arch: String::new(),
            prefix: String::new(),
            classes: Vec::new(),
            mean: vec![0.0],
            deviation: vec![1.0],
            image_size: 32,
            dataset: DatasetName::Sample,
            samples: CountOr::new(200),
            attacks: vec![AttackName::Pgd, AttackName::Autoattack],
            norm: NormName::Linf,
            epsilons: [0.03, 0.1, 0.3].map(Fraction).into(),
            smallest: false,
            steps: CountOr::new(None),
            step_share: Fraction(0.0),
            restarts,
            targets,
            queries,
            batch_size: 128,
            tta_lambda: 0.0,
            tta_draws: 8,
            eot_draws: 20,
            check_gradients: true,
        }
    }
}

/// One attack at one ε.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub(super) attack: AttackName,
    pub(super) norm: NormName,
    pub(super) epsilon: f64,
}

impl Config {
    pub(super) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        attacks::check(&self.attacks, self.norm, &self.epsilons)?;
        let counts = [
            ("samples", self.samples.count().unwrap_or(1)),
            ("steps", self.steps.count().unwrap_or(1)),
            ("restarts", self.restarts),
            ("targets", self.targets),
            ("queries", self.queries),
            ("batch_size", self.batch_size),
        ];
        counts.into_iter().try_for_each(|(key, count)| Invalid::count(key, count))?;
        Invalid::within("image_size", self.image_size, 1..=512)?;
        Invalid::amount("step_share", self.step_share.0)?;
        Invalid::within("tta_lambda", self.tta_lambda, 0.0..=1.0)?;
        Invalid::within("tta_draws", self.tta_draws, 1..=10_000)?;
        Invalid::within("eot_draws", self.eot_draws, 2..=10_000)?;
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
                .map(|attack| Trial { attack: *attack, norm: self.norm, epsilon: f64::INFINITY })
                .collect());
        }
        let of_attack = |attack| {
            self.epsilons.iter().map(move |Fraction(epsilon)| Trial {
                attack,
                norm: self.norm,
                epsilon: *epsilon,
            })
        };
        Ok(self.attacks.iter().copied().flat_map(of_attack).collect())
    }

    pub(super) fn budget(&self) -> Budget {
        let Self { restarts, targets, queries, .. } = *self;
        let step_share = Some(self.step_share.0).filter(|share| *share > 0.0);
        Budget { steps: self.steps.count(), step_share, restarts, targets, queries }
    }
}
