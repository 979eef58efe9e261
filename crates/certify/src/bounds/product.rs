//! Linear operations in which a group of neighbouring values sums the same inputs, each with weights of its own.

use temper_nets::ops::ConvShape;

use super::intervals::Interval;
use super::steps::widened;

pub(super) struct Product {
    /// Rows of a weight for each value of a group.
    weights: Vec<f64>,
    /// One for each value of a group.
    pub bias: Vec<f64>,
    /// The most inputs of a group.
    pub depth: usize,
    groups: Groups,
}

enum Groups {
    /// Each is a pixel.
    Pixels(ConvShape),
    /// Each is a row, and so many in turn share a matrix.
    Rows(usize),
}

/// The pixels that number `pixel` of the output sees, each with its place in the filter.
#[inline(always)]
pub(super) fn window(shape: &ConvShape, pixel: usize) -> impl Iterator<Item = (usize, usize)> {
    let ConvShape { image, taps, window, .. } = *shape;
    let [height, width] = shape.output();
    let first = pixel / (height * width) * image[0] * image[1];
    let inside = move |axis: usize, position: usize| {
        (0..taps[axis]).filter_map(move |tap| {
            let source = (position * window.stride + tap).checked_sub(window.padding)?;
            (source < image[axis]).then_some((source, tap))
        })
    };
    inside(0, pixel / width % height).flat_map(move |(y, row)| {
        inside(1, pixel % width).map(move |(x, col)| (first + y * image[1] + x, row * taps[1] + col))
    })
}

impl Product {
    /// `weight` is `[outputs, inputs, rows, cols]`.
    pub fn convolution(shape: ConvShape, weight: &[f32], bias: &[f32]) -> Self {
        let taps = shape.taps[0] * shape.taps[1];
        let depth = taps * shape.inputs;
        let of_row = |row: usize| {
            let place = row % shape.inputs * taps + row / shape.inputs;
            weight.chunks(depth).map(move |filter| f64::from(filter[place]))
        };
        let weights = (0..depth).flat_map(of_row).collect();
        Self { weights, bias: widened(bias), depth, groups: Groups::Pixels(shape) }
    }

    /// `weight` is `[inputs, outputs]`.
    pub fn linear(weight: &[f32], bias: &[f32]) -> Self {
        let depth = weight.len() / bias.len();
        Self { weights: widened(weight), bias: widened(bias), depth, groups: Groups::Rows(usize::MAX) }
    }

    /// Each `[rows, depth]` of the input times its own `[depth, cols]` of `values`.
    pub fn matrices(values: &[f64], [rows, depth, cols]: [usize; 3], is_transposed: bool) -> Self {
        let stored = |place: usize| if is_transposed { place % cols * depth + place / cols } else { place };
        let matrices = values.chunks(depth * cols);
        let weights =
            matrices.flat_map(|matrix| (0..matrix.len()).map(|place| matrix[stored(place)])).collect();
        Self { weights, bias: vec![0.0; cols], depth, groups: Groups::Rows(rows) }
    }

    /// Sets `sources` to the places that `group` reads, each with its weights, but for those that are always 0.
    #[inline(always)]
    pub fn sources<'a>(&'a self, group: usize, input: &[Interval], sources: &mut Vec<(usize, &'a [f64])>) {
        sources.clear();
        let width = self.bias.len();
        let mut add_run = |first: usize, first_row: usize, len: usize| {
            let rows = self.weights[first_row * width..].chunks_exact(width);
            sources.extend((first..first + len).zip(rows).filter(|(place, _)| !input[*place].is_zero()));
        };
        match &self.groups {
            Groups::Pixels(shape) => window(shape, group)
                .for_each(|(pixel, tap)| add_run(pixel * shape.inputs, tap * shape.inputs, shape.inputs)),
            Groups::Rows(sharing) => add_run(group * self.depth, group / sharing * self.depth, self.depth),
        }
    }
}
