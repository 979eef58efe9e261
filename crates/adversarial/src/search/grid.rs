//! Keeping a point on the grid of values that a file can hold.

use super::Ball;
use crate::Norm;

/// Fractions of a step are told apart to one part in so many.
const BINS: usize = 256;
/// A value this near to a whole number of steps is on it, but for rounding.
const SLACK: f64 = 1e-4;

impl Ball<'_> {
    /// A point of the threat's grid that is near `point`, and within ε if that is. Without a grid it is `point`.
    pub fn on_grid(&self, point: &[f64]) -> Vec<f64> {
        let Some(levels) = self.threat.grid().map(f64::from) else { return point.to_vec() };
        let mut steps =
            Vec::from_iter(point.iter().zip(self.clean).map(|(value, clean)| (value - clean).abs() * levels));
        let size = self.size(&steps);
        let allowed = self.threat.epsilon() * levels;
        let is_allowed = size <= allowed * (1.0 + SLACK);
        match self.threat.norm() {
            Norm::Linf => {
                let most = if is_allowed { (allowed + 1e-9).floor() } else { f64::INFINITY };
                steps.iter_mut().for_each(|steps| *steps = steps.round().min(most));
            }
            norm => {
                let limit = if is_allowed { size.min(allowed) } else { size };
                round_within(&mut steps, limit, if norm == Norm::L1 { 1 } else { 2 });
            }
        }
        let moved = steps.iter().zip(point).zip(self.clean);
        let mut snapped = Vec::from_iter(moved.map(|((steps, value), clean)| {
            ((clean * levels).round() + steps.copysign(value - clean)) / levels
        }));
        self.clamp(&mut snapped);
        snapped
    }
}

/// Rounds `steps` down, and then those with the largest fractions up, for as long as their norm of this `power`
/// stays within `limit`. Rounding each to the nearest could exceed it, or wipe out a change that is spread thinly.
fn round_within(steps: &mut [f64], limit: f64, power: i32) {
    let bin = |steps: f64| (steps.fract() * BINS as f64) as usize;
    let price = |steps: f64| (steps.floor() + 1.0).powi(power) - steps.floor().powi(power);
    let mut left = limit.powi(power) + 1e-9;
    let mut prices = [0.0; BINS];
    for steps in steps.iter() {
        left -= steps.floor().powi(power);
        prices[bin(*steps)] += price(*steps);
    }
    let mut last = BINS - 1;
    while last > 1 && prices[last] <= left {
        left -= prices[last];
        last -= 1;
    }
    for steps in steps {
        let is_bought = bin(*steps) == last && price(*steps) <= left;
        left -= if is_bought { price(*steps) } else { 0.0 };
        *steps = steps.floor() + f64::from(is_bought || bin(*steps) > last);
    }
}
