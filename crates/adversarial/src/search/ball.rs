//! One sample's allowed points, and what its norm supplies: a start, a step and projections.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::{Norm, Threat};

/// `Σ term(a, b)`, in an order that suits vectors.
#[inline(always)]
pub(crate) fn total(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    fold(a, b, term, |sum, term| sum + term)
}

#[inline(always)]
fn fold(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (mut lanes, (a, a_rest), (b, b_rest)) = ([0.0; 8], a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
        }
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b)).chain(lanes).fold(0.0, &join)
}

/// As `clamp`, but without its checks, which keep loops from becoming vector code.
#[inline(always)]
fn held(value: f64, low: f64, high: f64) -> f64 {
    let value = if value < low { low } else { value };
    if value > high { high } else { value }
}

/// The points that a threat allows about one sample. All points are flat.
#[derive(Clone, Copy, Debug)]
pub struct Ball<'a> {
    /// The norm, ε and the bounds.
    pub threat: Threat,
    /// The sample.
    pub clean: &'a [f64],
}

impl Ball<'_> {
    fn measure(&self, a: &[f64], b: &[f64], value: impl Fn(f64, f64) -> f64) -> f64 {
        match self.threat.norm() {
            Norm::Linf => fold(
                a,
                b,
                |a, b| value(a, b).abs(),
                |largest, size| if size > largest { size } else { largest },
            ),
            Norm::L2 => total(a, b, |a, b| value(a, b).powi(2)).sqrt(),
            Norm::L1 => total(a, b, |a, b| value(a, b).abs()),
        }
    }

    /// The norm of `offsets`.
    pub fn size(&self, offsets: &[f64]) -> f64 {
        self.measure(offsets, offsets, |offset, _| offset)
    }

    /// How far `point` is from the sample.
    pub fn distance(&self, point: &[f64]) -> f64 {
        self.measure(point, self.clean, |value, clean| value - clean)
    }

    /// The most that a step of size 1 can gain along `gradient`.
    pub fn dual_size(&self, gradient: &[f64]) -> f64 {
        match self.threat.norm() {
            Norm::Linf => total(gradient, gradient, |slope, _| slope.abs()),
            Norm::L2 => self.size(gradient),
            Norm::L1 => gradient.iter().fold(0.0, |largest, slope| slope.abs().max(largest)),
        }
    }

    /// Moves `point` by `size` in the direction that gains most along `gradient`, if that is not zero. In L1 that
    /// takes the steepest values to their bounds in turn.
    pub fn advance(&self, point: &mut [f64], gradient: &[f64], size: f64) {
        if self.threat.norm() == Norm::L1 {
            let change = self.spend(point, gradient, size, |_| 1.0);
            return point.iter_mut().zip(change).for_each(|(value, change)| *value += change);
        }
        let pairs = point.iter_mut().zip(gradient);
        if self.threat.norm() == Norm::Linf {
            pairs
                .for_each(|(value, slope)| *value += if *slope == 0.0 { 0.0 } else { size.copysign(*slope) });
        } else if let length @ f64::MIN_POSITIVE.. = self.size(gradient) {
            pairs.for_each(|(value, slope)| *value += size / length * slope);
        }
    }

    /// Moves `point` within the bounds.
    pub fn clamp(&self, point: &mut [f64]) {
        let (low, high) = self.threat.bounds();
        point.iter_mut().for_each(|value| *value = held(*value, low, high));
    }

    /// Moves `point` within ε, and then within the bounds.
    pub fn project(&self, point: &mut [f64]) {
        let epsilon = self.threat.epsilon();
        if self.threat.norm() == Norm::L1 {
            self.project_sparsely(point, epsilon);
        } else if self.threat.norm() == Norm::Linf {
            point
                .iter_mut()
                .zip(self.clean)
                .for_each(|(value, clean)| *value = held(*value, clean - epsilon, clean + epsilon));
        } else if let share @ ..1.0 = epsilon / self.distance(point) {
            point
                .iter_mut()
                .zip(self.clean)
                .for_each(|(value, clean)| *value = clean + share * (*value - clean));
        }
        self.clamp(point);
    }

    /// An allowed point from a uniform draw in the ball or, with `on_surface`, from one pushed out to ε. In L1 it is
    /// the projection of a normal draw, which changes few values.
    pub fn random_point(&self, generator: &mut ChaCha8Rng, on_surface: bool) -> Vec<f64> {
        if self.threat.norm() == Norm::L1 {
            let mut point = self.far_point(generator);
            self.project(&mut point);
            return point;
        }
        let is_cube = self.threat.norm() == Norm::Linf;
        let draw =
            |_| if is_cube { generator.random_range(-1.0..1.0) } else { generator.sample(StandardNormal) };
        // A point uniform on a sphere, less two of its coordinates, is uniform in the ball.
        let offsets =
            Vec::from_iter((0..self.clean.len() + if is_cube || on_surface { 0 } else { 2 }).map(draw));
        let scale = self.threat.epsilon()
            / if is_cube && !on_surface { 1.0 } else { self.size(&offsets).max(f64::MIN_POSITIVE) };
        let mut point =
            Vec::from_iter(self.clean.iter().zip(offsets).map(|(clean, offset)| clean + scale * offset));
        self.project(&mut point);
        point
    }

    /// The sample with a standard normal draw added to each value.
    pub(crate) fn far_point(&self, generator: &mut ChaCha8Rng) -> Vec<f64> {
        self.clean.iter().map(|clean| clean + generator.sample::<f64, _>(StandardNormal)).collect()
    }

    /// The smallest change to `point` within the bounds whose product with `gradient` is `gain`, or as near it as can be.
    pub fn reach_plane(&self, point: &[f64], gradient: &[f64], gain: f64) -> Vec<f64> {
        if self.threat.norm() == Norm::L1 {
            return self.spend(point, gradient, gain, |slope| slope);
        }
        let ((low, high), sign) = (self.threat.bounds(), gain.signum());
        let room = |(value, slope): (&f64, &f64)| {
            held(if slope * sign > 0.0 { high - value } else { value - low }, 0.0, f64::MAX)
        };
        let mut rooms = Vec::from_iter(point.iter().zip(gradient).map(room));
        // Each value moves by a common amount t, in L2 times its slope, until it meets a bound. The gain is
        // concave and piecewise linear in t, so Newton's method from 0 ends on it in a few steps.
        let rate = |slope: f64| if self.threat.norm() == Norm::Linf { 1.0 } else { slope.abs() };
        let mut amount = 0.0;
        for _ in 0..MAX_NEWTON_STEPS {
            let gained =
                total(gradient, &rooms, |slope, room| slope.abs() * held(amount * rate(slope), 0.0, room));
            let growth = total(gradient, &rooms, |slope, room| {
                if amount * rate(slope) < room { slope.abs() * rate(slope) } else { 0.0 }
            });
            let next = amount + (gain.abs() - gained) / growth;
            if !next.is_finite() || next <= amount * (1.0 + 1e-9) {
                break;
            }
            amount = next;
        }
        for (room, slope) in rooms.iter_mut().zip(gradient) {
            *room = if *slope == 0.0 {
                0.0
            } else {
                held(amount * rate(*slope), 0.0, *room).copysign(slope * sign)
            };
        }
        rooms
    }
}

const MAX_NEWTON_STEPS: usize = 50;
