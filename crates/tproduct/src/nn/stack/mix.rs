//! Between two products: leave the transformed domain, apply ReLU, and enter it again, in one pass
//! over a sample that stays in the first-level cache.
//!
//! The `c` rows are handled in pairs. The DCT's even rows are symmetric and its odd rows
//! antisymmetric, so on the sums and differences of mirrored rows it is two matrices of half the
//! size, which halves the arithmetic ("folding"). For other matrices a pair is just two rows.
#![allow(unsafe_code, reason = "a kernel: its inner loops go without bounds checks")]

use temper_kernels::gemm::Layout;
use temper_kernels::simd::{self, Isa, Lanes, MAX_WIDTH, Vectorized};
use temper_kernels::tile::Tile;
use temper_kernels::with_scratch;

/// Vectors of columns that are mixed together.
const VECTORS: usize = 2;
/// Pairs of rows per tile, with 32 registers and with 16.
const TILE_HEIGHTS: [usize; 2] = [7, 5];

/// Which lanes passed ReLU, for one pair of rows and one block of columns.
pub(super) type Mask = [[u16; VECTORS]; 2];

/// One sample's layout: `count` rows of `width` features, `stride` floats apart. The padding holds
/// arbitrary values, which stay in their own columns.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub count: usize,
    pub width: usize,
    pub stride: usize,
}

impl Rows {
    pub fn new(count: usize, width: usize) -> Self {
        let padded = width.next_multiple_of(VECTORS * MAX_WIDTH);
        // Rows a large power of two apart would compete for a few sets of the cache.
        Self { count, width, stride: if padded.is_multiple_of(128) { padded + MAX_WIDTH } else { padded } }
    }

    /// Floats per sample.
    pub fn len(self) -> usize {
        self.count * self.stride
    }

    /// Masks per sample.
    pub fn masks(self, isa: Isa) -> usize {
        self.width.div_ceil(VECTORS * isa.width()) * self.count.div_ceil(2)
    }

    /// `samples` samples as a `[samples, width]` matrix for each row.
    pub fn slices(self, samples: usize) -> Layout {
        Layout { dims: [self.count, samples, self.width], strides: [self.stride, self.len()] }
    }

    /// Fills `sample` from `[width][count]`.
    pub fn read_tubes(self, isa: Isa, tubes: &[f32], sample: &mut [f32]) {
        isa.run(Transpose([self.width, self.count], (tubes, self.count), (sample, self.stride)));
    }

    /// Writes `sample` as `[width][count]`.
    pub fn write_tubes(self, isa: Isa, sample: &[f32], tubes: &mut [f32]) {
        isa.run(Transpose([self.count, self.width], (sample, self.stride), (tubes, self.count)));
    }
}

struct Transpose<'a>([usize; 2], (&'a [f32], usize), (&'a mut [f32], usize));

impl Vectorized for Transpose<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Lanes>(self, simd: S) {
        simd::transpose(simd, self.0, self.1, self.2);
    }
}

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

const OPEN: u8 = 0;
const RELU: u8 = 1;
const REPLAY: u8 = 2;

/// One call of [`Mixer::mix`], which has checked that the pointers cover what `rows` describes.
#[derive(Clone, Copy)]
struct Pass<'a> {
    mixer: &'a Mixer,
    rows: Rows,
    span: Span,
    mode: u8,
    sample: *mut f32,
    /// One block of columns between the two matrices: the pairs' first rows, then their second rows.
    scratch: *mut f32,
    masks: *mut Mask,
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
