//! Moving a weight, `[outputs, inputs, 3, 3]`, into the Winograd domain, and its gradient back.

use std::ops::Range;

use temper_kernels::gemm::MatricesMut;
use temper_kernels::simd::{self, Lanes, MAX_WIDTH, Vectorized};
use temper_kernels::{Buffer, threads};

use super::lines::{Filter, FilterGradient, Line};
use super::{Convolution, POINTS, points_layout};

const TAPS: usize = 9;

/// A matrix `[inputs, outputs]` for each point or, if `reversed`, `[outputs, inputs]` of the
/// filters turned by half a circle.
pub(super) fn transform(conv: &Convolution, weight: &[f32], reversed: bool) -> Buffer {
    let [rows, cols] = if reversed { [conv.outputs, conv.inputs] } else { [conv.inputs, conv.outputs] };
    let layout = points_layout(rows, cols);
    let mut points = Buffer::dirty(POINTS * layout.strides[0]);
    let share = rows.div_ceil(threads::worth(32 * points.len()));
    threads::for_each(
        MatricesMut::new(&mut points, layout).into_parts([POINTS, share, cols]),
        |([_, rows, _], points)| {
            conv.isa.run(Transform { weight, inputs: conv.inputs, reversed, rows, cols, points });
        },
    );
    points
}

struct Transform<'a> {
    weight: &'a [f32],
    inputs: usize,
    reversed: bool,
    rows: Range<usize>,
    cols: usize,
    points: MatricesMut<'a>,
}

impl Vectorized for Transform<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(mut self, simd: S) {
        let [row_step, col_step] =
            if self.reversed { [self.inputs * TAPS, TAPS] } else { [TAPS, self.inputs * TAPS] };
        let mut taps = [0.0; TAPS * MAX_WIDTH];
        for (offset, row) in self.rows.enumerate() {
            for col in (0..self.cols).step_by(S::WIDTH) {
                simd::transpose(
                    simd,
                    [S::WIDTH, TAPS],
                    (&self.weight[row * row_step + col * col_step..], col_step),
                    (&mut taps, S::WIDTH),
                );
                let mut filter = [[simd.splat(0.0); 3]; 3];
                for (tap, value) in filter.as_flattened_mut().iter_mut().enumerate() {
                    *value = simd.load_some(
                        &taps[if self.reversed { TAPS - 1 - tap } else { tap } * S::WIDTH..][..S::WIDTH],
                    );
                }
                for (point, value) in Filter::on_both_sides(simd, filter).as_flattened().iter().enumerate() {
                    simd.store_some(&mut self.points.row(point, offset)[col..col + S::WIDTH], *value);
                }
            }
        }
    }
}

/// The weight's gradient, from partial sums that each hold a matrix `[outputs, inputs]` for each point.
pub(super) fn gradient(conv: &Convolution, partial_sums: &[Buffer]) -> Buffer {
    let len = conv.inputs * TAPS;
    let mut gradient = Buffer::dirty(conv.outputs * len);
    let share = conv.outputs.div_ceil(threads::worth(128 * gradient.len()));
    threads::for_each(gradient.chunks_mut(share * len).enumerate(), |(part, filters)| {
        conv.isa.run(Gather { conv, partial_sums, first_output: part * share, filters });
    });
    gradient
}

struct Gather<'a> {
    conv: &'a Convolution,
    partial_sums: &'a [Buffer],
    first_output: usize,
    filters: &'a mut [f32],
}

impl Vectorized for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        // The sums of this many filters are added up point by point, so that memory is read in order.
        const BLOCK: usize = 512;
        let (point_stride, first) = (
            points_layout(self.conv.outputs, self.conv.inputs).strides[0],
            self.first_output * self.conv.inputs,
        );
        let (mut totals, mut taps) = (vec![[0.0; BLOCK + MAX_WIDTH]; POINTS], [0.0; TAPS * MAX_WIDTH]);
        for (block, filters) in self.filters.chunks_mut(BLOCK * TAPS).enumerate() {
            for (point, total) in totals.iter_mut().enumerate() {
                let range = |start: usize| start..start + filters.len() / TAPS;
                let range = range(point * point_stride + first + block * BLOCK);
                total[..range.len()].copy_from_slice(&self.partial_sums[0][range.clone()]);
                for sum in &self.partial_sums[1..] {
                    for (total, term) in total.iter_mut().zip(&sum[range.clone()]) {
                        *total += term;
                    }
                }
            }
            for (vector, filters) in filters.chunks_mut(S::WIDTH * TAPS).enumerate() {
                let mut square = [[simd.splat(0.0); 6]; 6];
                for (value, total) in square.as_flattened_mut().iter_mut().zip(&totals) {
                    *value = simd.load_some(&total[vector * S::WIDTH..][..S::WIDTH]);
                }
                for (tap, value) in
                    FilterGradient::on_both_sides(simd, square).as_flattened().iter().enumerate()
                {
                    simd.store_some(&mut taps[tap * S::WIDTH..][..S::WIDTH], *value);
                }
                simd::transpose(simd, [TAPS, S::WIDTH], (&taps, S::WIDTH), (filters, TAPS));
            }
        }
    }
}
