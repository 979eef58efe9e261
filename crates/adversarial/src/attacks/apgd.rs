//! Auto-PGD (Croce and Hein 2020): steps with momentum, whose size starts at 2ε and is halved when the loss stalls.

use burn::tensor::Tensor;
use rand_chacha::ChaCha8Rng;

use super::{STANDARD_STEPS, STANDARD_TARGETS};
use crate::error::at_least_one;
use crate::search::{Loss, Sample, Seen, Strategy, search};
use crate::{Attack, Classifier, Goal, Result, Threat};

/// The weight of a new step beside the last one.
const ALPHA: f64 = 0.75;
/// The loss must rise in more than this share of the steps between two checkpoints.
const RHO: f64 = 0.75;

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

    /// A share of the steps, in hundredths, and at least one.
    fn span(&self, hundredths: usize) -> usize {
        (self.steps.saturating_mul(hundredths) / 100).max(1)
    }
}

impl<const D: usize> Attack<D> for Apgd {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        self.threat.check_limited()?;
        search(&self.threat, classifier, inputs, goal, |sample| {
            let losses = self
                .targets
                .map_or(vec![self.loss], |count| sample.rivals(count).into_iter().map(Loss::Dlr).collect());
            let mut generator = sample.generator(self.seed);
            let run = Run::new(self, sample, &mut generator);
            Some(Runs { attack: *self, losses, finished: 0, run, best: None, generator })
                .filter(|_| !sample.is_met())
        })
    }
}

/// A point, with its loss and gradient.
#[derive(Clone)]
struct Visit {
    loss: f64,
    point: Vec<f64>,
    gradient: Vec<f64>,
}

struct Run {
    point: Vec<f64>,
    previous: Vec<f64>,
    best: Visit,
    step_size: f64,
    steps: usize,
    last_loss: f64,
    /// The steps from the last checkpoint to the next, those that are taken, and those that raised the loss.
    window: [usize; 3],
    /// At the last checkpoint: the best loss, unless the step was halved there.
    stalled_at: Option<f64>,
}

impl Run {
    fn new(attack: &Apgd, sample: &Sample<'_>, generator: &mut ChaCha8Rng) -> Self {
        let point = sample.ball.random_point(generator, true);
        Self {
            best: Visit { loss: f64::NEG_INFINITY, point: point.clone(), gradient: vec![0.0; point.len()] },
            previous: point.clone(),
            point,
            step_size: 2.0 * attack.threat.epsilon(),
            steps: 0,
            last_loss: f64::INFINITY,
            window: [attack.span(22), 0, 0],
            stalled_at: None,
        }
    }

    /// Takes note of the loss, and returns whether to go back to the best point with half the step.
    fn observe(&mut self, attack: &Apgd, seen: Seen<'_>) -> bool {
        if seen.loss > self.best.loss {
            self.best.loss = seen.loss;
            self.best.point.copy_from_slice(&self.point);
            self.best.gradient.copy_from_slice(seen.gradient);
        }
        let [length, taken, rises] = &mut self.window;
        *taken += usize::from(self.steps > 0);
        *rises += usize::from(seen.loss > std::mem::replace(&mut self.last_loss, seen.loss));
        if taken < length {
            return false;
        }
        let halves = *rises as f64 <= RHO * *length as f64 || self.stalled_at == Some(self.best.loss);
        self.window = [length.saturating_sub(attack.span(3)).max(attack.span(6)), 0, 0];
        self.stalled_at = (!halves).then_some(self.best.loss);
        halves
    }

    fn advance(&mut self, sample: &Sample<'_>, gradient: &[f64], halves: bool) {
        if halves {
            self.step_size /= 2.0;
            self.point.copy_from_slice(&self.best.point);
        }
        let (mut next, weight) = (self.point.clone(), if self.steps == 0 { 1.0 } else { ALPHA });
        sample.ball.advance(&mut next, if halves { &self.best.gradient } else { gradient }, self.step_size);
        sample.ball.project(&mut next);
        for ((next, point), previous) in next.iter_mut().zip(&self.point).zip(&self.previous) {
            *next = point + weight * (*next - point) + (1.0 - weight) * (point - previous);
        }
        sample.ball.project(&mut next);
        self.previous = std::mem::replace(&mut self.point, next);
        self.steps += 1;
    }
}

struct Runs {
    attack: Apgd,
    losses: Vec<Loss>,
    finished: usize,
    run: Run,
    best: Option<Visit>,
    generator: ChaCha8Rng,
}

impl Strategy for Runs {
    fn point(&self) -> &[f64] {
        &self.run.point
    }

    fn loss(&self) -> Loss {
        self.losses[self.finished / self.attack.restarts]
    }

    fn step(&mut self, sample: &Sample<'_>, seen: Seen<'_>) -> bool {
        if seen.met && !sample.randomized {
            self.best = None;
            return true;
        }
        let halves = self.run.observe(&self.attack, seen);
        if self.run.steps < self.attack.steps {
            self.run.advance(sample, seen.gradient, halves);
            return false;
        }
        let ended =
            std::mem::replace(&mut self.run, Run::new(&self.attack, sample, &mut self.generator)).best;
        self.best = self.best.take().filter(|best| best.loss >= ended.loss).or(Some(ended));
        self.finished += 1;
        self.finished / self.attack.restarts == self.losses.len()
    }

    fn finish(self) -> Option<Vec<f64>> {
        Some(self.best.map_or(self.run.point, |best| best.point))
    }
}
