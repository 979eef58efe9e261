//! Batched `f32` matrix products, tuned for the many small matrices of a network's layers.
//!
//! Operands are read where they lie whenever that pays, and the next matrix is fetched behind this
//! one's arithmetic. A value of the result depends only on its row of `a` and its column of `b`, bit
//! for bit, so callers may share out the work as they like.

mod halved;
mod packed;
mod panel;
mod view;

pub use halved::Halved;
pub use packed::Packed;
use panel::{Panel, Target};
use view::spans;
pub use view::{Layout, Matrices, MatricesMut};

use crate::simd::{self, Isa, Lanes, MAX_WIDTH, Vectorized};
use crate::tile::{Lookahead, Tile};
use crate::with_scratch;

/// Terms summed in registers before the result is updated.
const BLOCK_DEPTH: usize = 256;
/// Rows of `a` that stay in the second-level cache together.
const BLOCK_ROWS: usize = 288;
/// From this many rows on, copying operands into compact form pays even where it is not needed.
const PACK_FROM_ROWS: usize = 64;
/// The stride of a packed, transposed block of `a`. It is an odd number of cache lines.
const PACKED_A_STRIDE: usize = BLOCK_ROWS + 16;
/// How far ahead small matrices are fetched: enough to hide the way from a distant core.
const LOOKAHEAD_FLOATS: usize = 2048;
/// A matrix that is at home in the second-level cache.
const SMALL_FLOATS: usize = 32 * 1024;
/// The widest panel.
const PACKED_B_STRIDE: usize = 4 * MAX_WIDTH;

/// One batched product `c = a·b`, with `c`: `[batch, m, n]`, `a`: `[batch, m, k]`, `b`: `[batch, k, n]`.
pub struct Product<'a> {
    c: MatricesMut<'a>,
    a: Matrices<'a>,
    b: Matrices<'a>,
    first: usize,
    reversed: bool,
    accumulate: bool,
    /// Whether `b` lies as [`Packed`] has it.
    is_b_packed: bool,
}

impl<'a> Product<'a> {
    /// The product, not yet computed.
    ///
    /// # Panics
    /// If the shapes do not agree.
    pub fn new(c: MatricesMut<'a>, a: Matrices<'a>, b: Matrices<'a>) -> Self {
        let ([batch, m, n], k) = (c.layout.dims, a.dims()[2]);
        assert!(a.dims() == [batch, m, k] && b.dims() == [batch, k, n], "the shapes of a product disagree");
        Self { c, a, b, first: 0, reversed: false, accumulate: false, is_b_packed: false }
    }

    /// Adds to `c` if `accumulate` holds, instead of overwriting it.
    pub fn accumulating(self, accumulate: bool) -> Self {
        Self { accumulate, ..self }
    }

    /// Takes the matrices in a cycle from number `first`, or in just the reverse of that order.
    ///
    /// Threads that multiply by the same `b` should start far apart. Where cores share no cache, a
    /// freshly written line moves to whoever reads it, and two readers at once fight over it.
    pub fn in_order(self, first: usize, reversed: bool) -> Self {
        Self { first, reversed, ..self }
    }

    /// Cuts the product into at most `count` like parts, for as many threads.
    pub fn split(self, count: usize) -> Vec<Self> {
        let ([batch, m, n], k) = (self.c.layout.dims, self.a.dims()[2]);
        let size = match () {
            () if batch.is_multiple_of(count) || batch >= 4 * count => [batch.div_ceil(count), m, n],
            // Whole rows stay with the thread that streams over them next, which is worth reading a small `b` twice.
            () if m >= n || (k * n <= SMALL_FLOATS && m >= 8 * count) => [batch, m.div_ceil(count), n],
            () => [batch, m, n.div_ceil(count).next_multiple_of(PACKED_B_STRIDE)],
        };
        let part = |([batch, rows, cols], c): ([std::ops::Range<usize>; 3], _)| {
            Self::new(c, self.a.part([batch.clone(), rows, 0..k]), self.b.part([batch, 0..k, cols]))
                .accumulating(self.accumulate)
        };
        self.c.into_parts(size).into_iter().map(part).collect()
    }

    /// Computes it on this thread.
    pub fn compute(self, isa: Isa) {
        let depth = self.a.dims()[2].min(BLOCK_DEPTH);
        with_scratch(depth * (PACKED_B_STRIDE + PACKED_A_STRIDE), |scratch| {
            let (packed_b, packed_a) = scratch.split_at_mut(depth * PACKED_B_STRIDE);
            isa.run(Work { product: self, packed_a, packed_b });
        });
    }
}

struct Work<'a> {
    product: Product<'a>,
    packed_a: &'a mut [f32],
    packed_b: &'a mut [f32],
}

