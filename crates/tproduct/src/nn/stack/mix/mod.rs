//! Between two products: leave the transformed domain, apply ReLU, and enter it again, in one pass
//! over a sample that stays in the first-level cache.
//!
//! The `c` rows are handled in pairs. The DCT's even rows are symmetric and its odd rows
//! antisymmetric, so on the sums and differences of mirrored rows it is two matrices of half the
//! size, which halves the arithmetic ("folding"). For other matrices a pair is just two rows.

mod pass;
mod rows;

use pass::{OPEN, Pass, RELU, REPLAY};
pub(super) use rows::Rows;
use temper_kernels::simd::{Isa, MAX_WIDTH};
use temper_kernels::with_scratch;

/// Vectors of columns that are mixed together.
const VECTORS: usize = 2;
/// Pairs of rows per tile, with 32 registers and with 16.
const TILE_HEIGHTS: [usize; 2] = [7, 5];

/// Which lanes passed ReLU, for one pair of rows and one block of columns.
pub(super) type Mask = [[u16; VECTORS]; 2];

/// A transform's matrices for both passes.
pub(crate) struct Mixers {
    /// Leaves with `M⁻¹` and enters with `M`.
    pub(super) forward: Mixer,
    /// Leaves with `Mᵀ` and enters with `M⁻ᵀ`.
    pub(super) backward: Mixer,
}

impl Mixers {
    /// `matrix` and `inverse` are row-major `[c, c]`.
    pub fn new(c: usize, matrix: &[f64], inverse: &[f64]) -> Self {
        let (matrix, inverse) = (|i, j| matrix[i * c + j], |i, j| inverse[i * c + j]);
        Self {
            forward: Mixer::new(c, inverse, matrix),
            backward: Mixer::new(c, |i, j| matrix(j, i), |i, j| inverse(j, i)),
        }
    }
}

pub(super) struct Mixer {
    count: usize,
    folded: bool,
    /// For each of the [`TILE_HEIGHTS`], as `[tile][side of the pair][term][pair]`.
    leave: [Vec<f32>; 2],
    enter: [Vec<f32>; 2],
}

/// Which of the two matrices apply.
#[derive(Clone, Copy)]
pub(super) enum Span {
    Enter,
    Through,
    Leave,
}

/// What happens to the values in the original domain.
pub(super) enum Gate<'a> {
    Open,
    /// ReLU, noting which values passed.
    Relu(&'a mut [Mask]),
    /// Only the values at the noted places pass.
    Replay(&'a [Mask]),
}

impl Mixer {
    fn new(c: usize, leave: impl Fn(usize, usize) -> f64, enter: impl Fn(usize, usize) -> f64) -> Self {
        let pairs = c.div_ceil(2);
        let mirrors = |entry: &dyn Fn(usize, usize) -> f64| {
            let alike =
                |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs().max(b.abs()).max(1e-3 * entry(0, 0).abs());
            (0..c).all(|k| {
                (0..pairs)
                    .all(|j| alike(entry(k, j), entry(k, c - 1 - j) * if k % 2 == 0 { 1.0 } else { -1.0 }))
            })
        };
        let folded = c.is_multiple_of(2) && mirrors(&enter) && mirrors(&|k, j| leave(j, k));
        let pack = |entry: &dyn Fn(usize, usize, usize) -> f64| {
            TILE_HEIGHTS.map(|height| {
                let mut packed = Vec::new();
                for (first, side) in (0..pairs).step_by(height).flat_map(|first| [(first, 0), (first, 1)]) {
                    for term in 0..if folded { pairs } else { c } {
                        let exists = |pair: usize| pair < pairs && side * pairs + pair < c;
                        packed.extend(
                            (first..first + height)
                                .map(|pair| if exists(pair) { entry(side, pair, term) as f32 } else { 0.0 }),
                        );
                    }
                }
                packed
            })
        };
        let leave = pack(&|side, pair, term| {
            if folded { leave(pair, 2 * term + side) } else { leave(side * pairs + pair, term) }
        });
        let enter =
            pack(&|side, pair, term| enter(if folded { 2 * pair + side } else { side * pairs + pair }, term));
        Self { count: c, folded, leave, enter }
    }

    /// Mixes the rows of one sample in place.
    pub fn mix(&self, isa: Isa, rows: Rows, sample: &mut [f32], span: Span, gate: Gate<'_>) {
        let (mode, masks, mask_count) = match gate {
            Gate::Open => (OPEN, std::ptr::null_mut(), usize::MAX),
            Gate::Relu(masks) => (RELU, masks.as_mut_ptr(), masks.len()),
            Gate::Replay(masks) => (REPLAY, masks.as_ptr().cast_mut(), masks.len()),
        };
        let padded = rows.width.next_multiple_of(VECTORS * MAX_WIDTH);
        assert!(
            rows.count == self.count
                && padded <= rows.stride
                && rows.len() <= sample.len()
                && rows.masks(isa) <= mask_count
        );
        with_scratch((self.count + 1) * VECTORS * MAX_WIDTH, |scratch| {
            isa.run(Pass {
                mixer: self,
                rows,
                span,
                mode,
                sample: sample.as_mut_ptr(),
                scratch: scratch.as_mut_ptr(),
                masks,
            });
        });
    }
}
