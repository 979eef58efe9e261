//! One level of Strassen's algorithm, in Winograd's form: seven products of half the size in place of eight.
//!
//! With weights that many products share, their sums are made once, and what is left is one pass over each of the
//! other two matrices.

use super::{Layout, Matrices, MatricesMut, Packed};
use crate::Buffer;
use crate::simd::Isa;

/// A right-hand matrix `B`, packed as the seven factors that the algorithm needs. They take 7/4 of its space.
///
/// Rows of a product are paired, so each one's rounding depends on the other rows of the same call.
pub struct Halved {
    /// `B₁₁`, `B₂₁`, `B₂₂`, `T₁ = B₁₂ − B₁₁`, `T₂ = B₂₂ − T₁`, `T₃ = B₂₂ − B₁₂` and `B₂₁ − T₂`.
    factors: [Packed; 7],
    /// Half of its rows, and half of its columns.
    half: [usize; 2],
    isa: Isa,
}

impl Halved {
    /// Whether it is possible, and faster than a plain product, for `[rows, depth]` times `[depth, cols]`.
    pub fn pays([rows, depth, cols]: [usize; 3]) -> bool {
        rows >= 96 && [depth, cols].iter().all(|side| *side >= 256 && side.is_multiple_of(2))
    }

    /// Packs the first matrix of `b`.
    ///
    /// # Panics
    /// If a side of it is odd.
    pub fn new(b: Matrices<'_>, isa: Isa) -> Self {
        let [_, depth, cols] = b.dims();
        assert!(depth.is_multiple_of(2) && cols.is_multiple_of(2), "a matrix with an odd side has no halves");
        let half = [depth / 2, cols / 2];
        // The sums are made in the order in which `b` is stored.
        let [lines, len] = if b.transposed { [half[1], half[0]] } else { half };
        let stride = b.stored.strides[1];
        let factor = |combine: [f32; 4]| {
            let mut values = Buffer::dirty(lines * len);
            for (line, sums) in values.chunks_exact_mut(len).enumerate() {
                let quarter = |down: usize, across: usize| {
                    &b.values[(down * lines + line) * stride + across * len..][..len]
                };
                let [b12, b21] = if b.transposed {
                    [quarter(1, 0), quarter(0, 1)]
                } else {
                    [quarter(0, 1), quarter(1, 0)]
                };
                let quarters = quarter(0, 0).iter().zip(b12).zip(b21).zip(quarter(1, 1));
                for (sum, (((b11, b12), b21), b22)) in sums.iter_mut().zip(quarters) {
                    *sum = combine[0] * b11 + combine[1] * b12 + combine[2] * b21 + combine[3] * b22;
                }
            }
            Packed::new(Matrices::one(&values, len).t_if(b.transposed), isa)
        };
        let combinations = [
            [1.0, 0.0, 0.0, 0.0],
            [0.0, 0.0, 1.0, 0.0],
            [0.0, 0.0, 0.0, 1.0],
            [-1.0, 1.0, 0.0, 0.0],
            [1.0, -1.0, 0.0, 1.0],
            [0.0, -1.0, 0.0, 1.0],
            [-1.0, 1.0, 1.0, -1.0],
        ];
        Self { factors: combinations.map(factor), half, isa }
    }

    /// Sets `c = a·B + bias` on this thread. Both are row-major, and `bias` has a value for each column.
    ///
    /// # Panics
    /// If the shapes do not agree.
    pub fn multiply(&self, c: &mut [f32], a: &[f32], bias: &[f32]) {
        let [depth, cols] = self.half;
        let rows = a.len() / (2 * depth);
        assert!(c.len() == rows * 2 * cols && bias.len() == 2 * cols, "the shapes of a product disagree");
        // An odd number of rows has its middle one in both halves.
        let half = rows.div_ceil(2);
        let upper = &a[..half * 2 * depth];
        let lower = &a[(rows - half) * 2 * depth..];
        let (top, bottom) = c.split_at_mut(half * 2 * cols);
        if rows.is_multiple_of(2) {
            return self.multiply_halves([top, bottom], [upper, lower], bias);
        }
        let mut longer = Buffer::dirty(top.len());
        self.multiply_halves([top, &mut longer], [upper, lower], bias);
        bottom.copy_from_slice(&longer[2 * cols..]);
    }

