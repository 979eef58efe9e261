//! The attacks that a config can name, and running one on a set of images.

use std::fmt;

use adversarial::{
    Apgd, Attack, AutoAttack, CarliniWagner, Classifier, DeepFool, Evaluation, Fab, GradientAttack, Norm,
    Square, Threat,
};
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use temper_data::ImageSet;
use temper_lab::{Failure, Fraction, Invalid, Row, images};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AttackName {
    Fgsm,
    Bim,
    Pgd,
    MiFgsm,
    ApgdCe,
    ApgdDlr,
    ApgdT,
    FabT,
    Square,
    Autoattack,
    Cw,
    Deepfool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NormName {
    Linf,
    L2,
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
    pub fn threat(self, epsilon: f64) -> adversarial::Result<Threat> {
        let norm = if self == Self::Linf { Norm::Linf } else { Norm::L2 };
        if epsilon == f64::INFINITY { Ok(Threat::unlimited(norm)) } else { Threat::new(norm, epsilon) }
    }
}

/// Checks the keys `attacks` and `epsilons`.
pub(crate) fn check(attacks: &[AttackName], norm: NormName, epsilons: &[Fraction]) -> Result<(), Invalid> {
    Invalid::axis("attacks", attacks)?;
    Invalid::unless(
        norm == NormName::L2 || !attacks.contains(&AttackName::Cw),
        "attacks",
        "lists cw, which needs norm = \"l2\"",
    )?;
    Invalid::axis("epsilons", epsilons)?;
    epsilons.iter().try_for_each(|Fraction(epsilon)| {
        let problem = format_args!(
            "lists {epsilon}, but pixels are from 0 to 1; for {epsilon} grey levels write \"{epsilon}/255\""
        );
        Invalid::amount("epsilons", *epsilon).and(Invalid::unless(
            norm == NormName::L2 || *epsilon <= 1.0,
            "epsilons",
            problem,
        ))
    })
}

/// What an attack may spend. `None` is its usual value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub steps: Option<usize>,
    /// As a share of ε.
    pub step_share: Option<f64>,
    pub restarts: usize,
    pub targets: usize,
    pub queries: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { steps: None, step_share: None, restarts: 1, targets: 9, queries: 5000 }
    }
}

impl AttackName {
    pub fn build(self, threat: Threat, budget: Budget, seed: u64) -> adversarial::Result<Box<dyn Attack<4>>> {
        let (Budget { restarts, targets, queries, .. }, steps) =
            (budget, |usual| budget.steps.unwrap_or(usual));
        let step_size = threat.epsilon()
            * budget.step_share.unwrap_or(if threat.norm() == Norm::Linf { 1.0 / 30.0 } else { 1.0 / 20.0 });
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

/// Attacks the images numbered in `batch`, and adds them to `score`. Returns what the attack made of them.
pub(crate) fn attack_batch(
    score: &mut Evaluation,
    (classifier, attack): (&Classifier<'_, 4>, &dyn Attack<4>),
    (set, batch): (&ImageSet, &[usize]),
    device: &Device,
) -> Result<burn::tensor::Tensor<4>, Failure> {
    let (inputs, labels) = images::labelled(set, batch, device);
    Ok(score.add(classifier, attack, inputs, labels)?)
}

/// `row`'s count in `column` as a percentage of its samples.
pub(crate) fn per_cent(row: &Row, column: &str) -> f64 {
    100.0 * row.number(column).unwrap_or(0.0) / row.number("samples").unwrap_or(1.0)
}

/// `row`'s ε to four significant digits, since a fraction such as 8/255 has no end.
pub(crate) fn short_epsilon(row: &Row) -> String {
    let rounded = format!("{:.3e}", row.number("epsilon").unwrap_or(0.0));
    rounded.parse::<f64>().map_or(rounded, |epsilon| epsilon.to_string())
}
