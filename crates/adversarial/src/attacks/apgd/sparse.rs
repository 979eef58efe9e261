//! A run of APGD in L1 (Croce and Hein 2021). A step moves only the steepest values, and their number follows that
//! of the best point's changes. The radius starts at 3ε and falls to ε, which finds better sets of them.

use rand_chacha::ChaCha8Rng;

use super::{Apgd, Climb, Visit};
use crate::search::{Sample, Seen};

/// Each stage's radius in ε, and the share of the steps that have been taken at its end.
const STAGES: [(f64, f64); 3] = [(3.0, 0.3), (2.0, 0.6), (1.0, 1.0)];
/// The step is this many times as sparse as the best point, and falls by this factor while that gets no sparser.
const FACTOR: f64 = 1.5;
/// The best point counts as sparser below this share of its earlier changes.
const SPARSER: f64 = 0.95;
const LEAST_STEP_SHARE: f64 = 0.1;

pub(super) struct SparseRun {
    point: Vec<f64>,
    best: Visit,
    stage: usize,
    /// The points that it has asked about.
    steps: usize,
    step_share: f64,
    /// The best point's number of changes at the last checkpoint.
    changes: usize,
    since_checkpoint: usize,
}

fn changes(sample: &Sample<'_>, point: &[f64]) -> usize {
    point.iter().zip(sample.ball.clean).filter(|(value, clean)| value != clean).count()
}

impl SparseRun {
    /// The first stage from `stage` on that has steps left.
    fn stage_from(attack: &Apgd, stage: usize, steps: usize) -> Option<usize> {
        (stage..STAGES.len()).find(|stage| steps < Self::end_of(attack, *stage))
    }

    fn end_of(attack: &Apgd, stage: usize) -> usize {
        (STAGES[stage].1 * attack.steps.saturating_add(1) as f64) as usize
    }

    fn starting(sample: &Sample<'_>, mut point: Vec<f64>, stage: usize, steps: usize) -> Self {
        sample.ball.project_sparsely(&mut point, STAGES[stage].0 * sample.ball.threat.epsilon());
        let changes = changes(sample, &point);
        Self {
            best: Visit::before(&point),
            point,
            stage,
            steps,
            step_share: 1.0,
            changes,
            since_checkpoint: 0,
        }
    }

    /// Returns whether to go back to the best point.
    fn checkpoint(&mut self, sample: &Sample<'_>) -> bool {
        let earlier = std::mem::replace(&mut self.changes, changes(sample, &self.best.point));
        let is_sparser = (self.changes as f64) < SPARSER * earlier as f64;
        self.step_share = if is_sparser { 1.0 } else { (self.step_share / FACTOR).max(LEAST_STEP_SHARE) };
        self.since_checkpoint = 0;
        is_sparser
    }
}

impl Climb for SparseRun {
    fn new(attack: &Apgd, sample: &Sample<'_>, generator: &mut ChaCha8Rng) -> Self {
        let stage = Self::stage_from(attack, 0, 0).unwrap_or(STAGES.len() - 1);
        Self::starting(sample, sample.ball.far_point(generator), stage, 0)
    }

    fn point(&self) -> &[f64] {
        &self.point
    }

    fn is_allowed(&self) -> bool {
        self.stage == STAGES.len() - 1
    }

    fn advance(&mut self, attack: &Apgd, sample: &Sample<'_>, seen: Seen<'_>) -> bool {
        self.best.note(&self.point, seen);
        self.steps += 1;
        match Self::stage_from(attack, self.stage, self.steps) {
            None => return false,
            Some(next) if next > self.stage => {
                *self = Self::starting(sample, std::mem::take(&mut self.best.point), next, self.steps);
                return true;
            }
            Some(_) => {}
        }
        self.since_checkpoint += 1;
        let period = (attack.steps / 100).max(1);
        let goes_back = self.since_checkpoint > period && self.checkpoint(sample);
        self.since_checkpoint = self.since_checkpoint.max(1);
        if goes_back {
            self.point.copy_from_slice(&self.best.point);
        }
        let gradient = if goes_back { &self.best.gradient } else { seen.gradient };
        let radius = STAGES[self.stage].0 * sample.ball.threat.epsilon();

        // A value that its slope presses against a bound would waste its share of the step.
        let is_movable = |place: &usize| {
            gradient[*place] != 0.0 && sample.ball.room(self.point[*place], gradient[*place]) > 0.0
        };
        let mut moved = Vec::from_iter((0..gradient.len()).filter(is_movable));
        let count = ((self.changes as f64 / FACTOR) as usize).max(1);
        if count < moved.len() {
            moved.select_nth_unstable_by_key(count, |place| !gradient[*place].abs().to_bits());
            moved.truncate(count);
        }
        for place in &moved {
            self.point[*place] += (self.step_share * radius / moved.len() as f64).copysign(gradient[*place]);
        }
        sample.ball.project_sparsely(&mut self.point, radius);
        true
    }

    fn into_best(self) -> Visit {
        self.best
    }
}
