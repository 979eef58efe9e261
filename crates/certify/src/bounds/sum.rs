//! Linear operations in which each value has a few terms of its own.

use temper_graph::program::Taps;
use temper_nets::ops::ConvShape;

use super::product::window;

/// They are laid out as the graph's operations of the same names.
pub(super) enum Sum {
    Scale {
        scale: Vec<f64>,
        shift: Vec<f64>,
    },
    /// The first input, and the second with this sign.
    Pair {
        sign: f64,
    },
    Along {
        taps: Taps,
        inner: usize,
    },
    Swap {
        first: usize,
        second: usize,
        inner: usize,
    },
    Concat(Vec<usize>),
    Depthwise {
        shape: ConvShape,
        weight: Vec<f64>,
        bias: Vec<f64>,
    },
    /// Constant matrices times the input's. `dims` are `[rows, depth, cols]`, and `steps` lead to the input's next row
    /// and column.
    FromLeft {
        weight: Vec<f64>,
        dims: [usize; 3],
        steps: [usize; 2],
    },
}

/// A value of one of a step's inputs, times a weight.
pub(super) struct Term {
    pub input: usize,
    pub place: usize,
    pub weight: f64,
}

#[inline(always)]
pub(super) fn sources_along(
    taps: &Taps,
    inner: usize,
    place: usize,
) -> impl Iterator<Item = (usize, f64)> + Clone {
    let line = place / inner;
    let start = line / taps.places() * taps.sources * inner + place % inner;
    taps.of(line % taps.places())
        .iter()
        .map(move |(source, weight)| (start + source * inner, f64::from(*weight)))
}

impl Sum {
    /// Adds the terms of the value at `place` to `terms`, and returns its constant.
    #[inline(always)]
    pub fn terms(&self, place: usize, terms: &mut Vec<Term>) -> f64 {
        let of_first = |(place, weight)| Term { input: 0, place, weight };
        match self {
            Self::Scale { scale, shift } => {
                terms.push(of_first((place, scale[place % scale.len()])));
                return shift[place % scale.len()];
            }
            Self::Pair { sign } => {
                terms.extend([of_first((place, 1.0)), Term { input: 1, place, weight: *sign }])
            }
            Self::Along { taps, inner } => terms.extend(sources_along(taps, *inner, place).map(of_first)),
            Self::Swap { first, second, inner } => {
                let line = place / inner;
                let block = line / (first * second);
                let source = (block * first + line % first) * second + line / first % second;
                terms.push(of_first((source * inner + place % inner, 1.0)));
            }
            Self::Concat(runs) => {
                let period = runs.iter().sum::<usize>();
                let mut offset = place % period;
                let mut input = 0;
                while offset >= runs[input] {
                    offset -= runs[input];
                    input += 1;
                }
                terms.push(Term { input, place: place / period * runs[input] + offset, weight: 1.0 });
            }
            Self::Depthwise { shape, weight, bias } => {
                let channel = place % shape.inputs;
                let filter = &weight[channel * shape.taps[0] * shape.taps[1]..];
                let taps = window(shape, place / shape.inputs);
                terms
                    .extend(taps.map(|(pixel, tap)| of_first((pixel * shape.inputs + channel, filter[tap]))));
                return bias[channel];
            }
            Self::FromLeft { weight, dims: [rows, depth, cols], steps } => {
                let row = place / cols;
                let start = row / rows * depth * cols + place % cols * steps[1];
                let weights = weight[row * depth..][..*depth].iter().enumerate();
                terms.extend(weights.map(|(term, weight)| of_first((start + term * steps[0], *weight))));
            }
        }
        0.0
    }
}
