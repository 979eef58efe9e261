//! 95 % intervals.

use std::fmt::{self, Display};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

/// The normal distribution's 97.5 % quantile.
const Z: f64 = 1.959_963_984_540_054;
/// The bootstrap takes the most resamples that are about this many draws, within these bounds.
const DRAWS: usize = 100_000_000;
const FEWEST_RESAMPLES: usize = 200;
const MOST_RESAMPLES: usize = 2000;

/// A score, and the interval that would hold its value on all such data in 95 of 100 samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The score on the sample.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Estimate {
    /// The share of `hits` among `count`, with Wilson's interval. The bootstrap's would be empty at 100 %.
    pub fn of_share(hits: usize, count: usize) -> Self {
        let count = count as f64;
        let value = hits as f64 / count;
        let pull = Z * Z / count;
        let centre = (value + pull / 2.0) / (1.0 + pull);
        let reach = Z * (value * (1.0 - value) / count + pull / (4.0 * count)).sqrt() / (1.0 + pull);
        Self { value, low: (centre - reach).clamp(0.0, value), high: (centre + reach).clamp(value, 1.0) }
    }

    /// The mean of one or more `values`, with the bootstrap's interval.
    ///
    /// # Panics
    /// If there are none.
    pub fn of_mean(values: &[f64]) -> Self {
        let [mean] = bootstrap(values, |resample| [resample.sum::<f64>() / values.len() as f64]);
        mean
    }

    /// A share as `91.2 % (87.1 to 94.0)`.
    pub fn in_per_cent(self) -> String {
        format!("{:.1} % ({:.1} to {:.1})", 100.0 * self.value, 100.0 * self.low, 100.0 * self.high)
    }
}

impl Display for Estimate {
    /// `0.912 (0.871 to 0.940)`
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, low, high } = *self;
        let decimals = super::decimals(low.abs().max(high.abs()), 3);
        write!(formatter, "{value:.decimals$} ({low:.decimals$} to {high:.decimals$})")
    }
}

/// The `scores` of `samples`, with percentile intervals of the bootstrap. The resamples are always the same. An
/// interval is widened to hold its score, since resampling raises a calibration error.
pub(super) fn bootstrap<T: Sync, const N: usize>(
    samples: &[T],
    scores: impl Fn(&mut dyn Iterator<Item = &T>) -> [f64; N] + Sync,
) -> [Estimate; N] {
    let resamples = (DRAWS / samples.len()).clamp(FEWEST_RESAMPLES, MOST_RESAMPLES);
    let resampled = Vec::from_par_iter((0..resamples).into_par_iter().map(|number| {
        let mut generator = ChaCha8Rng::seed_from_u64(number as u64);
        scores(&mut (0..samples.len()).map(|_| &samples[generator.random_range(0..samples.len())]))
    }));
    let values = scores(&mut samples.iter());
    std::array::from_fn(|score| {
        let mut sorted = Vec::from_iter(resampled.iter().map(|scores| scores[score]));
        sorted.sort_by(f64::total_cmp);
        let tail = resamples / 40;
        let value = values[score];
        Estimate { value, low: sorted[tail].min(value), high: sorted[resamples - 1 - tail].max(value) }
    })
}
