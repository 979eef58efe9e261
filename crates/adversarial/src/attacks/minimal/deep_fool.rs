//! DeepFool (Moosavi-Dezfooli et al. 2016): step to the nearest of the linearised decision boundaries.

use burn::tensor::Tensor;
use temper_kernels::require;

use super::Nearest;
use crate::attacks::STANDARD_TARGETS;
use crate::error::{at_least_one, not_negative};
use crate::search::{Loss, Sample, Seen, Strategy, search};
use crate::{Attack, Classifier, Goal, Norm, Result, Threat};

/// A quick estimate of the smallest change. It ends at its first success, and where that is not within ε the
/// result is the input. [`Threat::unlimited`] accepts any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeepFool {
    threat: Threat,
    steps: usize,
    targets: usize,
    overshoot: f64,
}

impl DeepFool {
    /// At most 50 steps among the 9 likeliest other classes, with an overshoot of 2 %.
    pub fn new(threat: Threat) -> Self {
        Self { threat, steps: 50, targets: STANDARD_TARGETS, overshoot: 0.02 }
    }

    /// Sets the most steps.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_steps(self, steps: usize) -> Result<Self> {
        Ok(Self { steps: at_least_one("the number of steps", steps)?, ..self })
    }

    /// Sets the number of classes. Each costs a gradient in each step.
    ///
    /// # Errors
    /// If there are none.
    pub fn with_targets(self, targets: usize) -> Result<Self> {
        Ok(Self { targets: at_least_one("the number of target classes", targets)?, ..self })
    }

    /// Sets the share by which the whole change is lengthened, to cross the boundary.
    ///
    /// # Errors
    /// If it is negative or not finite.
    pub fn with_overshoot(self, overshoot: f64) -> Result<Self> {
        Ok(Self { overshoot: not_negative("the overshoot", overshoot)?, ..self })
    }
}

impl<const D: usize> Attack<D> for DeepFool {
    fn threat(&self) -> &Threat {
        &self.threat
    }

    fn perturb(&self, classifier: &Classifier<'_, D>, inputs: Tensor<D>, goal: &Goal) -> Result<Tensor<D>> {
        require(self.threat.norm() != Norm::L1, "the norm", "L1", "L∞ or L2 for DeepFool")?;
        search(&self.threat, classifier, inputs, goal, |sample| {
            let (rivals, point) = (sample.rivals(self.targets), sample.ball.clean.to_vec());
            let walk = Walk {
                attack: *self,
                rivals,
                change: vec![0.0; point.len()],
                point,
                asked: 0,
                plane: None,
                nearest: Nearest::default(),
            };
            Some(walk).filter(|_| !sample.is_met())
        })
    }
}

struct Walk {
    attack: DeepFool,
    rivals: Vec<Option<usize>>,
    point: Vec<f64>,
    /// The sum of the steps.
    change: Vec<f64>,
    /// Gradients so far. Each step takes one for each rival.
    asked: usize,
    /// This step's nearest boundary so far: its distance and its gradient.
    plane: Option<(f64, Vec<f64>)>,
    nearest: Nearest,
}

impl Strategy for Walk {
    fn point(&self) -> &[f64] {
        &self.point
    }

    fn loss(&self) -> Loss {
        Loss::Margin(self.rivals[self.asked % self.rivals.len()])
    }

    fn step(&mut self, sample: &Sample<'_>, Seen { loss, gradient, met }: Seen<'_>) -> bool {
        if met {
            self.nearest.offer(sample, &self.point);
        }
        if met || self.asked / self.rivals.len() == self.attack.steps {
            return true;
        }
        let distance = loss.abs() / sample.ball.dual_size(gradient);
        if distance < self.plane.as_ref().map_or(f64::INFINITY, |(least, _)| *least) {
            self.plane = Some((distance, gradient.to_vec()));
        }
        self.asked += 1;
        if !self.asked.is_multiple_of(self.rivals.len()) {
            return false;
        }
        let Some((distance, gradient)) = self.plane.take() else { return true };
        // A little more, or a point on the boundary itself would never cross it.
        let least = 1e-5 * sample.ball.size(&self.change);
        sample.ball.advance(&mut self.change, &gradient, distance + least);
        for ((value, clean), change) in self.point.iter_mut().zip(sample.ball.clean).zip(&self.change) {
            *value = clean + (1.0 + self.attack.overshoot) * change;
        }
        sample.ball.clamp(&mut self.point);
        false
    }

    fn finish(self) -> Option<Vec<f64>> {
        self.nearest.into_point()
    }
}
