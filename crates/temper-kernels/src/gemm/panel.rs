//! A panel of a product, at most one tile wide, as a column of tiles.

use crate::simd::Lanes;
use crate::tile::{Lookahead, Tile};

/// Where a panel goes.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub start: *mut f32,
    pub stride: usize,
    pub cols: usize,
    pub accumulate: bool,
}

type Column<S> = unsafe fn(S, usize, &mut Target, &mut Tile, &mut Lookahead);

/// The tiles of a panel: so many of one height, then so many that are a row shorter.
pub(super) struct Panel<S> {
    columns: [(Column<S>, usize); 2],
    pub tiles: usize,
}

impl<S: Lanes> Panel<S> {
    /// Columns in a full panel.
    pub const WIDTH: usize = S::REGISTERS / 8 * S::WIDTH;

    pub fn new(rows: usize, cols: usize, a_by_columns: bool) -> Self {
        let vectors = cols.div_ceil(S::WIDTH);
        let tiles = rows.div_ceil(if S::REGISTERS == 32 && vectors < 4 { 8 } else { 6 });
        let (height, taller) = (rows / tiles, rows % tiles);
        let column = if a_by_columns { column_for::<S, true> } else { column_for::<S, false> };
        Self {
            columns: [
                (column(rows.div_ceil(tiles), vectors), taller),
                (column(height, vectors), tiles - taller),
            ],
            tiles,
        }
    }

    /// # Safety
    /// For the sizes given to `new`, `target` must be writable and `tile` readable, with the rows
    /// of `b` rounded up to whole vectors.
    #[inline(always)]
    pub unsafe fn compute(&self, simd: S, mut target: Target, mut tile: Tile, ahead: &mut Lookahead) {
        for (column, count) in self.columns {
            if count > 0 {
                // SAFETY: the two columns together have exactly the rows that the caller vouches for.
                unsafe { column(simd, count, &mut target, &mut tile, ahead) };
            }
        }
    }
}

fn column_for<S: Lanes, const BY_COLUMNS: bool>(rows: usize, vectors: usize) -> Column<S> {
    macro_rules! shapes {
        ($($vectors:literal: $($rows:literal)*;)*) => {
            match (vectors, rows) {
                $($(($vectors, $rows) if const { $vectors * S::WIDTH <= Panel::<S>::WIDTH } => column::<S, $rows, $vectors, BY_COLUMNS>,)*)*
                _ => unreachable!("`Panel::new` gives only these shapes"),
            }
        };
    }
    shapes!(1: 1 2 3 4 5 6 7 8; 2: 1 2 3 4 5 6 7 8; 3: 1 2 3 4 5 6 7 8; 4: 1 2 3 4 5 6;)
}

/// Computes `count` tiles, and moves `target` and `tile` past them.
///
/// # Safety
/// `tile` must be readable and `target` writable for `count × ROWS` rows, and `target.cols` must
/// end in the last of the `VECTORS`.
unsafe fn column<S: Lanes, const ROWS: usize, const VECTORS: usize, const BY_COLUMNS: bool>(
    simd: S,
    count: usize,
    target: &mut Target,
    tile: &mut Tile,
    ahead: &mut Lookahead,
) {
    simd.enter(
        #[inline(always)]
        || {
            for _ in 0..count {
                let mut stream = *ahead;
                // SAFETY: the caller's promise, for both the operands and the target.
                unsafe {
                    store(
                        simd,
                        *target,
                        tile.product::<S, ROWS, VECTORS, BY_COLUMNS>(simd, Some(&mut stream)),
                    )
                };
                ahead.next = stream.next;
                tile.a = tile.a.wrapping_add(if BY_COLUMNS { ROWS } else { ROWS * tile.a_stride });
                target.start = target.start.wrapping_add(ROWS * target.stride);
            }
        },
    );
}

/// # Safety
/// `target` must be writable for `ROWS` rows, and `target.cols` end in the last of the `VECTORS`.
#[inline(always)]
unsafe fn store<S: Lanes, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    target: Target,
    mut sums: [[S::Vector; VECTORS]; ROWS],
) {
    let last_width = target.cols - (VECTORS - 1) * S::WIDTH;
    let place = |i: usize, j: usize| {
        let width = if j + 1 == VECTORS { last_width } else { S::WIDTH };
        // SAFETY: the caller's promise. No two of these slices are alive at once.
        unsafe { std::slice::from_raw_parts_mut(target.start.add(i * target.stride + j * S::WIDTH), width) }
    };
    if target.accumulate {
        for (i, row) in sums.iter_mut().enumerate() {
            for (j, sum) in row.iter_mut().enumerate() {
                *sum = simd.add(simd.load_some(place(i, j)), *sum);
            }
        }
    }
    for (i, row) in sums.iter().enumerate() {
        for (j, sum) in row.iter().enumerate() {
            simd.store_some(place(i, j), *sum);
        }
    }
}
