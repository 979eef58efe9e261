//! The Square attack's first point and its changes, in each norm.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::Norm;
use crate::search::Ball;

/// A window that would change nothing is drawn again, this often at most.
const REDRAWS: usize = 10;
/// The paper's factor, which is the number of channels of its images.
const L1_EXCESS: f64 = 3.0;

/// A sample's shape.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    channels: usize,
    size: [usize; 2],
}

/// A rectangle in every channel.
#[derive(Clone, Copy)]
struct Window {
    corner: [usize; 2],
    size: [usize; 2],
}

fn sign(generator: &mut ChaCha8Rng) -> f64 {
    if generator.random() { 1.0 } else { -1.0 }
}

/// The L1 or the L2 norm.
fn length(norm: Norm, values: impl Iterator<Item = f64>) -> f64 {
    if norm == Norm::L1 {
        values.map(f64::abs).sum()
    } else {
        values.map(|value| value * value).sum::<f64>().sqrt()
    }
}

/// The paper's η, of length 1: a peak in one half of the window and a trough in the other. In L1 they are steeper.
fn wave(norm: Norm, [rows, cols]: [usize; 2], generator: &mut ChaCha8Rng) -> Vec<f64> {
    // Each ring about a centre adds to the height of all that it encloses. These are the running sums.
    let mut heights = vec![0.0];
    for ring in 0..=rows.max(cols) / 2 {
        heights.push(heights[ring] + ((ring + 1) as f64).powi(if norm == Norm::L1 { -4 } else { -2 }));
    }
    let peak = |place: [usize; 2], size: [usize; 2]| {
        let ring = place[0].abs_diff(size[0] / 2).max(place[1].abs_diff(size[1] / 2));
        heights[size[0].max(size[1]) / 2 + 1] - heights[ring]
    };
    let axis = usize::from(rows == 1 || cols > 1 && generator.random());
    let value = |index: usize| {
        let (mut place, mut size) = ([index / cols, index % cols], [rows, cols]);
        let half = size[axis] / 2;
        let is_first = place[axis] < half;
        (place[axis], size[axis]) =
            if is_first { (place[axis], half) } else { (place[axis] - half, size[axis] - half) };
        peak(place, size) * if is_first { 1.0 } else { -1.0 }
    };
    let values = Vec::from_iter((0..rows * cols).map(value));
    let length = length(norm, values.iter().copied());
    values.into_iter().map(|value| value / length).collect()
}

impl Grid {
    pub fn of(dims: &[usize]) -> Self {
        match *dims {
            [ref channels @ .., rows, cols] => {
                Self { channels: channels.iter().product(), size: [rows, cols] }
            }
            _ => Self { channels: 1, size: [1, dims.iter().product()] },
        }
    }

    /// The places of `window` in `channel`.
    fn places(&self, window: Window, channel: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let ([rows, cols], Window { corner, size }) = (self.size, window);
        (corner[0]..corner[0] + size[0]).flat_map(move |row| {
            let first = (channel * rows + row) * cols + corner[1];
            first..first + size[1]
        })
    }

    /// The size of a window over about `share` of a channel: a square if one fits, with `side` applied to its sides.
    fn window_size(&self, share: f64, side: impl Fn(usize) -> usize) -> [usize; 2] {
        let (area, narrow) =
            (share * (self.size[0] * self.size[1]) as f64, usize::from(self.size[1] < self.size[0]));
        let mut size = [side(area.sqrt().round() as usize); 2];
        if size[narrow] > self.size[narrow] {
            size[1 - narrow] = side((area / self.size[narrow] as f64).round() as usize);
        }
        [0, 1].map(|axis| size[axis].clamp(1, self.size[axis]))
    }

    fn window(&self, size: [usize; 2], generator: &mut ChaCha8Rng) -> Window {
        Window {
            corner: [0, 1]
                .map(|axis| generator.random_range(0..=(self.size[axis] - size[axis]) as u64) as usize),
            size,
        }
    }

