//! The vector loops of a mix.
#![allow(unsafe_code, reason = "a kernel: its inner loops go without bounds checks")]

use temper_kernels::simd::{Lanes, Vectorized};
use temper_kernels::tile::Tile;

use super::{Mask, Mixer, Rows, Span, TILE_HEIGHTS, VECTORS};

pub(super) const OPEN: u8 = 0;
pub(super) const RELU: u8 = 1;
pub(super) const REPLAY: u8 = 2;

/// One call of [`Mixer::mix`], which has checked that the pointers cover what `rows` describes.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub mixer: &'a Mixer,
    pub rows: Rows,
    pub span: Span,
    pub mode: u8,
    pub sample: *mut f32,
    /// One block of columns between the two matrices: the pairs' first rows, then their second rows.
    pub scratch: *mut f32,
    pub masks: *mut Mask,
}

impl Vectorized for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        match (S::REGISTERS == 32, self.mixer.folded) {
            (true, true) => self.choose::<S, { TILE_HEIGHTS[0] }, true>(simd),
            (true, false) => self.choose::<S, { TILE_HEIGHTS[0] }, false>(simd),
            (false, true) => self.choose::<S, { TILE_HEIGHTS[1] }, true>(simd),
            (false, false) => self.choose::<S, { TILE_HEIGHTS[1] }, false>(simd),
        }
    }
}

/// The two rows of a pair, over one block of columns.
type Pair<S> = [[<S as Lanes>::Vector; VECTORS]; 2];

impl Pass<'_> {
    #[inline(always)]
    fn choose<S: Lanes, const HEIGHT: usize, const FOLD: bool>(self, simd: S) {
        macro_rules! dispatch {
            ($($span:ident $mode:ident => $leave:literal $enter:literal,)*) => {
                match (self.span, self.mode) {
                    $((Span::$span, $mode) => simd.enter(
                        #[inline(always)]
                        || self.blocks::<S, HEIGHT, FOLD, $leave, $mode, $enter>(simd),
                    ),)*
                    _ => unreachable!("no pass of a chain mixes this way"),
                }
            };
        }
        dispatch! {
            Enter OPEN => false true,
            Enter REPLAY => false true,
            Through RELU => true true,
            Through REPLAY => true true,
            Leave OPEN => true false,
            Leave RELU => true false,
        }
    }

    #[inline(always)]
    fn blocks<
        S: Lanes,
        const HEIGHT: usize,
        const FOLD: bool,
        const LEAVE: bool,
        const MODE: u8,
        const ENTER: bool,
    >(
        self,
        simd: S,
    ) {
        let Rows { count, width, stride } = self.rows;
        let (pairs, block_width) = (count.div_ceil(2), VECTORS * S::WIDTH);
        let terms = if FOLD { pairs } else { count };
        let packing = usize::from(HEIGHT != TILE_HEIGHTS[0]);
        let (leave, enter) = (self.mixer.leave[packing].as_ptr(), self.mixer.enter[packing].as_ptr());
        let original_rows = |pair: usize| [pair, if FOLD { count - 1 - pair } else { pairs + pair }];
        let transformed_rows =
            |pair: usize| if FOLD { [2 * pair, 2 * pair + 1] } else { [pair, pairs + pair] };
        // An odd number of rows leaves the last pair without a second row.
        let whole = |pair: usize| FOLD || pairs + pair < count;

        for block in 0..width.div_ceil(block_width) {
            let columns = self.sample.wrapping_add(block * block_width);
            let in_sample = |rows: [usize; 2]| {
                [columns.wrapping_add(rows[0] * stride), columns.wrapping_add(rows[1] * stride)]
            };
            let in_scratch = |pair: usize| {
                [
                    self.scratch.wrapping_add(pair * block_width),
                    self.scratch.wrapping_add((pairs + pair) * block_width),
                ]
            };
            let masks = self.masks.wrapping_add(block * pairs);

            // SAFETY: `mix` checked that the sample has `count` rows padded to whole blocks, and a
            // mask for each pair of each block. The scratch has `2 · pairs` rows of a block. Only
            // pairs below `pairs` and, by `whole`, rows below `count` are touched. The packed
            // matrices are padded to whole tiles. Replayed masks are only read.
            unsafe {
                for first in (0..pairs).step_by(HEIGHT) {
                    let mut tile = [[[simd.splat(0.0); VECTORS]; 2]; HEIGHT];
                    if LEAVE {
                        let (second, step) = if FOLD { (stride, 2 * stride) } else { (0, stride) };
                        tile = products(
                            simd,
                            leave.add(2 * first * terms),
                            terms,
                            [columns, columns.add(second)],
                            step,
                        );
                    }
                    for (offset, mut values) in tile.into_iter().enumerate() {
                        let pair = first + offset;
                        if pair < pairs {
                            if !LEAVE {
                                values = load(simd, in_sample(original_rows(pair)), whole(pair));
                            } else if FOLD {
                                values = butterfly(simd, values);
                            }
                            gate::<S, MODE>(simd, &mut values, masks.wrapping_add(pair));
                            store(
                                simd,
                                in_scratch(pair),
                                if FOLD && ENTER { butterfly(simd, values) } else { values },
                                true,
                            );
                        }
                    }
                }
                if !ENTER {
                    for pair in 0..pairs {
                        store(
                            simd,
                            in_sample(original_rows(pair)),
                            load(simd, in_scratch(pair), true),
                            whole(pair),
                        );
                    }
                    continue;
                }
                for first in (0..pairs).step_by(HEIGHT) {
                    let sources = if FOLD { in_scratch(0) } else { [self.scratch; 2] };
                    let tile = products::<S, HEIGHT>(
                        simd,
                        enter.add(2 * first * terms),
                        terms,
                        sources,
                        block_width,
                    );
                    for (offset, values) in tile.into_iter().enumerate() {
                        if first + offset < pairs {
                            store(
                                simd,
                                in_sample(transformed_rows(first + offset)),
                                values,
                                whole(first + offset),
                            );
                        }
                    }
                }
            }
        }
    }
}

