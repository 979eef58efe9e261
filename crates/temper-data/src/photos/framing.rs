//! Scaling and cropping as a pretrained network's own preprocessing does.
//!
//! Those networks were given Pillow's bicubic scaling, which rounds to bytes after each axis. Doing the same gives
//! the same bytes, which no general scaler does.

use image::RgbImage;
use serde::{Deserialize, Serialize};

/// Pillow's weights are whole multiples of two to the minus this.
const WEIGHT_BITS: u32 = 22;

/// An image is scaled to the smallest size that covers [`cover`](Self::cover), and its middle is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framing {
    /// `[height, width]`. It is at least the size that is kept.
    pub cover: [usize; 2],
    /// Where the middle starts if the margin is odd.
    pub margin: Margin,
}

/// How half of an odd margin is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Margin {
    /// Down, as in transformers.
    Down,
    /// To the even number, as in torchvision and timm.
    ToEven,
}

/// The pixels of a row or column that make one pixel of the result.
struct Window {
    first: usize,
    weights: Vec<i32>,
}

impl Framing {
    /// The middle of the scaled `image`. Only that part is computed, so a panorama costs no more than a square.
    pub(crate) fn apply(self, image: &RgbImage, [height, width]: [usize; 2]) -> RgbImage {
        let own = [image.height(), image.width()].map(|side| side as usize);
        let cover = [self.cover[0].max(height), self.cover[1].max(width)];
        let scaled = if own[0] * cover[1] <= own[1] * cover[0] {
            [cover[0], cover[0] * own[1] / own[0]]
        } else {
            [cover[1] * own[0] / own[1], cover[1]]
        };
        let rows = self.windows(own[0], scaled[0], height);
        let columns = self.windows(own[1], scaled[1], width);

        let top = rows[0].first;
        let bottom = rows[height - 1].first + rows[height - 1].weights.len();
        let mut narrowed = Vec::with_capacity((bottom - top) * 3 * width);
        for row in image.chunks_exact(3 * own[1]).take(bottom).skip(top) {
            for column in &columns {
                let mut sums = [0; 3];
                for (pixel, weight) in row.as_chunks::<3>().0[column.first..].iter().zip(&column.weights) {
                    (0..3).for_each(|channel| sums[channel] += i32::from(pixel[channel]) * weight);
                }
                narrowed.extend(sums.map(rounded));
            }
        }
        let mut framed = Vec::with_capacity(height * 3 * width);
        for row in &rows {
            let mut sums = vec![0; 3 * width];
            for (source, weight) in narrowed.chunks_exact(3 * width).skip(row.first - top).zip(&row.weights) {
                sums.iter_mut().zip(source).for_each(|(sum, level)| *sum += i32::from(*level) * weight);
            }
            framed.extend(sums.into_iter().map(rounded));
        }
        RgbImage::from_raw(width as u32, height as u32, framed).expect("each pixel has three bytes")
    }

    /// The windows of the `kept` middle places, when `own` pixels are scaled to `scaled`.
    fn windows(self, own: usize, scaled: usize, kept: usize) -> Vec<Window> {
        let margin = (scaled - kept) as f64 / 2.0;
        let start = if self.margin == Margin::Down { margin.floor() } else { margin.round_ties_even() };
        let step = own as f64 / scaled as f64;
        let spread = step.max(1.0);
        let window = |place: usize| {
            let centre = (start + place as f64 + 0.5) * step;
            let first = (centre - 2.0 * spread + 0.5) as usize;
            let end = ((centre + 2.0 * spread + 0.5) as usize).min(own);
            let weights = (first..end).map(|source| cubic((source as f64 + 0.5 - centre) / spread));
            let total: f64 = weights.clone().sum();
            let whole = |weight: f64| (weight / total * f64::from(1 << WEIGHT_BITS)).round() as i32;
            Window { first, weights: weights.map(whole).collect() }
        };
        (0..kept).map(window).collect()
    }
}

/// The Catmull-Rom filter.
fn cubic(offset: f64) -> f64 {
    match offset.abs() {
        near @ ..1.0 => (1.5 * near - 2.5) * near * near + 1.0,
        far @ ..2.0 => ((-0.5 * far + 2.5) * far - 4.0) * far + 2.0,
        _ => 0.0,
    }
}

fn rounded(sum: i32) -> u8 {
    ((sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS).clamp(0, 255) as u8
}
