//! The innermost loop of every matrix kernel: a block of a product, held in registers.

use std::hint::black_box;

use crate::simd::{self, Lanes};

/// A stream of prefetches that rides along with the arithmetic, one per step of a tile.
#[derive(Clone, Copy)]
pub struct Lookahead {
    /// The next address to fetch. Any address will do.
    pub next: *const u8,
    /// How far each step moves it.
    pub bytes_per_step: usize,
}

/// The operands of a tile. Row `k` of `b` is at `b + k·b_stride`.
#[derive(Clone, Copy)]
pub struct Tile {
    /// The length of the sums.
    pub depth: usize,
    /// The left operand, read one float at a time.
    pub a: *const f32,
    /// Floats between rows of `a`, or between its columns if it is stored by columns.
    pub a_stride: usize,
    /// The right operand, read in vectors.
    pub b: *const f32,
    /// Floats between rows of `b`.
    pub b_stride: usize,
}

impl Tile {
    /// `ROWS` rows and `VECTORS` vectors of the product `a·b`. Each sum runs in the order of `k`,
    /// so a value does not depend on the shape of the tile that computes it.
    ///
    /// # Safety
    /// `ROWS × depth` floats of `a` and `depth × VECTORS` vectors of `b` must be readable.
    #[inline(always)]
    pub unsafe fn product<S: Lanes, const ROWS: usize, const VECTORS: usize, const BY_COLUMNS: bool>(
        self,
        simd: S,
        mut ahead: Option<&mut Lookahead>,
    ) -> [[S::Vector; VECTORS]; ROWS] {
        let mut rows = [self.a; ROWS];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(if BY_COLUMNS { i } else { i * self.a_stride });
        }
        // Seeing the stride, LLVM would walk from row to row in each step: a chain of dependent
        // additions that takes longer than the arithmetic.
        let rows = if BY_COLUMNS { rows } else { black_box(rows) };
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        for k in 0..self.depth {
            let mut right = [simd.splat(0.0); VECTORS];
            for (j, vector) in right.iter_mut().enumerate() {
                // SAFETY: the caller's promise about `b`.
                *vector = unsafe { simd.load(self.b.add(k * self.b_stride + j * S::WIDTH)) };
            }
            if let Some(ahead) = &mut ahead {
                simd::prefetch(ahead.next);
                ahead.next = ahead.next.wrapping_add(ahead.bytes_per_step);
            }
            for (sums, row) in sums.iter_mut().zip(&rows) {
                // SAFETY: the caller's promise about `a`.
                let left = simd.splat(unsafe { *row.add(if BY_COLUMNS { k * self.a_stride } else { k }) });
                for (sum, right) in sums.iter_mut().zip(&right) {
                    *sum = simd.mul_add(left, *right, *sum);
                }
            }
        }
        sums
    }
}
