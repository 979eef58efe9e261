//! The random corruptions.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Poisson, StandardNormal};

use super::{Image, Severity};

fn each(image: &Image, seed: u64, draw: impl Fn(f64, &mut ChaCha8Rng) -> f64) -> Vec<f64> {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    image.planes().flatten().map(|value| draw(value, &mut generator)).collect()
}

pub(super) fn gaussian(image: &Image, severity: Severity, seed: u64) -> Vec<f64> {
    let deviation = severity.of([0.04, 0.06, 0.08, 0.09, 0.1], [0.08, 0.12, 0.18, 0.26, 0.38]);
    each(image, seed, |value, generator| value + deviation * generator.sample::<f64, _>(StandardNormal))
}

pub(super) fn shot(image: &Image, severity: Severity, seed: u64) -> Vec<f64> {
    let photons = severity.of([500.0, 250.0, 100.0, 75.0, 50.0], [60.0, 25.0, 12.0, 5.0, 3.0]);
    // Black has no distribution, and stays black.
    each(image, seed, |value, generator| {
        Poisson::new(value * photons).map_or(0.0, |count| generator.sample(count) / photons)
    })
}

pub(super) fn impulse(image: &Image, severity: Severity, seed: u64) -> Vec<f64> {
    let share = severity.of([0.01, 0.02, 0.03, 0.05, 0.07], [0.03, 0.06, 0.09, 0.17, 0.27]);
    each(image, seed, |value, generator| {
        if generator.random_bool(share) { f64::from(generator.random::<bool>()) } else { value }
    })
}