impl Vectorized for Work<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        let Self {
            product: Product { c, a, b, first, reversed, accumulate, is_b_packed },
            packed_a,
            packed_b,
        } = self;
        let ([batch, m, n], k, width) = (c.layout.dims, a.dims()[2], Panel::<S>::WIDTH);
        let ([a_step, a_stride], [b_step, b_stride], [c_step, c_stride]) =
            (a.stored.strides, b.stored.strides, c.layout.strides);
        let offset = |transposed, stride, [row, col]: [usize; 2]| {
            if transposed { col * stride + row } else { row * stride + col }
        };

        // Full and last blocks of rows, by full and last panels.
        let last = |len: usize, step: usize| (len - 1) % step + 1;
        let panels = [m.min(BLOCK_ROWS), last(m, BLOCK_ROWS)]
            .map(|rows| [width, last(n, width)].map(|cols| Panel::new(rows, cols, a.transposed)));
        // The next `b` is fetched if it is one piece of memory, as weights are.
        let steps = k * n.div_ceil(width) * m.div_ceil(BLOCK_ROWS) * panels[0][usize::from(n <= width)].tiles;
        let bytes_per_step =
            if b_stride == b.stored.dims[2] { (size_of::<f32>() * k * n).div_ceil(steps).min(64) } else { 0 };

        let distance = LOOKAHEAD_FLOATS.div_ceil(k * n);
        let matrix_at = |turn: usize| (first + if reversed { batch - 1 - turn } else { turn }) % batch;

        for turn in 0..batch {
            let matrix = matrix_at(turn);
            let (a_values, b_values) = (&a.values[matrix * a_step..], &b.values[matrix * b_step..]);
            let upcoming = b.values[matrix_at((turn + distance).min(batch - 1)) * b_step..].as_ptr();
            let mut ahead = Lookahead { next: upcoming.cast(), bytes_per_step };
            for rows in spans(m, BLOCK_ROWS) {
                let tall = rows.len() >= PACK_FROM_ROWS;
                for terms in spans(k, BLOCK_DEPTH) {
                    let mut left =
                        (&a_values[offset(a.transposed, a_stride, [rows.start, terms.start])..], a_stride);
                    if a.transposed && tall {
                        copy_rows(simd, [terms.len(), rows.len()], left, (packed_a, PACKED_A_STRIDE));
                        left = (packed_a, PACKED_A_STRIDE);
                    }
                    for cols in spans(n, width) {
                        let mut right = (
                            &b_values[offset(b.transposed, b_stride, [terms.start, cols.start])..],
                            b_stride,
                        );
                        // Lanes past the last column may hold anything, if only they can be read.
                        let padded = cols.len().next_multiple_of(S::WIDTH);
                        if is_b_packed {
                            right = (
                                &b_values[cols.start * k + terms.start * width..][..terms.len() * width],
                                width,
                            );
                        } else if b.transposed {
                            simd::transpose(simd, [cols.len(), terms.len()], right, (packed_b, padded));
                            right = (packed_b, padded);
                        } else if tall || (terms.len() - 1) * b_stride + padded > right.0.len() {
                            copy_rows(simd, [terms.len(), cols.len()], right, (packed_b, padded));
                            right = (packed_b, padded);
                        }
                        let start =
                            c.start.wrapping_add(matrix * c_step + rows.start * c_stride + cols.start);
                        let target = Target {
                            start,
                            stride: c_stride,
                            cols: cols.len(),
                            accumulate: accumulate || terms.start > 0,
                        };
                        let tile = Tile {
                            depth: terms.len(),
                            a: left.0.as_ptr(),
                            a_stride: left.1,
                            b: right.0.as_ptr(),
                            b_stride: right.1,
                        };
                        // SAFETY: the panel was made for these rows and columns, which lie within the
                        // checked views, and `right` was just made sure to hold whole vectors.
                        unsafe {
                            panels[usize::from(rows.end == m)][usize::from(cols.end == n)]
                                .compute(simd, target, tile, &mut ahead)
                        };
                    }
                }
            }
        }
    }
}

/// Copies a matrix, with zeros up to a whole number of vectors in each row.
#[inline(always)]
fn copy_rows<S: Lanes>(
    simd: S,
    [rows, cols]: [usize; 2],
    (from, from_stride): (&[f32], usize),
    (to, to_stride): (&mut [f32], usize),
) {
    let whole = cols / S::WIDTH * S::WIDTH;
    let padded = cols.next_multiple_of(S::WIDTH);
    assert!(
        simd::holds(from.len(), [rows, cols], from_stride)
            && simd::holds(to.len(), [rows, padded], to_stride)
    );
    for row in 0..rows {
        // SAFETY: the assertion above covers both slices.
        unsafe {
            let (source, target) =
                (from.as_ptr().add(row * from_stride), to.as_mut_ptr().add(row * to_stride));
            for vector in 0..whole / S::WIDTH {
                simd.store(target.add(vector * S::WIDTH), simd.load(source.add(vector * S::WIDTH)));
            }
            if whole < cols {
                simd.store(
                    target.add(whole),
                    simd.load_some(std::slice::from_raw_parts(source.add(whole), cols - whole)),
                );
            }
        }
    }
}
