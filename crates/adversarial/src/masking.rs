//! The signs of masked gradients that Athalye, Carlini and Wagner (2018) list.

use std::fmt;

use burn::tensor::{Int, Tensor};

use crate::loss::log_odds_against;
use crate::{Classifier, Error, Evaluation, GradientAttack, Norm, Result, Square, Threat, evaluate};

/// More than this share of the samples, and more than one, make a sign.
const NOTABLE: f64 = 0.1;
const STEPS: usize = 40;
const QUERIES: usize = 300;

/// A sign that gradient attacks make a model look more robust than it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Masking {
    /// The same input gives different logits, but the classifier takes only one [draw](Classifier::with_draws).
    Randomized,
    /// The gradient is exactly zero for so many samples.
    ZeroGradients(usize),
    /// FGSM breaks so many samples that PGD does not.
    OneStepIsStronger(usize),
    /// A short Square attack breaks so many samples that PGD does not.
    BlackBoxIsStronger(usize),
    /// So many samples withstand PGD although it may change them into anything.
    UnlimitedAttackFails(usize),
}

impl fmt::Display for Masking {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Randomized => write!(formatter, "the model is randomised, but attacks see only one draw"),
            Self::ZeroGradients(count) => write!(formatter, "the gradient is zero for {count} samples"),
            Self::OneStepIsStronger(count) => {
                write!(formatter, "one step breaks {count} samples that many steps do not")
            }
            Self::BlackBoxIsStronger(count) => {
                write!(formatter, "random search breaks {count} samples that gradients do not")
            }
            Self::UnlimitedAttackFails(count) => {
                write!(formatter, "{count} samples withstand gradient steps of any size")
            }
        }
    }
}

/// Looks for signs of masked gradients on one batch, at the cost of about 250 gradients. Finding none proves nothing.
///
/// # Shapes
/// `inputs`: `[batch, ...]`, `labels`: `[batch]`.
///
/// # Errors
/// As [`evaluate`].
pub fn check_gradients<const D: usize>(
    classifier: &Classifier<'_, D>,
    threat: Threat,
    inputs: Tensor<D>,
    labels: Tensor<1, Int>,
) -> Result<Vec<Masking>> {
    let (samples, values, (low, high)) =
        (inputs.dims()[0], inputs.dims()[1..].iter().product::<usize>(), threat.bounds());
    let run = |attack: &dyn crate::Attack<D>| {
        evaluate(classifier, attack, inputs.clone(), labels.clone(), samples.max(1))
    };
    let pgd = |threat: Threat| match threat.norm() {
        // Plain steps are so weak in L1 that a random search would beat them on sound gradients too.
        Norm::L1 => run(&crate::Apgd::cross_entropy(threat)),
        _ => run(&GradientAttack::pgd(threat, STEPS, threat.epsilon() / 10.0)?),
    };
    let iterative = match pgd(threat) {
        Err(Error::NoGradient) => return Ok(vec![Masking::ZeroGradients(samples)]),
        outcome => outcome?,
    };
    let [first, second] = [(); 2].map(|()| classifier.logits(inputs.clone()).map(Tensor::into_data));
    let varies = first?
        .iter::<f64>()
        .zip(second?.iter::<f64>())
        .any(|(a, b)| (a - b).abs() > 1e-3 * a.abs().max(b.abs()).max(1e-2));
    if varies && classifier.draws() == 1 {
        return Ok(vec![Masking::Randomized]);
    }
    // A randomised model's single scores are partly luck, so what the other attack misses is set against them.
    let beyond = |other: Evaluation| {
        let only = |a: &Evaluation, b: &Evaluation| {
            a.robust.iter().zip(&b.robust).filter(|(a, b)| **a && !**b).count()
        };
        only(&iterative, &other).saturating_sub(if varies { only(&other, &iterative) } else { 0 })
    };
    let (_, gradient) = classifier
        .gradient(inputs.clone(), |logits| Ok(log_odds_against(logits, labels.clone().without_autodiff())))?;
    let zeros = Norm::Linf.of(gradient).into_data().iter::<f64>().filter(|size| *size == 0.0).count();
    let whole = (high - low) * threat.norm().of_ones(values);
    let survivors = if whole.is_finite() {
        pgd(Threat::new(threat.norm(), whole)?.with_bounds(low, high)?)?.robust_correct
    } else {
        0
    };
    // Square's queries take minutes on a large network, and can show nothing where PGD has left no sample.
    let by_queries = match iterative.robust_correct {
        0 => 0,
        _ => beyond(run(&Square::new(threat).with_queries(QUERIES)?)?),
    };
    let signs = [
        (Masking::ZeroGradients as fn(_) -> _, zeros),
        (Masking::OneStepIsStronger, beyond(run(&GradientAttack::fgsm(threat))?)),
        (Masking::BlackBoxIsStronger, by_queries),
        (Masking::UnlimitedAttackFails, survivors),
    ];
    Ok(signs
        .into_iter()
        .filter(|(_, count)| *count as f64 > (NOTABLE * samples as f64).max(1.0))
        .map(|(sign, count)| sign(count))
        .collect())
}
