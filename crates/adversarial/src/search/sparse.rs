//! The geometry of an L1 ball within bounds, after Croce and Hein (2021).

use std::collections::BinaryHeap;

use super::Ball;

const MAX_PROJECTION_STEPS: usize = 100;

impl Ball<'_> {
    /// How far `value` can move in the direction of `slope`.
    pub(crate) fn room(&self, value: f64, slope: f64) -> f64 {
        let (low, high) = self.threat.bounds();
        (if slope > 0.0 { high - value } else { value - low }).max(0.0)
    }

    /// Moves `point` to the nearest one within `radius` in L1 and within the bounds. Projecting onto one and then
    /// the other would leave much of the radius unused.
    pub(crate) fn project_sparsely(&self, point: &mut [f64], radius: f64) {
        // Each offset's size and its room. Every size shrinks by one common amount, and is then held in its room.
        let mut offsets = Vec::new();
        for (value, clean) in point.iter().zip(self.clean).filter(|(value, clean)| value != clean) {
            offsets.push([(value - clean).abs(), self.room(*clean, value - clean)]);
        }
        let shrinkage = shrinkage(offsets, radius);
        for (value, clean) in point.iter_mut().zip(self.clean) {
            let offset = *value - clean;
            *value = clean + (offset.abs() - shrinkage).max(0.0).copysign(offset);
        }
        self.clamp(point);
    }

    /// The change to `point` that gains most along `gradient` for a `budget`: the steepest values move to their
    /// bounds in turn. `price` gives what a unit of a value's move costs, from the size of its slope.
    pub(super) fn spend(
        &self,
        point: &[f64],
        gradient: &[f64],
        mut budget: f64,
        price: fn(f64) -> f64,
    ) -> Vec<f64> {
        let sign = budget.signum();
        let room = |place: usize| self.room(point[place], sign * gradient[place]);
        let movable = (0..point.len()).filter(|place| gradient[*place] != 0.0 && room(*place) > 0.0);
        // The bits of floats that are not negative are ordered as the floats are.
        let mut steepest =
            BinaryHeap::from_iter(movable.map(|place| (gradient[place].abs().to_bits(), place)));
        let mut change = vec![0.0; point.len()];
        budget = budget.abs();
        while let Some((_, place)) = steepest.pop() {
            let price = price(gradient[place].abs());
            change[place] = room(place).min(budget / price).copysign(sign * gradient[place]);
            budget -= room(place) * price;
            if budget <= 0.0 {
                break;
            }
        }
        change
    }
}

/// The least amount by which the sizes of `offsets` must shrink, so that within their rooms they sum to `radius`.
fn shrinkage(mut offsets: Vec<[f64; 2]>, radius: f64) -> f64 {
    let mut low = 0.0;
    let mut high = offsets.iter().fold(0.0, |largest, [size, _]| size.max(largest));
    let mut amount = 0.0;
    for _ in 0..MAX_PROJECTION_STEPS {
        let mut excess = -radius;
        let mut slope = 0.0;
        for [size, room] in &offsets {
            let left = size - amount;
            excess += left.min(*room).max(0.0);
            slope += f64::from(left > 0.0 && left <= *room);
        }
        if excess.abs() <= 1e-12 * radius || excess < 0.0 && amount == 0.0 {
            return amount;
        }
        if excess > 0.0 {
            low = amount;
            offsets.retain(|[size, _]| *size > low);
        } else {
            high = amount;
        }
        // The sum is piecewise linear, so Newton's step ends on the answer once it starts on the right piece.
        let newton = amount + excess / slope;
        amount = if low < newton && newton < high { newton } else { f64::midpoint(low, high) };
    }
    high
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use temper_testing::{seeded, values};

    use super::*;
    use crate::Threat;

    proptest! {
        #![proptest_config(seeded(64))]

        /// A point is the projection if no allowed one lies beyond it, and the farthest is found greedily.
        #[test]
        fn the_projection_is_allowed_and_the_nearest(seed in 0..1000_u64, len in 1..60_usize, radius in 0.01..8.0) {
            let clean = Vec::from_iter(values(len, seed).into_iter().map(|value| (0.5 + f64::from(value)).clamp(0.0, 1.0)));
            let given = Vec::from_iter(values(len, !seed).into_iter().map(|value| 0.5 + 2.0 * f64::from(value)));
            let ball = Ball { threat: Threat::l1(radius).unwrap(), clean: &clean };
            let mut point = given.clone();
            ball.project(&mut point);
            prop_assert!(ball.distance(&point) <= radius + 1e-9 && point.iter().all(|value| (0.0..=1.0).contains(value)));
            let outwards = Vec::from_iter(given.iter().zip(&point).map(|(given, point)| given - point));
            let farthest = ball.spend(&clean, &outwards, radius, |_| 1.0);
            let beyond: f64 = (0..len).map(|at| outwards[at] * (clean[at] + farthest[at] - point[at])).sum();
            prop_assert!(beyond < 1e-8, "{beyond}");
        }
    }
}
