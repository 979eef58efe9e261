//! The corruptions of light, and of resolution.

use super::{Image, Severity};

pub(super) fn brightness(image: &Image, severity: Severity) -> Vec<f64> {
    let gain = severity.of([0.05, 0.1, 0.15, 0.2, 0.3], [0.1, 0.2, 0.3, 0.4, 0.5]);
    let planes = Vec::from_iter(image.planes());
    // With hue and saturation kept, all of a pixel's channels grow by the factor of the largest.
    let brighter = |(place, own): (usize, &f64)| {
        let largest = planes.iter().fold(0.0, |largest, plane| plane[place].max(largest));
        (largest + gain).min(1.0) * if largest > 0.0 { own / largest } else { 1.0 }
    };
    planes.iter().flat_map(|plane| plane.iter().enumerate().map(brighter)).collect()
}

pub(super) fn contrast(image: &Image, severity: Severity) -> Vec<f64> {
    let kept = severity.of([0.75, 0.5, 0.4, 0.3, 0.15], [0.4, 0.3, 0.2, 0.1, 0.05]);
    let flattened = |plane: Vec<f64>| {
        let mean = plane.iter().sum::<f64>() / plane.len() as f64;
        plane.into_iter().map(move |value| mean + kept * (value - mean))
    };
    image.planes().flat_map(flattened).collect()
}

/// The rows of `len` in `levels`, scaled to `places` by Pillow's box filter, and then transposed.
fn boxed(levels: &[f64], len: usize, places: usize) -> Vec<f64> {
    let step = len as f64 / places as f64;
    let spread = step.max(1.0);
    let column = |place: usize| {
        let centre = (place as f64 + 0.5) * step;
        let near = (centre - spread / 2.0 + 0.5) as usize..((centre + spread / 2.0 + 0.5) as usize).min(len);
        let is_inside = |source: &usize| {
            let offset = (*source as f64 - centre + 0.5) * spread.recip();
            -0.5 < offset && offset <= 0.5
        };
        let sources = Vec::from_iter(near.filter(is_inside));
        let mean = move |row: &[f64]| {
            sources.iter().map(|source| row[*source]).sum::<f64>() / sources.len().max(1) as f64
        };
        levels.chunks(len).map(mean).map(f64::round)
    };
    (0..places).flat_map(column).collect()
}

pub(super) fn pixelate(image: &Image, severity: Severity) -> Vec<f64> {
    let share = severity.of([0.95, 0.9, 0.85, 0.75, 0.65], [0.6, 0.5, 0.4, 0.3, 0.25]);
    let small = image.size.map(|side| ((side as f64 * share) as usize).max(1));
    let scaled = |levels: &[f64], from: [usize; 2], to: [usize; 2]| {
        boxed(&boxed(levels, from[1], to[1]), from[0], to[0])
    };
    let coarse = |plane: &[u8]| {
        let levels = Vec::from_iter(plane.iter().copied().map(f64::from));
        scaled(&scaled(&levels, image.size, small), small, image.size)
    };
    image.pixels.chunks(image.size[0] * image.size[1]).flat_map(coarse).map(|level| level / 255.0).collect()
}
