//! Carlini and Wagner's L2 attack (2017): Adam on `‖δ‖² + c · max(κ − margin, 0)`, with a binary search over c.

use burn::tensor::Tensor;

use super::Nearest;
use crate::error::{at_least_one, not_negative};
use crate::search::{Loss, Sample, Seen, Strategy, search};
use crate::{Attack, Classifier, Goal, Norm, Result, Threat};
use temper_kernels::require;

const FIRST_WEIGHT: f64 = 1e-3;
const BETAS: [f64; 2] = [0.9, 0.999];
/// Keeps the inverse of tanh finite on the bounds.
const INSIDE: f64 = 0.999_999;

/// A slow but close estimate of the smallest change in L2. With a finite ε it stops at the first success
/// within it, and under [`Threat::unlimited`] it keeps the nearest. Where it fails, the result is the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CarliniWagner {
    threat: Threat,
    rounds: usize,
    steps: usize,
    learning_rate: f64,
    confidence: f64,
}

impl CarliniWagner {
    /// 9 values of c, each for up to 1,000 steps at the rate 0.01.
    ///
    /// # Errors
    /// If the threat's norm is not L2.
    pub fn new(threat: Threat) -> Result<Self> {
        require(
            threat.norm() == Norm::L2,
            "the norm",
            format_args!("{:?}", threat.norm()),
            "L2 for the Carlini-Wagner attack",
        )?;
        Ok(Self { threat, rounds: 9, steps: 1000, learning_rate: 0.01, confidence: 0.0 })
    }

    /// Sets the number of values of c, and the most steps for each.
    ///
    /// # Errors
    /// If either is 0.
    pub fn with_budget(self, rounds: usize, steps: usize) -> Result<Self> {
        Ok(Self {
            rounds: at_least_one("the number of rounds", rounds)?,
            steps: at_least_one("the number of steps", steps)?,
            ..self
        })
    }

    /// Sets Adam's rate: in the space that tanh maps to the bounds, or if one is infinite in the input's own units.
    ///
    /// # Errors
    /// If it is negative or not finite.
    pub fn with_learning_rate(self, learning_rate: f64) -> Result<Self> {
        Ok(Self { learning_rate: not_negative("the learning rate", learning_rate)?, ..self })
    }

    /// Sets κ, the margin in logits by which a success must meet the goal; 0 by default.
    ///
    /// # Errors
    /// If it is negative or not finite.
    pub fn with_confidence(self, confidence: f64) -> Result<Self> {
        Ok(Self { confidence: not_negative("the confidence", confidence)?, ..self })
    }

    /// The middle of the bounds and half their distance, if both are finite.
    fn frame(&self) -> Option<[f64; 2]> {
        let (low, high) = self.threat.bounds();
        (high - low).is_finite().then(|| [(low + high) / 2.0, (high - low) / 2.0])
    }
}

impl<const D: usize> Attack<D> for CarliniWagner {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        search(&self.threat, classifier, inputs, goal, |sample| {
            let round = Round::new(self, sample);
            let rounds = Rounds {
                attack: *self,
                round,
                finished: 0,
                weight: FIRST_WEIGHT,
                bracket: [0.0, f64::INFINITY],
                nearest: Nearest::default(),
            };
            Some(rounds).filter(|_| !sample.is_met() || self.confidence > 0.0)
        })
    }
}

/// Adam's run at one c.
struct Round {
    point: Vec<f64>,
    /// For each value: its free variable, and that one's two moments.
    state: Vec<[f64; 3]>,
    steps: usize,
    /// The objective a tenth of the steps ago.
    earlier: f64,
    succeeded: bool,
}

impl Round {
    fn new(attack: &CarliniWagner, sample: &Sample<'_>) -> Self {
        let free = |value: f64| {
            attack
                .frame()
                .map_or(value, |[middle, half]| (INSIDE * ((value - middle) / half).clamp(-1.0, 1.0)).atanh())
        };
        let state = sample.ball.clean.iter().map(|value| [free(*value), 0.0, 0.0]).collect();
        let mut round = Self {
            point: sample.ball.clean.to_vec(),
            state,
            steps: 0,
            earlier: f64::INFINITY,
            succeeded: false,
        };
        round.place(attack, sample);
        round
    }

    fn place(&mut self, attack: &CarliniWagner, sample: &Sample<'_>) {
        let (low, high) = sample.ball.threat.bounds();
        for (value, [free, ..]) in self.point.iter_mut().zip(&mut self.state) {
            *value = match attack.frame() {
                // tanh, by one exponential.
                Some([_, half]) => (low + 2.0 * half / (1.0 + (-2.0 * *free).exp())).min(high),
                None => {
                    *free = free.clamp(low, high);
                    *free
                }
            };
        }
    }

    /// One step, where the margin's `gradient` counts `weight` times.
    fn advance(&mut self, attack: &CarliniWagner, sample: &Sample<'_>, gradient: &[f64], weight: f64) {
        self.steps += 1;
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(self.steps as f64));
        for (([free, mean, square], value), (clean, slope)) in
            self.state.iter_mut().zip(&self.point).zip(sample.ball.clean.iter().zip(gradient))
        {
            let stretch = attack.frame().map_or(1.0, |[middle, half]| half - (value - middle).powi(2) / half);
            let slope = (2.0 * (value - clean) - weight * slope) * stretch;
            *mean += (1.0 - BETAS[0]) * (slope - *mean);
            *square += (1.0 - BETAS[1]) * (slope * slope - *square);
            *free -= attack.learning_rate / first * *mean / ((*square / second).sqrt() + 1e-8);
        }
        self.place(attack, sample);
    }
}

struct Rounds {
    attack: CarliniWagner,
    round: Round,
    finished: usize,
    /// c, and the largest that failed and the smallest that succeeded.
    weight: f64,
    bracket: [f64; 2],
    nearest: Nearest,
}

impl Strategy for Rounds {
    fn point(&self) -> &[f64] {
        &self.round.point
    }

    fn loss(&self) -> Loss {
        Loss::Margin(None)
    }

    fn step(&mut self, sample: &Sample<'_>, Seen { loss, gradient, met }: Seen<'_>) -> bool {
        let (attack, round, shortfall) =
            (&self.attack, &mut self.round, (self.attack.confidence - loss).max(0.0));
        if met && shortfall == 0.0 {
            round.succeeded = true;
            if self.nearest.offer(sample, &round.point) {
                return true;
            }
        }
        let mut stalled = false;
        if round.steps.is_multiple_of(attack.steps.div_ceil(10)) {
            let objective = sample.ball.distance(&round.point).powi(2) + self.weight * shortfall;
            stalled = objective > 0.9999 * std::mem::replace(&mut round.earlier, objective);
        }
        if round.steps < attack.steps && !stalled {
            round.advance(attack, sample, gradient, if shortfall > 0.0 { self.weight } else { 0.0 });
            return false;
        }
        self.bracket[usize::from(round.succeeded)] = self.weight;
        self.weight = if self.bracket[1].is_finite() {
            (self.bracket[0] + self.bracket[1]) / 2.0
        } else {
            (10.0 * self.weight).min(1e100)
        };
        (self.round, self.finished) = (Round::new(attack, sample), self.finished + 1);
        self.finished == attack.rounds
    }

    fn finish(self) -> Option<Vec<f64>> {
        self.nearest.into_point()
    }
}
