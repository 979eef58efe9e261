//! FAB-T (Croce and Hein 2020): project onto the linearised decision boundary, with a pull towards the input.

use burn::tensor::Tensor;

use super::Nearest;
use crate::attacks::{STANDARD_STEPS, STANDARD_TARGETS};
use crate::error::at_least_one;
use crate::search::{Loss, Sample, Seen, Strategy, search, total};
use crate::{Attack, Classifier, Goal, Result, Threat};

/// The paper's α_max, η and β: the most pull towards the input, the overshoot, and the step back after a success.
const MAX_PULL: f64 = 0.1;
const OVERSHOOT: f64 = 1.05;
const BACK: f64 = 0.9;

/// The fast adaptive boundary attack, towards each of the likeliest other classes in turn. With a finite ε it
/// stops at the first success within it, and under [`Threat::unlimited`] it keeps the nearest. Where it
/// fails, the result is the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fab {
    threat: Threat,
    steps: usize,
    targets: usize,
}

impl Fab {
    /// 100 steps towards each of 9 classes.
    pub fn new(threat: Threat) -> Self {
        Self { threat, steps: STANDARD_STEPS, targets: STANDARD_TARGETS }
    }

    /// Sets the steps for each class.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_steps(self, steps: usize) -> Result<Self> {
        Ok(Self { steps: at_least_one("the number of steps", steps)?, ..self })
    }

    /// Sets the number of classes.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_targets(self, targets: usize) -> Result<Self> {
        Ok(Self { targets: at_least_one("the number of target classes", targets)?, ..self })
    }
}

impl<const D: usize> Attack<D> for Fab {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        search(&self.threat, classifier, inputs, goal, |sample| {
            let (mut rivals, point) = (sample.rivals(self.targets), sample.ball.clean.to_vec());
            rivals.reverse();
            let walk = Walk {
                budget: self.steps,
                rivals,
                point,
                steps: 0,
                stepped_back: false,
                nearest: Nearest::default(),
            };
            Some(walk).filter(|_| !sample.is_met())
        })
    }
}

struct Walk {
    budget: usize,
    /// The current one is the last.
    rivals: Vec<Option<usize>>,
    point: Vec<f64>,
    steps: usize,
    stepped_back: bool,
    nearest: Nearest,
}

impl Strategy for Walk {
    fn point(&self) -> &[f64] {
        &self.point
    }

    fn loss(&self) -> Loss {
        Loss::Margin(self.rivals[self.rivals.len() - 1])
    }

    fn step(&mut self, sample: &Sample<'_>, Seen { loss, gradient, met }: Seen<'_>) -> bool {
        let (ball, clean) = (sample.ball, sample.ball.clean);
        if met && self.nearest.offer(sample, &self.point) {
            return true;
        }
        if self.steps == self.budget {
            (self.steps, self.stepped_back) = (0, false);
            self.point.copy_from_slice(clean);
            self.rivals.pop();
            return self.rivals.is_empty();
        }
        self.stepped_back = met && !self.stepped_back;
        if self.stepped_back {
            self.point
                .iter_mut()
                .zip(clean)
                .for_each(|(value, clean)| *value = clean + BACK * (*value - clean));
            return false;
        }
        let along = |point: &[f64]| total(gradient, point, |slope, value| slope * value);
        let from_here = ball.reach_plane(&self.point, gradient, -loss);
        let from_clean = ball.reach_plane(clean, gradient, along(&self.point) - along(clean) - loss);
        let [here, there] = [&from_here, &from_clean].map(|change| ball.size(change).max(f64::MIN_POSITIVE));
        let pull = (here / (here + there)).min(MAX_PULL);
        for ((value, own), (clean, other)) in
            self.point.iter_mut().zip(from_here).zip(clean.iter().zip(from_clean))
        {
            *value = (1.0 - pull) * (*value + OVERSHOOT * own) + pull * (clean + OVERSHOOT * other);
        }
        ball.clamp(&mut self.point);
        self.steps += 1;
        false
    }

    fn finish(self) -> Option<Vec<f64>> {
        self.nearest.into_point()
    }
}
