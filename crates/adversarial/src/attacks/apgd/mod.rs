//! Auto-PGD (Croce and Hein 2020, and 2021 for L1): runs whose steps adapt to how the loss rises.

mod dense;
mod sparse;

use burn::tensor::Tensor;
use dense::DenseRun;
use rand_chacha::ChaCha8Rng;
use sparse::SparseRun;

use super::{STANDARD_STEPS, STANDARD_TARGETS};
use crate::error::at_least_one;
use crate::search::{Loss, Sample, Seen, Strategy, search};
use crate::{Attack, Classifier, Goal, Norm, Result, Threat};

/// PGD without a step size to choose. Where it fails, the result is the point with the highest loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Apgd {
    threat: Threat,
    loss: Loss,
    /// With one run towards each of this many other classes.
    targets: Option<usize>,
    steps: usize,
    restarts: usize,
    seed: u64,
}

impl Apgd {
    /// APGD-CE: 100 steps on cross-entropy.
    pub fn cross_entropy(threat: Threat) -> Self {
        Self { threat, loss: Loss::LogOdds, targets: None, steps: STANDARD_STEPS, restarts: 1, seed: 0 }
    }

    /// APGD-DLR: 100 steps on the difference of logits ratio. With two classes that is the margin.
    pub fn dlr(threat: Threat) -> Self {
        Self { loss: Loss::Dlr(None), ..Self::cross_entropy(threat) }
    }

    /// APGD-T: 100 steps towards each of the 9 likeliest other classes, on the targeted ratio. With fewer
    /// than four classes that is the margin.
    pub fn targeted(threat: Threat) -> Self {
        Self { targets: Some(STANDARD_TARGETS), ..Self::dlr(threat) }
    }

    /// Sets the steps of a run.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_steps(self, steps: usize) -> Result<Self> {
        Ok(Self { steps: at_least_one("the number of steps", steps)?, ..self })
    }

    /// Sets the number of random starts for each loss; 1 by default.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_restarts(self, restarts: usize) -> Result<Self> {
        Ok(Self { restarts: at_least_one("the number of restarts", restarts)?, ..self })
    }

    /// Sets how many classes [`targeted`](Self::targeted) tries. The other kinds try none.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_targets(self, targets: usize) -> Result<Self> {
        Ok(Self {
            targets: self.targets.and(Some(at_least_one("the number of target classes", targets)?)),
            ..self
        })
    }

    /// The seed of the random starts; 0 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn runs<C: Climb>(&self, sample: &Sample<'_>) -> Option<Runs<C>> {
        let losses = self
            .targets
            .map_or(vec![self.loss], |count| sample.rivals(count).into_iter().map(Loss::Dlr).collect());
        let mut generator = sample.generator(self.seed);
        let run = C::new(self, sample, &mut generator);
        Some(Runs { attack: *self, losses, finished: 0, run, best: None, generator })
            .filter(|_| !sample.is_met())
    }
}

impl<const D: usize> Attack<D> for Apgd {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        self.threat.check_limited()?;
        if self.threat.norm() == Norm::L1 {
            search(&self.threat, classifier, inputs, goal, |sample| self.runs::<SparseRun>(sample))
        } else {
            search(&self.threat, classifier, inputs, goal, |sample| self.runs::<DenseRun>(sample))
        }
    }
}

/// The point with the highest loss, and the gradient there.
struct Visit {
    loss: f64,
    point: Vec<f64>,
    gradient: Vec<f64>,
}

impl Visit {
    /// Before the model has been asked about `point`.
    fn before(point: &[f64]) -> Self {
        Self { loss: f64::NEG_INFINITY, point: point.to_vec(), gradient: vec![0.0; point.len()] }
    }

    fn note(&mut self, point: &[f64], seen: Seen<'_>) {
        if seen.loss > self.loss {
            self.loss = seen.loss;
            self.point.copy_from_slice(point);
            self.gradient.copy_from_slice(seen.gradient);
        }
    }
}

/// One run from a random start.
trait Climb: Send {
    fn new(attack: &Apgd, sample: &Sample<'_>, generator: &mut ChaCha8Rng) -> Self;
    fn point(&self) -> &[f64];
    /// Whether the point is sure to be within ε.
    fn is_allowed(&self) -> bool;
    /// Moves on, unless the run is over.
    fn advance(&mut self, attack: &Apgd, sample: &Sample<'_>, seen: Seen<'_>) -> bool;
    fn into_best(self) -> Visit;
}

struct Runs<C> {
    attack: Apgd,
    losses: Vec<Loss>,
    finished: usize,
    run: C,
    best: Option<Visit>,
    generator: ChaCha8Rng,
}

impl<C: Climb> Strategy for Runs<C> {
    fn point(&self) -> &[f64] {
        self.run.point()
    }

    fn loss(&self) -> Loss {
        self.losses[self.finished / self.attack.restarts]
    }

    fn step(&mut self, sample: &Sample<'_>, seen: Seen<'_>) -> bool {
        if seen.met && !sample.randomized && self.run.is_allowed() {
            self.best = None;
            return true;
        }
        if self.run.advance(&self.attack, sample, seen) {
            return false;
        }
        let ended =
            std::mem::replace(&mut self.run, C::new(&self.attack, sample, &mut self.generator)).into_best();
        self.best = self.best.take().filter(|best| best.loss >= ended.loss).or(Some(ended));
        self.finished += 1;
        self.finished / self.attack.restarts == self.losses.len()
    }

    fn finish(self) -> Option<Vec<f64>> {
        Some(self.best.map_or_else(|| self.run.point().to_vec(), |best| best.point))
    }
}
