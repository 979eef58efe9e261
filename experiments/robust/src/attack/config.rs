//! The settings of `attack`, and its grid.

use serde::{Deserialize, Serialize};
use temper_lab::{All, Auto, CountOr, Fraction, Invalid};

use temper::audit::{AttackName, Budget, CorruptionName, FreshMixing, NormName};
use temper::images::ClassName;
use temper::settings::or_auto;
use temper::table::TableSource;
use temper::{AuditParams, NetworkName, PytorchParams, SetUp};
use temper_data::table::ColumnName;
use temper_lab::data::ImageSetName;

/// The settings. `docs/audit.md` describes each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub(crate) model: String,
    pub(crate) arch: String,
    /// Which of a file's networks is meant.
    pub(crate) prefix: String,
    /// The classes' folders, in the order of the outputs.
    pub(crate) classes: Vec<ClassName>,
    #[serde(with = "or_auto")]
    pub(crate) mean: Option<Vec<f32>>,
    #[serde(with = "or_auto")]
    pub(crate) deviation: Option<Vec<f32>>,
    pub(crate) image_size: CountOr<Auto>,
    #[serde(with = "or_auto")]
    pub(crate) dataset: Option<ImageSetName>,
    pub(crate) samples: CountOr<All>,
    pub(crate) attacks: Vec<AttackName>,
    pub(crate) norm: NormName,
    #[serde(with = "or_auto")]
    pub(crate) epsilons: Option<Vec<Fraction>>,
    /// In place of `epsilons`: look for each image's smallest change.
    pub(crate) smallest: bool,
    pub(crate) steps: CountOr<Auto>,
    /// 0 is the usual share.
    pub(crate) step_share: Fraction,
    pub(crate) restarts: usize,
    pub(crate) targets: usize,
    pub(crate) queries: usize,
    pub(crate) batch_size: usize,
    /// 0 leaves the model as it was saved.
    pub(crate) tta_lambda: f64,
    pub(crate) tta_draws: usize,
    pub(crate) eot_draws: usize,
    pub(crate) check_gradients: bool,
    pub(crate) save_examples: bool,
    pub(crate) quantize: bool,
    pub(crate) corruptions: Vec<CorruptionName>,
    pub(crate) category_changes: usize,
    pub(crate) fixed: Vec<ColumnName>,
    pub(crate) fail_below: f64,
    /// How a table is written, and for an ONNX file what it predicts.
    #[serde(flatten)]
    pub(crate) table: TableSource,
}

impl Default for Config {
    fn default() -> Self {
        let AuditParams {
            attacks,
            norm,
            epsilons,
            samples,
            budget,
            batch_size,
            check_gradients,
            quantize,
            corruptions,
            category_changes,
            fixed,
            ..
        } = AuditParams::default();
        let Budget { restarts, targets, queries, .. } = budget;
        Self {
            model: String::new(),
            arch: String::new(),
            prefix: String::new(),
            classes: Vec::new(),
            mean: None,
            deviation: None,
            image_size: CountOr::new(None),
            dataset: None,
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
            quantize,
            corruptions,
            category_changes,
            fixed,
            fail_below: 0.0,
            table: TableSource::default(),
        }
    }
}

/// One part of the audit.
#[derive(Clone, Copy, Debug)]
pub enum Trial {
    /// One attack at one ε, which is `None` until the data are known.
    Attack { attack: AttackName, norm: NormName, epsilon: Option<f64> },
    /// One corruption at all severities.
    Corruption(CorruptionName),
}

impl Config {
    pub(crate) fn trials(&self) -> Result<Vec<Trial>, Invalid> {
        self.audit().check_keys()?;
        Invalid::within("image_size", self.image_size.count().unwrap_or(1), 1..=4096)?;
        Invalid::within("fail_below", self.fail_below, 0.0..=1.0)?;
        let has_worst_case = !self.smallest && !self.attacks.is_empty();
        Invalid::unless(
            self.fail_below == 0.0 || has_worst_case,
            "fail_below",
            "needs `attacks` at some `epsilons`",
        )?;
        let epsilons = match &self.epsilons {
            _ if self.smallest => {
                let minimal = [AttackName::FabT, AttackName::Cw, AttackName::Deepfool];
                let problem = "needs `attacks` that look for the smallest change: fab-t, cw or deepfool";
                Invalid::unless(
                    self.attacks.iter().all(|attack| minimal.contains(attack)),
                    "smallest",
                    problem,
                )?;
                vec![Some(f64::INFINITY)]
            }
            Some(all) => all.iter().map(|epsilon| Some(epsilon.0)).collect(),
            None => vec![None; 3],
        };
        let of_attack =
            |attack| epsilons.iter().map(move |&epsilon| Trial::Attack { attack, norm: self.norm, epsilon });
        let corruptions = self.corruptions.iter().copied().map(Trial::Corruption);
        Ok(self.attacks.iter().copied().flat_map(of_attack).chain(corruptions).collect())
    }

    /// The attack and the ε whose trial also checks the gradients.
    pub(super) fn checked_trial(&self) -> Option<(AttackName, f64)> {
        let largest = self.epsilons.iter().flatten().map(|epsilon| epsilon.0).reduce(f64::max)?;
        (self.check_gradients && !self.smallest).then_some((*self.attacks.first()?, largest))
    }

    pub(super) fn is_randomised(&self) -> bool {
        self.tta_lambda > 0.0 && self.tta_lambda < 1.0
    }

    /// Refuses the keys of foreign weights, for a model file.
    pub(super) fn check_set_up_is_unset(&self) -> Result<(), Invalid> {
        let unset = [
            ("arch", self.arch.is_empty()),
            ("prefix", self.prefix.is_empty()),
            ("classes", self.classes.is_empty()),
        ];
        let problem = "is only for PyTorch's weights; a model file has its own";
        unset.into_iter().try_for_each(|(key, is_unset)| Invalid::unless(is_unset, key, problem))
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
            quantize: self.quantize,
            corruptions: self.corruptions.clone(),
            category_changes: self.category_changes,
            fixed: self.fixed.clone(),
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
