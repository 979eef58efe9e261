//! The blurs.

use super::{Image, Severity};

/// The place that `place` mirrors on a side of `len`, without repeating the edge, as OpenCV does.
fn mirrored(place: isize, len: usize) -> usize {
    let period = (2 * len as isize - 2).max(1);
    let place = place.rem_euclid(period);
    place.min(period - place) as usize
}

/// The correlation of `plane` with a square `kernel` of an odd side.
fn filtered(plane: &[f64], [height, width]: [usize; 2], kernel: &[f64]) -> Vec<f64> {
    let side = kernel.len().isqrt();
    let reach = side as isize / 2;
    let padded =
        |row: &[f64]| Vec::from_iter((-reach..width as isize + reach).map(|x| row[mirrored(x, width)]));
    let rows = Vec::from_iter(plane.chunks(width).map(padded));
    let mut output = vec![0.0; plane.len()];
    for (y, sums) in (0..).zip(output.chunks_mut(width)) {
        for (tap, weight) in kernel.iter().enumerate().filter(|(_, weight)| **weight > 1e-12) {
            let source = &rows[mirrored(y + (tap / side) as isize - reach, height)][tap % side..];
            sums.iter_mut().zip(source).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    output
}

/// A square kernel with a sum of 1, whose weights follow from their squared distance to the centre.
fn kernel(reach: i32, weight: impl Fn(f64) -> f64) -> Vec<f64> {
    let squares = (-reach..=reach).flat_map(|y| (-reach..=reach).map(move |x| f64::from(x * x + y * y)));
    let total: f64 = squares.clone().map(&weight).sum();
    squares.map(|square| weight(square) / total).collect()
}

pub(super) fn defocus(image: &Image, severity: Severity) -> Vec<f64> {
    let (radius, softness): (f64, f64) = severity.of(
        [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1.0, 0.2), (1.5, 0.1)],
        [(3.0, 0.1), (4.0, 0.5), (6.0, 0.5), (8.0, 0.5), (10.0, 0.5)],
    );
    let disc = kernel(radius.max(8.0) as i32, |square| f64::from(square <= radius * radius));
    let bell =
        kernel(if radius <= 8.0 { 1 } else { 2 }, |square| (-square / (2.0 * softness * softness)).exp());
    let soft_disc = filtered(&disc, [disc.len().isqrt(); 2], &bell);
    image.planes().flat_map(|plane| filtered(&plane, image.size, &soft_disc)).collect()
}

/// For each place along a side of `len`, the two sources of a zoom about its middle and the second's weight.
fn zoom_sources(len: usize, factor: f64) -> Vec<([usize; 2], f64)> {
    let kept = (len as f64 / factor).ceil() as usize;
    let zoomed = (kept as f64 * factor).round_ties_even() as usize;
    let step = (kept - 1) as f64 / (zoomed - 1).max(1) as f64;
    let source = |place: usize| {
        let position = ((len - kept) / 2) as f64 + ((zoomed - len) / 2 + place) as f64 * step;
        ([position as usize, (position as usize + 1).min(len - 1)], position.fract())
    };
    (0..len).map(source).collect()
}

pub(super) fn zoom(image: &Image, severity: Severity) -> Vec<f64> {
    // The number of zooms from a factor of 1 on, and the step from one to the next.
    let (count, step) = severity.of(
        [(7, 0.01), (12, 0.01), (16, 0.01), (21, 0.01), (26, 0.01)],
        [(12, 0.01), (16, 0.01), (11, 0.02), (13, 0.02), (11, 0.03)],
    );
    let [height, width] = image.size;
    let blurred = |plane: Vec<f64>| {
        let mut sums = plane.clone();
        // The step is rounded as in NumPy's `arange`, which decides the sizes where they are on the edge.
        for factor in (0..count).map(|zoom| 1.0 + f64::from(zoom) * ((1.0 + step) - 1.0)) {
            let columns = zoom_sources(width, factor);
            for (sums, (rows, down)) in sums.chunks_mut(width).zip(zoom_sources(height, factor)) {
                for (sum, ([left, right], across)) in sums.iter_mut().zip(&columns) {
                    let [upper, lower] = rows.map(|y| {
                        plane[y * width + left] * (1.0 - across) + plane[y * width + right] * across
                    });
                    *sum += upper * (1.0 - down) + lower * down;
                }
            }
        }
        sums.into_iter().map(move |sum| sum / f64::from(count + 1))
    };
    image.planes().flat_map(blurred).collect()
}
