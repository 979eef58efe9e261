//! The matrices of one slice's iteration, and the symmetric operations on them.

use std::ops::Range;

use temper_kernels::Buffer;
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::simd::{self, Isa, MAX_WIDTH};

/// Symmetric and triangular matrices are worked on in bands of this many rows, each up to the diagonal.
const BAND: usize = 32;

/// A matrix whose rows lie an odd number of cache lines apart, so that a column does not crowd a few sets of the cache.
pub(super) struct Padded {
    pub values: Buffer,
    pub stride: usize,
    rows: usize,
    cols: usize,
}

/// Which entries of a matrix may differ from 0.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filled {
    All,
    LowerTriangle,
}

impl Padded {
    pub fn new(rows: usize, cols: usize) -> Self {
        let stride = (cols.div_ceil(MAX_WIDTH) | 1) * MAX_WIDTH;
        Self { values: Buffer::dirty(rows * stride), rows, cols, stride }
    }

    fn layout(&self, rows: usize, cols: usize) -> Layout {
        Layout { dims: [1, rows, cols], strides: [0, self.stride] }
    }

    fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Matrices<'_> {
        self.view().part([0..1, rows, cols])
    }

    /// The first `cols` columns of some `rows`.
    fn part_mut(&mut self, rows: Range<usize>, cols: usize) -> MatricesMut<'_> {
        let layout = self.layout(rows.len(), cols);
        MatricesMut::new(&mut self.values[rows.start * self.stride..], layout)
    }

    pub fn view(&self) -> Matrices<'_> {
        Matrices::new(&self.values, self.layout(self.rows, self.cols))
    }

    pub fn view_mut(&mut self) -> MatricesMut<'_> {
        self.part_mut(0..self.rows, self.cols)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride).map(|row| &mut row[..self.cols])
    }

    fn bands(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.rows;
        (0..rows).step_by(BAND).map(move |first| first..rows.min(first + BAND))
    }

    pub fn scale(&mut self, isa: Isa, factor: f32) {
        isa.vectorize(
            #[inline(always)]
            || {
                for row in self.rows_mut() {
                    row.iter_mut().for_each(|value| *value *= factor);
                }
            },
        );
    }

    /// Sets it to `xᵀx + shift · I`.
    pub fn set_to_gram(&mut self, isa: Isa, x: &Self, filled: Filled, shift: f32) {
        for band in self.bands() {
            let terms = if filled == Filled::All { 0 } else { band.start }..x.rows;
            let left = x.part(terms.clone(), band.clone()).t();
            Product::new(self.part_mut(band.clone(), band.end), left, x.part(terms, 0..band.end))
                .compute(isa);
            if band.start > 0 {
                // The zeros that may follow each mirrored row fall into its padding.
                let (above, own) = self.values.split_at_mut(band.start * self.stride);
                let mirror = (&mut above[band.start..], self.stride);
                simd::transpose_with(isa, [band.len(), band.start], (own, self.stride), mirror);
            }
        }
        self.rows_mut().enumerate().for_each(|(place, row)| row[place] += shift);
    }

    /// Sets it to the inverse `Z` of the Cholesky factor of `a`, so that `a⁻¹ = ZᵀZ`. `a` must be positive definite by
    /// a wide margin.
    pub fn set_to_inverse_factor(&mut self, isa: Isa, a: &Self) {
        self.values.fill(0.0);
        let mut known = Self::new(self.rows, BAND);
        let mut explained = Self::new(BAND, BAND);
        let mut coupling = Self::new(BAND, self.cols);
        for band in self.bands() {
            let (first, len) = (band.start, band.len());
            explained.values.fill(0.0);
            if first > 0 {
                // With T = Z₁₁ A₁₂, the band's corner is the inverse factor of A₂₂ − TᵀT, and the rest is −Z₂₂ Tᵀ Z₁₁.
                let so_far = self.part(0..first, 0..first);
                Product::new(known.part_mut(0..first, len), so_far, a.part(0..first, band.clone()))
                    .compute(isa);
                let t = known.part(0..first, 0..len);
                Product::new(explained.part_mut(0..len, len), t.t(), t).compute(isa);
                Product::new(coupling.part_mut(0..len, first), t.t(), so_far).compute(isa);
            }
            let mut corner = [[0.0; 2 * BAND]; BAND];
            for (place, row) in corner.iter_mut().enumerate().take(len) {
                let own = &a.values[(first + place) * a.stride + first..][..len];
                let differences = own.iter().zip(&explained.values[place * explained.stride..]);
                row.iter_mut()
                    .zip(differences)
                    .for_each(|(value, (own, explained))| *value = own - explained);
                row[BAND + place] = 1.0;
            }
            isa.vectorize(
                #[inline(always)]
                || eliminate(&mut corner[..len]),
            );
            for (row, found) in self.rows_mut().skip(first).zip(&corner) {
                row[band.clone()].copy_from_slice(&found[BAND..][..len]);
            }
            if first > 0 {
                let negated = corner.as_flattened_mut();
                negated.iter_mut().for_each(|value| *value = -*value);
                let left = Matrices::one(negated, 2 * BAND).part([0..1, 0..len, BAND..BAND + len]);
                Product::new(self.part_mut(band, first), left, coupling.part(0..len, 0..first)).compute(isa);
            }
        }
    }
}

/// Takes the rows of `[S | I]` to `[Lᵀ | L⁻¹]`, where `S = L Lᵀ`.
#[inline(always)]
fn eliminate(rows: &mut [[f32; 2 * BAND]]) {
    for step in 0..rows.len() {
        let factor = rows[step][step].sqrt().recip();
        let mut pivot = rows[step];
        pivot.iter_mut().for_each(|value| *value *= factor);
        rows[step] = pivot;
        for (row, share) in rows.iter_mut().zip(pivot).skip(step + 1) {
            row.iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= share * pivot);
        }
    }
}
