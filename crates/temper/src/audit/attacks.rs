//! The attacks that a config can name.

use std::fmt;

use adversarial::{
    Apgd, Attack, AutoAttack, CarliniWagner, DeepFool, Fab, GradientAttack, Norm, Square, Threat,
};
use serde::{Deserialize, Serialize};

use crate::settings::{Fraction, Invalid};

/// An attack by its name in a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttackName {
    /// One step of size ε.
    Fgsm,
    /// Several steps from the clean image.
    Bim,
    /// Several steps from a random start.
    Pgd,
    /// BIM with momentum.
    MiFgsm,
    /// APGD on the cross-entropy.
    ApgdCe,
    /// APGD on the difference of logits' ratio.
    ApgdDlr,
    /// APGD towards each of the likeliest other classes.
    ApgdT,
    /// Targeted FAB, which looks for the smallest change.
    FabT,
    /// Square, which needs no gradient.
    Square,
    /// APGD, FAB and Square in turn.
    Autoattack,
    /// Carlini and Wagner's, in L2 only.
    Cw,
    /// DeepFool.
    Deepfool,
}

/// A norm by its name in a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NormName {
    /// The largest change of a value.
    Linf,
    /// The Euclidean length of the change.
    L2,
    /// The sum of all values' changes.
    L1,
}

impl From<NormName> for Norm {
    fn from(name: NormName) -> Self {
        match name {
            NormName::Linf => Self::Linf,
            NormName::L2 => Self::L2,
            NormName::L1 => Self::L1,
        }
    }
}

impl fmt::Display for AttackName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for NormName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl NormName {
    /// Changes of at most `epsilon`, which may be infinite, to values from 0 to 1.
    pub fn threat(self, epsilon: f64) -> adversarial::Result<Threat> {
        let norm = self.into();
        if epsilon == f64::INFINITY { Ok(Threat::unlimited(norm)) } else { Threat::new(norm, epsilon) }
    }
}

/// Checks the keys `attacks` and `epsilons`.
pub fn check_attacks(
    attacks: &[AttackName],
    norm: NormName,
    epsilons: Option<&[Fraction]>,
) -> Result<(), Invalid> {
    Invalid::axis("attacks", attacks)?;
    Invalid::unless(
        norm == NormName::L2 || !attacks.contains(&AttackName::Cw),
        "attacks",
        "lists cw, which needs norm = \"l2\"",
    )?;
    let problem = "lists deepfool, which needs norm = \"linf\" or \"l2\"";
    Invalid::unless(norm != NormName::L1 || !attacks.contains(&AttackName::Deepfool), "attacks", problem)?;
    let Some(epsilons) = epsilons else { return Ok(()) };
    Invalid::axis("epsilons", epsilons)?;
    epsilons.iter().try_for_each(|Fraction(epsilon)| Invalid::amount("epsilons", *epsilon))
}

/// Refuses `epsilons` that are larger than any change to a pixel.
pub fn check_pixel_sizes(norm: NormName, epsilons: Option<&[Fraction]>) -> Result<(), Invalid> {
    epsilons.into_iter().flatten().try_for_each(|Fraction(epsilon)| {
        let problem = format_args!(
            "lists {epsilon}, but pixels are from 0 to 1; for {epsilon} grey levels write \"{epsilon}/255\""
        );
        Invalid::unless(norm != NormName::Linf || *epsilon <= 1.0, "epsilons", problem)
    })
}

/// What an attack may spend. `None` is its usual value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// The number of steps.
    pub steps: Option<usize>,
    /// The step of BIM, PGD and MI-FGSM, as a share of ε.
    pub step_share: Option<f64>,
    /// The random starts of PGD and APGD.
    pub restarts: usize,
    /// The classes that a targeted attack tries.
    pub targets: usize,
    /// Square's calls of the model.
    pub queries: usize,
}

impl Budget {
    pub(super) fn check(self) -> Result<(), Invalid> {
        Invalid::count("steps", self.steps.unwrap_or(1))?;
        Invalid::count("restarts", self.restarts)?;
        Invalid::count("targets", self.targets)?;
        Invalid::count("queries", self.queries)?;
        Invalid::amount("step_share", self.step_share.unwrap_or(0.0))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: None, step_share: None, restarts: 1, targets: 9, queries: 5000 }
    }
}

impl AttackName {
    /// The attack within `threat`. `seed` is that of its random draws.
    pub fn build<const D: usize>(
        self,
        threat: Threat,
        budget: Budget,
        seed: u64,
    ) -> adversarial::Result<Box<dyn Attack<D>>> {
        let Budget { restarts, targets, queries, .. } = budget;
        let steps = |usual| budget.steps.unwrap_or(usual);
        let usual_share = match threat.norm() {
            Norm::Linf => 1.0 / 30.0,
            Norm::L2 => 1.0 / 20.0,
            _ => 1.0 / 2.0,
        };
        let step_size = threat.epsilon() * budget.step_share.unwrap_or(usual_share);
        let apgd = |attack: Apgd| {
            adversarial::Result::Ok(Box::new(
                attack
                    .with_steps(steps(100))?
                    .with_restarts(restarts)?
                    .with_targets(targets)?
                    .with_seed(seed),
            ))
        };
        Ok(match self {
            Self::Fgsm => Box::new(GradientAttack::fgsm(threat)),
            Self::Bim => Box::new(GradientAttack::bim(threat, steps(40), step_size)?),
            Self::Pgd => Box::new(
                GradientAttack::pgd(threat, steps(50), step_size)?.with_restarts(restarts)?.with_seed(seed),
            ),
            Self::MiFgsm => Box::new(GradientAttack::mi_fgsm(threat, steps(40), step_size, 1.0)?),
            Self::ApgdCe => apgd(Apgd::cross_entropy(threat))?,
            Self::ApgdDlr => apgd(Apgd::dlr(threat))?,
            Self::ApgdT => apgd(Apgd::targeted(threat))?,
            Self::FabT => Box::new(Fab::new(threat).with_steps(steps(100))?.with_targets(targets)?),
            Self::Square => Box::new(Square::new(threat).with_queries(queries)?.with_seed(seed)),
            Self::Autoattack => {
                Box::new(AutoAttack::new(threat).with_budget(steps(100), targets, queries)?.with_seed(seed))
            }
            Self::Cw => Box::new(CarliniWagner::new(threat)?.with_budget(9, steps(1000))?),
            Self::Deepfool => Box::new(DeepFool::new(threat).with_steps(steps(50))?.with_targets(targets)?),
        })
    }
}