/// One tile of a packed matrix times the rows at `sources`, which are `step` floats apart.
///
/// # Safety
/// `packed` must hold `2 · terms · HEIGHT` floats, and each source `terms` rows of a block.
#[inline(always)]
unsafe fn products<S: Lanes, const HEIGHT: usize>(
    simd: S,
    packed: *const f32,
    terms: usize,
    sources: [*mut f32; 2],
    step: usize,
) -> [Pair<S>; HEIGHT] {
    let mut tile = [[[simd.splat(0.0); VECTORS]; 2]; HEIGHT];
    let operands = |side: usize| Tile {
        depth: terms,
        a: packed.wrapping_add(side * terms * HEIGHT),
        a_stride: HEIGHT,
        b: sources[side],
        b_stride: step,
    };
    // SAFETY: the caller's promise.
    let (first, second) = unsafe {
        (
            operands(0).product::<S, HEIGHT, VECTORS, true>(simd, None),
            operands(1).product::<S, HEIGHT, VECTORS, true>(simd, None),
        )
    };
    for (offset, pair) in tile.iter_mut().enumerate() {
        *pair = [first[offset], second[offset]];
    }
    tile
}

#[inline(always)]
fn butterfly<S: Lanes>(simd: S, [a, b]: Pair<S>) -> Pair<S> {
    [[simd.add(a[0], b[0]), simd.add(a[1], b[1])], [simd.sub(a[0], b[0]), simd.sub(a[1], b[1])]]
}

/// # Safety
/// Unless the gate is open, `mask` must be readable, and for ReLU writable.
#[inline(always)]
unsafe fn gate<S: Lanes, const MODE: u8>(simd: S, pair: &mut Pair<S>, mask: *mut Mask) {
    for (side, row) in pair.iter_mut().enumerate() {
        for (index, vector) in row.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                match MODE {
                    RELU => (*vector, (*mask)[side][index]) = simd.relu(*vector),
                    REPLAY => *vector = simd.keep(*vector, (*mask)[side][index]),
                    _ => {}
                }
            }
        }
    }
}

/// # Safety
/// A block must be readable at the first row and, if `both`, at the second.
#[inline(always)]
unsafe fn load<S: Lanes>(simd: S, rows: [*mut f32; 2], both: bool) -> Pair<S> {
    // SAFETY: the caller's promise.
    unsafe {
        let second = if both {
            [simd.load(rows[1]), simd.load(rows[1].add(S::WIDTH))]
        } else {
            [simd.splat(0.0); VECTORS]
        };
        [[simd.load(rows[0]), simd.load(rows[0].add(S::WIDTH))], second]
    }
}

/// # Safety
/// A block must be writable at the first row and, if `both`, at the second.
#[inline(always)]
unsafe fn store<S: Lanes>(simd: S, rows: [*mut f32; 2], pair: Pair<S>, both: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        simd.store(rows[0], pair[0][0]);
        simd.store(rows[0].add(S::WIDTH), pair[0][1]);
        if both {
            simd.store(rows[1], pair[1][0]);
            simd.store(rows[1].add(S::WIDTH), pair[1][1]);
        }
    }
}
