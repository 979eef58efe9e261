//! What saving as a JPEG loses, with the roundings of libjpeg as Pillow calls it. Other codecs round otherwise, which
//! at these qualities moves whole blocks by several levels.

use super::{Image, Severity};

/// The standard's tables of steps, for brightness and for colour (ITU-T T.81, annex K).
#[rustfmt::skip]
const STEPS: [[i32; 64]; 2] = [
    [
        16, 11, 10, 16, 24, 40, 51, 61,      12, 12, 14, 19, 26, 58, 60, 55,
        14, 13, 16, 24, 40, 57, 69, 56,      14, 17, 22, 29, 51, 87, 80, 62,
        18, 22, 37, 56, 68, 109, 103, 77,    24, 35, 55, 64, 81, 104, 113, 92,
        49, 64, 78, 87, 103, 121, 120, 101,  72, 92, 95, 98, 112, 100, 103, 99,
    ],
    [
        17, 18, 24, 47, 99, 99, 99, 99,  18, 21, 26, 66, 99, 99, 99, 99,
        24, 26, 56, 99, 99, 99, 99, 99,  47, 66, 99, 99, 99, 99, 99, 99,
        99, 99, 99, 99, 99, 99, 99, 99,  99, 99, 99, 99, 99, 99, 99, 99,
        99, 99, 99, 99, 99, 99, 99, 99,  99, 99, 99, 99, 99, 99, 99, 99,
    ],
];

/// The first half of each cosine of the DCT, times √8 · 2¹³.
const COSINES: [[i32; 4]; 8] = [
    [8192, 8192, 8192, 8192],
    [11363, 9633, 6437, 2260],
    [10703, 4433, -4433, -10703],
    [9633, -2259, -11362, -6436],
    [8192, -8192, -8192, 8192],
    [6437, -11362, 2261, 9633],
    [4433, -10704, 10704, -4433],
    [2260, -6436, 9633, -11363],
];

/// Y, Cb and Cr from red, green and blue, times 2¹⁶, with what is added before the rest is cut off.
const TO_YCC: [([i32; 3], i32); 3] = [
    ([19595, 38470, 7471], 1 << 15),
    ([-11059, -21709, 32768], (257 << 15) - 1),
    ([32768, -27439, -5329], (257 << 15) - 1),
];
/// What Cb and Cr add to red, green and blue, times 2¹⁶.
const TO_RGB: [[i32; 2]; 3] = [[0, 91881], [-22554, -46802], [116_130, 0]];

struct Plane {
    levels: Vec<i32>,
    size: [usize; 2],
}

impl Plane {
    fn new(size: [usize; 2], level: impl Fn(usize, usize) -> i32) -> Self {
        Self { levels: (0..size[0] * size[1]).map(|at| level(at / size[1], at % size[1])).collect(), size }
    }

    /// The last row and column go on for ever.
    fn at(&self, y: usize, x: usize) -> i32 {
        self.levels[y.min(self.size[0] - 1) * self.size[1] + x.min(self.size[1] - 1)]
    }

    fn halved(&self) -> Self {
        let sum = |y: usize, x: usize| {
            (0..4).map(|corner| self.at(2 * y + corner / 2, 2 * x + corner % 2)).sum::<i32>()
        };
        Self::new(self.size.map(|side| side.div_ceil(2)), |y, x| (sum(y, x) + 1 + x as i32 % 2) >> 2)
    }

    /// Each pixel takes three quarters from the nearer one along each axis.
    fn doubled(&self, size: [usize; 2]) -> Self {
        let farther = |place: usize| {
            if place.is_multiple_of(2) { (place / 2).saturating_sub(1) } else { place / 2 + 1 }
        };
        let column = |y: usize, x: usize| 3 * self.at(y / 2, x) + self.at(farther(y), x);
        Self::new(size, |y, x| (3 * column(y, x / 2) + column(y, farther(x)) + 8 - x as i32 % 2) >> 4)
    }

    /// With the cosines of each block of 8 × 8 rounded to whole `steps`.
    fn quantized(&self, steps: [i32; 64]) -> Self {
        let across = self.size[1].div_ceil(8);
        let block = |number: usize| {
            let levels = std::array::from_fn(|at| {
                self.at(number / across * 8 + at / 8, number % across * 8 + at % 8) - 128
            });
            let amounts = pass(pass(levels, cosine, 11), cosine, 15);
            let transposed = std::array::from_fn(|at| {
                let at = at % 8 * 8 + at / 8;
                (amounts[at].abs() + 4 * steps[at]) / (8 * steps[at]) * steps[at] * amounts[at].signum()
            });
            let inverse = |place, frequency| cosine(frequency, place);
            pass(pass(transposed, inverse, 11), inverse, 18)
        };
        let blocks = Vec::from_iter((0..self.size[0].div_ceil(8) * across).map(block));
        Self::new(self.size, |y, x| (blocks[y / 8 * across + x / 8][x % 8 * 8 + y % 8] + 128).clamp(0, 255))
    }
}

fn cosine(frequency: usize, place: usize) -> i32 {
    let sign = if place < 4 || frequency.is_multiple_of(2) { 1 } else { -1 };
    sign * COSINES[frequency][place.min(7 - place)]
}

/// Multiplies each row of `block` by `matrix`, rounds off so many `bits`, and transposes the result.
fn pass(block: [i32; 64], matrix: impl Fn(usize, usize) -> i32, bits: u32) -> [i32; 64] {
    std::array::from_fn(|at| {
        let sum: i64 =
            (0..8).map(|term| i64::from(matrix(at / 8, term)) * i64::from(block[at % 8 * 8 + term])).sum();
        ((sum + (1 << (bits - 1))) >> bits) as i32
    })
}

pub(super) fn compress(image: &Image, severity: Severity) -> Vec<f64> {
    let quality = severity.of([80, 65, 58, 50, 40], [25, 18, 15, 10, 7]);
    let per_cent = if quality < 50 { 5000 / quality } else { 200 - 2 * quality };
    let [of_brightness, of_colour] =
        STEPS.map(|steps| steps.map(|step| ((step * per_cent + 50) / 100).clamp(1, 255)));
    let [height, width] = image.size;
    let level = |channel: usize, y: usize, x: usize| {
        i32::from(image.pixels[(channel % image.channels * height + y) * width + x])
    };
    let [brightness, blue, red] = TO_YCC.map(|(weights, offset)| {
        Plane::new(image.size, |y, x| {
            ((0..3).map(|channel| weights[channel] * level(channel, y, x)).sum::<i32>() + offset) >> 16
        })
    });
    let brightness = brightness.quantized(of_brightness);
    let [blue, red] = [blue, red].map(|plane| plane.halved().quantized(of_colour).doubled(image.size));
    let channel = |[of_blue, of_red]: [i32; 2]| {
        let tint = |y, x| (of_blue * (blue.at(y, x) - 128) + of_red * (red.at(y, x) - 128) + (1 << 15)) >> 16;
        Plane::new(image.size, |y, x| brightness.at(y, x) + tint(y, x)).levels
    };
    TO_RGB.into_iter().take(image.channels).flat_map(channel).map(|level| f64::from(level) / 255.0).collect()
}