    /// Vertical stripes in L∞, and tiles of waves in the other norms.
    pub fn start(&self, ball: &Ball<'_>, generator: &mut ChaCha8Rng) -> Vec<f64> {
        let is_cube = ball.threat.norm() == Norm::Linf;
        let (mut offsets, size) = (
            vec![0.0; ball.clean.len()],
            if is_cube { [self.size[0], 1] } else { self.size.map(|side| (side / 5).max(1)) },
        );
        let corners = |axis: usize| {
            (self.size[axis] % size[axis] / 2..=self.size[axis] - size[axis]).step_by(size[axis])
        };
        for corner in corners(0).flat_map(|row| corners(1).map(move |col| [row, col])) {
            let pattern =
                if is_cube { vec![1.0; size[0]] } else { wave(ball.threat.norm(), size, generator) };
            for channel in 0..self.channels {
                let sign = sign(generator);
                self.places(Window { corner, size }, channel)
                    .zip(&pattern)
                    .for_each(|(place, value)| offsets[place] = sign * value);
            }
        }
        on_surface(ball, &offsets)
    }

    /// Changes a window over about `share` of each channel.
    pub fn change(&self, ball: &Ball<'_>, point: &mut Vec<f64>, share: f64, generator: &mut ChaCha8Rng) {
        if ball.threat.norm() != Norm::Linf {
            *point = self.move_mass(ball, point, share, generator);
            return;
        }
        let ((low, high), size) = (ball.threat.bounds(), self.window_size(share, |side| side));
        for _ in 0..REDRAWS {
            let (window, mut changed) = (self.window(size, generator), false);
            for channel in 0..self.channels {
                let offset = sign(generator) * ball.threat.epsilon();
                self.places(window, channel).for_each(|place| {
                    let value = (ball.clean[place] + offset).clamp(low, high);
                    changed |= std::mem::replace(&mut point[place], value) != value;
                });
            }
            if changed {
                break;
            }
        }
    }

    /// Empties one window, and gives its share of the budget and all that is unused to another.
    fn move_mass(&self, ball: &Ball<'_>, point: &[f64], share: f64, generator: &mut ChaCha8Rng) -> Vec<f64> {
        let size = self.window_size(share, |side| side.max(3) | 1);
        let norm = ball.threat.norm();
        let to = self.window(size, generator);
        let from = self.window(size, generator);
        let wave = wave(norm, size, generator);
        let power = if norm == Norm::L1 { 1 } else { 2 };
        let unused = (ball.threat.epsilon().powi(power) - ball.distance(point).powi(power)).max(0.0)
            / self.channels as f64;
        let mut offsets = Vec::from_iter(point.iter().zip(ball.clean).map(|(value, clean)| value - clean));
        for channel in 0..self.channels {
            let old = Vec::from_iter(self.places(to, channel).map(|place| offsets[place]));
            let (old_length, sign) =
                (length(norm, old.iter().copied()).max(f64::MIN_POSITIVE), sign(generator));
            let freed = length(
                norm,
                self.places(to, channel)
                    .chain(self.places(from, channel))
                    .map(|place| std::mem::take(&mut offsets[place])),
            );
            let new = Vec::from_iter(old.iter().zip(&wave).map(|(old, wave)| old / old_length + sign * wave));
            // In a window of one value the two may cancel.
            let (new, new_length) = match length(norm, new.iter().copied()) {
                ..1e-9 => (wave.iter().map(|wave| sign * wave).collect(), 1.0),
                new_length => (new, new_length),
            };
            // In L1 the window gets more than is free, and the projection thins the rest out.
            let mass =
                if norm == Norm::L1 { (freed + unused) * L1_EXCESS } else { (freed * freed + unused).sqrt() };
            let scale = mass / new_length;
            self.places(to, channel).zip(new).for_each(|(place, value)| offsets[place] = scale * value);
        }
        on_surface(ball, &offsets)
    }
}

/// The allowed point in the direction of `offsets`, at ε where the bounds permit.
fn on_surface(ball: &Ball<'_>, offsets: &[f64]) -> Vec<f64> {
    if ball.threat.norm() == Norm::L1 {
        let mut point = Vec::from_iter(ball.clean.iter().zip(offsets).map(|(clean, offset)| clean + offset));
        ball.project(&mut point);
        return point;
    }
    let size = ball.size(offsets).max(f64::MIN_POSITIVE);
    let mut point = Vec::from_iter(
        ball.clean.iter().zip(offsets).map(|(clean, offset)| clean + ball.threat.epsilon() * (offset / size)),
    );
    ball.clamp(&mut point);
    point
}
