//! The worst case over several attacks, and AutoAttack (Croce and Hein 2020).

use burn::tensor::Tensor;

use super::{STANDARD_STEPS, STANDARD_TARGETS};
use crate::error::at_least_one;
use crate::goal::rows;
use crate::search::{Loss, read_logits};
use crate::{Apgd, Attack, Classifier, Fab, Goal, Norm, Result, Square, Threat};
use temper_kernels::require;

/// Several attacks in turn, each on the samples that withstood those before it. A randomised model gets all
/// of them on every sample. Where none succeeds for sure, the result is the one that came nearest to the goal.
pub struct WorstOf<'a, const D: usize> {
    attacks: Vec<Box<dyn Attack<D> + 'a>>,
}

impl<'a, const D: usize> WorstOf<'a, D> {
    /// The worst of `attacks`. Put the quick ones first.
    ///
    /// # Errors
    /// If there are none, or their threats differ.
    pub fn new(attacks: Vec<Box<dyn Attack<D> + 'a>>) -> Result<Self> {
        at_least_one("the number of attacks", attacks.len())?;
        let same = attacks.iter().all(|attack| attack.threat() == attacks[0].threat());
        require(same, "an attack's threat", "not the first one's", "the same in all")?;
        Ok(Self { attacks })
    }
}

impl<const D: usize> std::fmt::Debug for WorstOf<'_, D> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("WorstOf").field("threat", self.threat()).finish_non_exhaustive()
    }
}

/// For each of `points`, the share of the draws on which it meets the goal, and its mean margin.
fn successes<const D: usize>(
    classifier: &Classifier<'_, D>,
    points: &Tensor<D>,
    goal: &Goal,
) -> Result<Vec<(usize, f64)>> {
    let (aims, mut scores) = (goal.aims(), vec![(0, 0.0); points.dims()[0]]);
    for _ in 0..classifier.draws() {
        let logits = read_logits(classifier.logits(points.clone())?)?;
        for ((score, aim), logits) in
            scores.iter_mut().zip(&aims).zip(logits.chunks(logits.len() / aims.len()))
        {
            score.0 += usize::from(aim.is_met(logits));
            score.1 += Loss::Margin(None).evaluate(*aim, logits, &mut vec![0.0; logits.len()]);
        }
    }
    Ok(scores)
}

impl<const D: usize> Attack<D> for WorstOf<'_, D> {
    fn threat(&self) -> &Threat {
        self.attacks[0].threat()
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        let (inputs, count) = (inputs.clone().without_autodiff(), inputs.dims()[0]);
        let mut results = self.attacks[0].perturb(classifier, inputs.clone(), goal)?;
        let mut scores = successes(classifier, &results, goal)?;
        for attack in &self.attacks[1..] {
            let open =
                Vec::from_iter((0..count).filter(|sample| classifier.draws() > 1 || scores[*sample].0 == 0));
            if open.is_empty() {
                break;
            }
            let (goal, mut sources) = (goal.select(&open), Vec::from_iter(0..count));
            let found = attack.perturb(classifier, rows(&inputs, &open), &goal)?;
            for ((place, sample), score) in
                open.into_iter().enumerate().zip(successes(classifier, &found, &goal)?)
            {
                if score > scores[sample] {
                    (scores[sample], sources[sample]) = (score, count + place);
                }
            }
            results = rows(&Tensor::cat(vec![results, found], 0), &sources);
        }
        Ok(results)
    }
}

/// The standard ensemble: APGD-CE, APGD-T, FAB-T and Square. On a [randomised](Classifier::with_draws)
/// model it is APGD-CE and APGD-DLR. In L1, APGD-CE has five starts and APGD-T at most five targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AutoAttack {
    threat: Threat,
    steps: usize,
    targets: usize,
    square: Square,
    seed: u64,
}

impl AutoAttack {
    /// With the standard budget: 100 steps, 9 target classes and 5,000 queries.
    pub fn new(threat: Threat) -> Self {
        Self {
            threat,
            steps: STANDARD_STEPS,
            targets: STANDARD_TARGETS,
            square: Square::new(threat),
            seed: 0,
        }
    }

    /// Another budget, which is no longer the standard evaluation.
    ///
    /// # Errors
    /// If a number is 0.
    pub fn with_budget(self, steps: usize, targets: usize, queries: usize) -> Result<Self> {
        Apgd::targeted(self.threat).with_steps(steps)?.with_targets(targets)?;
        Ok(Self { steps, targets, square: self.square.with_queries(queries)?, ..self })
    }

    /// The seed of all random choices; 0 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl<const D: usize> Attack<D> for AutoAttack {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        let Self { threat, steps, targets, square, seed } = *self;
        let is_sparse = threat.norm() == Norm::L1;
        let apgd = |attack: Apgd, number: u64| {
            let targets = if is_sparse { targets.min(5) } else { targets };
            Result::Ok(Box::new(
                attack.with_steps(steps)?.with_targets(targets)?.with_seed(seed.wrapping_add(number)),
            ) as Box<dyn Attack<D>>)
        };
        let first = apgd(Apgd::cross_entropy(threat).with_restarts(if is_sparse { 5 } else { 1 })?, 0)?;
        let attacks = if classifier.draws() > 1 {
            vec![first, apgd(Apgd::dlr(threat), 1)?]
        } else {
            let fab = Fab::new(threat).with_steps(steps)?.with_targets(targets)?;
            vec![first, apgd(Apgd::targeted(threat), 1)?, Box::new(fab), Box::new(square.with_seed(seed))]
        };
        WorstOf::new(attacks)?.perturb(classifier, inputs, goal)
    }
}
