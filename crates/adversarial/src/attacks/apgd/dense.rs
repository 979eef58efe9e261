//! A run of APGD in L∞ or L2: steps with momentum, whose size starts at 2ε and is halved when the loss stalls.

use rand_chacha::ChaCha8Rng;

use super::{Apgd, Climb, Visit};
use crate::search::{Sample, Seen};

/// The weight of a new step beside the last one.
const ALPHA: f64 = 0.75;
/// The loss must rise in more than this share of the steps between two checkpoints.
const RHO: f64 = 0.75;

pub(super) struct DenseRun {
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

/// A share of the steps, in hundredths, and at least one.
fn span(attack: &Apgd, hundredths: usize) -> usize {
    (attack.steps.saturating_mul(hundredths) / 100).max(1)
}

impl DenseRun {
    /// Takes note of the loss, and returns whether to go back to the best point with half the step.
    fn observe(&mut self, attack: &Apgd, seen: Seen<'_>) -> bool {
        self.best.note(&self.point, seen);
        let [length, taken, rises] = &mut self.window;
        *taken += usize::from(self.steps > 0);
        *rises += usize::from(seen.loss > std::mem::replace(&mut self.last_loss, seen.loss));
        if taken < length {
            return false;
        }
        let halves = *rises as f64 <= RHO * *length as f64 || self.stalled_at == Some(self.best.loss);
        self.window = [length.saturating_sub(span(attack, 3)).max(span(attack, 6)), 0, 0];
        self.stalled_at = (!halves).then_some(self.best.loss);
        halves
    }
}

impl Climb for DenseRun {
    fn new(attack: &Apgd, sample: &Sample<'_>, generator: &mut ChaCha8Rng) -> Self {
        let point = sample.ball.random_point(generator, true);
        Self {
            best: Visit::before(&point),
            previous: point.clone(),
            point,
            step_size: 2.0 * attack.threat.epsilon(),
            steps: 0,
            last_loss: f64::INFINITY,
            window: [span(attack, 22), 0, 0],
            stalled_at: None,
        }
    }

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn is_allowed(&self) -> bool {
        true
    }

    fn advance(&mut self, attack: &Apgd, sample: &Sample<'_>, seen: Seen<'_>) -> bool {
        let halves = self.observe(attack, seen);
        if self.steps == attack.steps {
            return false;
        }
        if halves {
            self.step_size /= 2.0;
            self.point.copy_from_slice(&self.best.point);
        }
        let mut next = self.point.clone();
        let weight = if self.steps == 0 { 1.0 } else { ALPHA };
        sample.ball.advance(
            &mut next,
            if halves { &self.best.gradient } else { seen.gradient },
            self.step_size,
        );
        sample.ball.project(&mut next);
        for ((next, point), previous) in next.iter_mut().zip(&self.point).zip(&self.previous) {
            *next = point + weight * (*next - point) + (1.0 - weight) * (point - previous);
        }
        sample.ball.project(&mut next);
        self.previous = std::mem::replace(&mut self.point, next);
        self.steps += 1;
        true
    }

    fn into_best(self) -> Visit {
        self.best
    }
}