    fn multiply_halves(&self, [top, bottom]: [&mut [f32]; 2], [upper, lower]: [&[f32]; 2], bias: &[f32]) {
        let [depth, cols] = self.half;
        let rows = upper.len() / (2 * depth);
        let [b11, b21, b22, t1, t2, t3, t4] = &self.factors;
        let sums = self.sums(upper, lower);
        let quarter = |len: usize| Layout { dims: [1, rows, len], strides: [0, 2 * len] };
        let [s1, s2, s3, s4] =
            [0, 1, 2, 3].map(|sum| Matrices::one(&sums[sum * rows * depth..][..rows * depth], depth));
        let [a11, a12, a22] =
            [upper, &upper[depth..], &lower[depth..]].map(|values| Matrices::new(values, quarter(depth)));

        b11.multiply(MatricesMut::new(top, quarter(cols)), a11);
        t2.multiply(MatricesMut::new(&mut top[cols..], quarter(cols)), s2);
        t3.multiply(MatricesMut::new(bottom, quarter(cols)), s3);
        t1.multiply(MatricesMut::new(&mut bottom[cols..], quarter(cols)), s1);
        self.share_products(top, bottom, bias);
        b21.add_product(MatricesMut::new(top, quarter(cols)), a12);
        b22.add_product(MatricesMut::new(&mut top[cols..], quarter(cols)), s4);
        t4.add_product(MatricesMut::new(bottom, quarter(cols)), a22);
    }

    /// `S₁ = A₂₁ + A₂₂`, `S₂ = S₁ − A₁₁`, `S₃ = A₁₁ − A₂₁` and `S₄ = A₁₂ − S₂`, one after the other.
    fn sums(&self, upper: &[f32], lower: &[f32]) -> Buffer {
        let depth = self.half[0];
        let mut sums = Buffer::dirty(2 * upper.len());
        let (first, last) = sums.split_at_mut(upper.len());
        let (s1, s2) = first.split_at_mut(upper.len() / 2);
        let (s3, s4) = last.split_at_mut(upper.len() / 2);
        self.isa.vectorize(
            #[inline(always)]
            || {
                for (row, (upper, lower)) in
                    upper.chunks_exact(2 * depth).zip(lower.chunks_exact(2 * depth)).enumerate()
                {
                    let [s1, s2, s3, s4] = [&mut *s1, s2, s3, s4].map(|sum| &mut sum[row * depth..][..depth]);
                    let [a11, a12, a21, a22] =
                        [upper, &upper[depth..], lower, &lower[depth..]].map(|part| &part[..depth]);
                    for at in 0..depth {
                        let first = a21[at] + a22[at];
                        let second = first - a11[at];
                        s1[at] = first;
                        s2[at] = second;
                        s3[at] = a11[at] - a21[at];
                        s4[at] = a12[at] - second;
                    }
                }
            },
        );
        sums
    }

    /// Each quarter holds one of the four products that several need. Gives each its sum of them, and its bias.
    fn share_products(&self, top: &mut [f32], bottom: &mut [f32], bias: &[f32]) {
        let cols = self.half[1];
        self.isa.vectorize(
            #[inline(always)]
            || {
                let [left, right] = [bias, &bias[cols..]].map(|part| &part[..cols]);
                for (top, bottom) in top.chunks_exact_mut(2 * cols).zip(bottom.chunks_exact_mut(2 * cols)) {
                    let (c11, c12) = top.split_at_mut(cols);
                    let (c21, c22) = bottom.split_at_mut(cols);
                    let [c12, c22] = [c12, c22].map(|part| &mut part[..cols]);
                    for at in 0..cols {
                        let two = c11[at] + c12[at];
                        let three = two + c21[at];
                        let last = c22[at] + right[at];
                        c11[at] += left[at];
                        c12[at] = two + last;
                        c21[at] = three + left[at];
                        c22[at] = three + last;
                    }
                }
            },
        );
    }
}
