//! The corruptions against OpenCV, SciPy, scikit-image and Pillow (scripts/make_corruption_fixtures.py), and
//! against their distributions.

use adversarial::Result;
use adversarial::corruption::Corruption::*;
use adversarial::corruption::{Benchmark, Image, Severity};

const FIXTURE: &[u8] = include_bytes!("../fixtures/corruptions.bin");

fn severities() -> impl Iterator<Item = Severity> {
    let of = |benchmark| (1..=5).map(move |level| Severity::new(level, benchmark).unwrap());
    of(Benchmark::Cifar).chain(of(Benchmark::ImageNet))
}

#[test]
fn the_deterministic_ones_match_their_definitions() -> Result<()> {
    let mut images = FIXTURE.chunks(3 * 32 * 32);
    let clean = Image::new(images.next().unwrap().to_vec(), [3, 32, 32])?;
    for corruption in [DefocusBlur, ZoomBlur, Brightness, Contrast, Pixelate, JpegCompression] {
        for (severity, expected) in severities().zip(&mut images) {
            let found = corruption.apply(&clean, severity, 0);
            let largest = found.pixels().iter().zip(expected).map(|(a, b)| a.abs_diff(*b)).max().unwrap();
            // Floats that lie at a whole level may be rounded down either way.
            let allowed = u8::from(![Pixelate, JpegCompression].contains(&corruption));
            assert!(largest <= allowed, "{corruption:?} at {severity:?} is off by {largest}");
        }
    }
    Ok(())
}

#[test]
fn the_random_ones_have_their_moments() -> Result<()> {
    let grey = Image::new(vec![102; 3 * 100 * 100], [3, 100, 100])?;
    let deviations = [0.04, 0.06, 0.08, 0.09, 0.1, 0.08, 0.12, 0.18, 0.26, 0.38];
    let photons = [500.0, 250.0, 100.0, 75.0, 50.0, 60.0, 25.0, 12.0, 5.0, 3.0];
    let shares = [0.01, 0.02, 0.03, 0.05, 0.07, 0.03, 0.06, 0.09, 0.17, 0.27];
    for (place, severity) in severities().enumerate() {
        // Each as values with their weights, before they are clipped and rounded down.
        let normal = (-600..=600)
            .map(|step| f64::from(step) / 100.0)
            .map(|z| (0.4 + deviations[place] * z, (-z * z / 2.0).exp()));
        let poisson = (0..1000).scan(1.0, |weight, count| {
            *weight *= if count > 0 { 0.4 * photons[place] / f64::from(count) } else { 1.0 };
            Some((f64::from(count) / photons[place], *weight))
        });
        let specks = vec![(0.0, shares[place] / 2.0), (1.0, shares[place] / 2.0), (0.4, 1.0 - shares[place])];
        for (corruption, law) in
            [(GaussianNoise, normal.collect()), (ShotNoise, poisson.collect()), (ImpulseNoise, specks)]
        {
            let levels =
                law.iter().map(|(value, weight)| ((255.0 * value + 1e-9).floor().clamp(0.0, 255.0), *weight));
            let [mean, deviation] = moments(levels);
            let found = corruption.apply(&grey, severity, 1);
            let [found_mean, found_deviation] =
                moments(found.pixels().iter().map(|level| (f64::from(*level), 1.0)));
            let is_near = (found_mean - mean).abs() < 0.025 * deviation
                && (found_deviation / deviation - 1.0).abs() < 0.08;
            assert!(
                is_near,
                "{corruption:?} at {severity:?}: {found_mean} ± {found_deviation}, not {mean} ± {deviation}"
            );
        }
    }
    Ok(())
}

fn moments(weighted: impl Iterator<Item = (f64, f64)> + Clone) -> [f64; 2] {
    let [total, sum, squares] = [0, 1, 2]
        .map(|power| weighted.clone().map(|(value, weight)| weight * value.powi(power)).sum::<f64>());
    [sum / total, (squares / total - (sum / total).powi(2)).sqrt()]
}

#[test]
fn any_shape_of_a_flat_image_stays_flat_under_the_blurs_and_the_codecs() -> Result<()> {
    for shape in [[1, 1, 1], [1, 28, 28], [3, 2, 37], [3, 70, 9]] {
        let flat = Image::new(vec![128; shape.iter().product()], shape)?;
        for corruption in [DefocusBlur, ZoomBlur, Contrast, Pixelate, JpegCompression] {
            for severity in severities() {
                // The authors' widest discs do not quite sum to 1.
                let found = corruption.apply(&flat, severity, 0);
                assert!(
                    found.pixels().iter().all(|level| level.abs_diff(128) <= 2),
                    "{corruption:?} of {shape:?} at {severity:?}"
                );
            }
        }
    }
    assert!(Image::new(vec![0; 8], [2, 2, 2]).is_err() && Severity::new(6, Benchmark::Cifar).is_err());
    Ok(())
}
