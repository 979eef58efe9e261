//! Steps of one size: FGSM (Goodfellow et al. 2015), BIM (Kurakin et al. 2017), PGD (Madry et al. 2018)
//! and MI-FGSM (Dong et al. 2018).

use burn::tensor::Tensor;
use rand_chacha::ChaCha8Rng;

use crate::error::{at_least_one, not_negative};
use crate::search::{Loss, Sample, Seen, Strategy, search, total};
use crate::{Attack, Classifier, Goal, Result, Threat};

/// Steps up the cross-entropy's gradient, each projected back to the allowed inputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientAttack {
    threat: Threat,
    steps: usize,
    step_size: f64,
    decay: f64,
    /// 0 for a start from the clean input, without stopping early.
    restarts: usize,
    seed: u64,
}

impl GradientAttack {
    /// One step of size ε.
    pub fn fgsm(threat: Threat) -> Self {
        Self { threat, steps: 1, step_size: threat.epsilon(), decay: 0.0, restarts: 0, seed: 0 }
    }

    /// `steps` steps of `step_size` from the clean input. The result is the last point.
    ///
    /// # Errors
    /// If `steps` is 0, or `step_size` is negative or not finite.
    pub fn bim(threat: Threat, steps: usize, step_size: f64) -> Result<Self> {
        Ok(Self {
            steps: at_least_one("the number of steps", steps)?,
            step_size: not_negative("the step size", step_size)?,
            ..Self::fgsm(threat)
        })
    }

    /// As [`bim`](Self::bim), along a running sum of the gradients, each scaled to an L1 norm of 1. The sum
    /// so far is multiplied by `decay` at each step; the paper uses 1.
    pub fn mi_fgsm(threat: Threat, steps: usize, step_size: f64, decay: f64) -> Result<Self> {
        Ok(Self { decay: not_negative("the decay", decay)?, ..Self::bim(threat, steps, step_size)? })
    }

    /// As [`bim`](Self::bim), from a random start. A sample leaves the batch at the first point that meets the goal.
    pub fn pgd(threat: Threat, steps: usize, step_size: f64) -> Result<Self> {
        Self::bim(threat, steps, step_size)?.with_restarts(1)
    }

    /// Tries `restarts` random starts in all, each on the samples that withstood the ones before.
    ///
    /// # Errors
    /// If `restarts` is 0.
    pub fn with_restarts(self, restarts: usize) -> Result<Self> {
        Ok(Self { restarts: at_least_one("the number of restarts", restarts)?, ..self })
    }

    /// The seed of the random starts; 0 by default.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl<const D: usize> Attack<D> for GradientAttack {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        self.threat.check_limited()?;
        search(&self.threat, classifier, inputs, goal, |sample| {
            let (is_random, mut generator) = (self.restarts > 0, sample.generator(self.seed));
            let point = if is_random {
                sample.ball.random_point(&mut generator, false)
            } else {
                sample.ball.clean.to_vec()
            };
            let climb = Climb {
                attack: *self,
                point,
                momentum: Vec::new(),
                steps: 0,
                runs: 1,
                best: None,
                generator,
            };
            Some(climb).filter(|_| !(is_random && sample.is_met()))
        })
    }
}

struct Climb {
    attack: GradientAttack,
    point: Vec<f64>,
    momentum: Vec<f64>,
    steps: usize,
    runs: usize,
    /// The end of an earlier run with the highest loss.
    best: Option<(f64, Vec<f64>)>,
    generator: ChaCha8Rng,
}

impl Strategy for Climb {
    fn point(&self) -> &[f64] {
        &self.point
    }

    fn loss(&self) -> Loss {
        Loss::LogOdds
    }

    fn step(&mut self, sample: &Sample<'_>, Seen { loss, gradient, met }: Seen<'_>) -> bool {
        let GradientAttack { steps, step_size, decay, restarts, .. } = self.attack;
        if met && restarts > 0 && !sample.randomized {
            self.best = None;
            return true;
        }
        if self.steps == steps {
            let end =
                std::mem::replace(&mut self.point, sample.ball.random_point(&mut self.generator, false));
            self.best = self.best.take().filter(|(highest, _)| *highest >= loss).or(Some((loss, end)));
            (self.steps, self.runs, self.momentum) = (0, self.runs + 1, Vec::new());
            return self.runs > restarts;
        }
        if decay > 0.0 {
            let size = total(gradient, gradient, |slope, _| slope.abs()).max(f64::MIN_POSITIVE);
            self.momentum.resize(gradient.len(), 0.0);
            self.momentum
                .iter_mut()
                .zip(gradient)
                .for_each(|(sum, slope)| *sum = decay * *sum + slope / size);
        }
        sample.ball.advance(&mut self.point, if decay > 0.0 { &self.momentum } else { gradient }, step_size);
        sample.ball.project(&mut self.point);
        self.steps += 1;
        // Only a choice among restarts needs the model's answer at a run's end.
        self.steps == steps && restarts <= 1
    }

    fn finish(self) -> Option<Vec<f64>> {
        Some(self.best.map_or(self.point, |(_, point)| point))
    }
}
