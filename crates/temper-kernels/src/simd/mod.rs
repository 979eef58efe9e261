//! Vector instructions, chosen at run time.
//!
//! Code generic over [`Lanes`] is compiled once per instruction set. Everything that it calls must
//! be `#[inline(always)]`, or it is compiled without the wide instructions.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod baseline;

use std::cell::Cell;
use std::sync::LazyLock;

/// The most lanes that any instruction set has. Rows padded to a multiple of it suit them all.
pub const MAX_WIDTH: usize = 16;

/// `unsafe` code trusts [`Lanes::WIDTH`], so no other crate may implement the trait.
mod sealed {
    pub trait Sealed {}
}

/// Operations on vectors of `f32`. A value of the type proves that the processor has them.
pub trait Lanes: sealed::Sealed + Copy + Send + Sync {
    /// A vector.
    type Vector: Copy;
    /// Floats per vector.
    const WIDTH: usize;
    /// Vector registers, which bound the size of a tile.
    const REGISTERS: usize;

    /// Runs an `#[inline(always)]` closure in a function compiled for these instructions.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
    /// `value` in every lane.
    fn splat(self, value: f32) -> Self::Vector;
    /// `a + b`.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a - b`.
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b`.
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// The sum of the lanes.
    fn sum(self, a: Self::Vector) -> f32;
    /// `max(a, 0)`, and a bit for each lane that passed. NaN passes, so that divergence shows.
    fn relu(self, a: Self::Vector) -> (Self::Vector, u16);
    /// `a` in the lanes whose bit is set, zero elsewhere.
    fn keep(self, a: Self::Vector, bits: u16) -> Self::Vector;

    /// Reads a vector.
    ///
    /// # Safety
    /// `WIDTH` floats must be readable at `from`.
    unsafe fn load(self, from: *const f32) -> Self::Vector;
    /// Writes a vector.
    ///
    /// # Safety
    /// `WIDTH` floats must be writable at `to`.
    unsafe fn store(self, to: *mut f32, a: Self::Vector);
    /// Reads the first `WIDTH` floats of `from`, with zeros in place of those it lacks.
    fn load_some(self, from: &[f32]) -> Self::Vector;
    /// Writes as many of the first lanes as `to` has room for.
    fn store_some(self, to: &mut [f32], a: Self::Vector);
    /// Transposes the square formed by the first `WIDTH` vectors.
    fn transpose(self, rows: &mut [Self::Vector; MAX_WIDTH]);
}

/// Work that is generic over the instruction set.
pub trait Vectorized {
    /// Its result.
    type Output;
    /// Does the work. Mark it `#[inline(always)]`.
    fn run<S: Lanes>(self, simd: S) -> Self::Output;
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(Token);

#[derive(Clone, Copy, Debug)]
enum Token {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    Baseline,
}

thread_local!(static CHOSEN: Cell<Option<Isa>> = const { Cell::new(None) });

impl Isa {
    /// Every set that this processor has, the widest first.
    pub fn available() -> Vec<Self> {
        let tokens = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Token::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Token::Avx2),
            Some(Token::Baseline),
        ];
        tokens.into_iter().flatten().map(Self).collect()
    }

    /// The set for kernels that start on this thread: the widest, unless inside [`scope`](Self::scope).
    pub fn current() -> Self {
        static WIDEST: LazyLock<Isa> = LazyLock::new(|| Isa::available()[0]);
        CHOSEN.get().unwrap_or(*WIDEST)
    }

    /// Runs `work` with this set as the current one, to test or time a narrower processor's path.
    pub fn scope<R>(self, work: impl FnOnce() -> R) -> R {
        let outer = CHOSEN.replace(Some(self));
        let result = work();
        CHOSEN.set(outer);
        result
    }

    /// `avx512`, `avx2` or `baseline`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "avx2",
            Token::Baseline => "baseline",
        }
    }

    /// Floats per vector.
    #[inline]
    pub fn width(self) -> usize {
        struct Width;
        impl Vectorized for Width {
            type Output = usize;
            #[inline(always)]
            fn run<S: Lanes>(self, _: S) -> usize {
                S::WIDTH
            }
        }
        self.run(Width)
    }

    /// Runs `work` with this set's [`Lanes`].
    #[inline]
    pub fn run<W: Vectorized>(self, work: W) -> W::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx512(simd) => simd.enter(
                #[inline(always)]
                || work.run(simd),
            ),
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(simd) => simd.enter(
                #[inline(always)]
                || work.run(simd),
            ),
            Token::Baseline => work.run(baseline::Baseline),
        }
    }

    /// Lets the compiler use this set on the plain loops of an `#[inline(always)]` closure.
    #[inline]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        struct Plain<F>(F);
        impl<R, F: FnOnce() -> R> Vectorized for Plain<F> {
            type Output = R;
            #[inline(always)]
            fn run<S: Lanes>(self, _: S) -> R {
                (self.0)()
            }
        }
        self.run(Plain(work))
    }
}

/// Whether `len` floats hold a matrix of at least one row and column, whose rows lie `stride` apart.
#[inline(always)]
pub(crate) fn holds(len: usize, [rows, cols]: [usize; 2], stride: usize) -> bool {
    let extent = || rows.checked_sub(1)?.checked_mul(stride)?.checked_add(cols);
    cols > 0 && extent().is_some_and(|extent| extent <= len)
}

/// Writes the transpose of a `rows × cols` matrix. Each written row is filled with zeros up to a
/// whole number of vectors, as far as `to_stride` allows.
///
/// # Panics
/// If the matrix is empty, `to_stride` is below `rows`, or a slice is too short.
#[inline(always)]
pub fn transpose<S: Lanes>(
    simd: S,
    [rows, cols]: [usize; 2],
    (from, from_stride): (&[f32], usize),
    (to, to_stride): (&mut [f32], usize),
) {
    let written = rows.checked_next_multiple_of(S::WIDTH).unwrap_or(rows).min(to_stride);
    assert!(
        rows <= written
            && holds(from.len(), [rows, cols], from_stride)
            && holds(to.len(), [cols, written], to_stride)
    );
    if rows >= S::WIDTH && cols >= S::WIDTH {
        // The last block of each side overlaps the one before, which is far quicker than a partial one.
        for col in 0..if written > rows { cols } else { 0 } {
            // SAFETY: the assertion above covers `written` floats of each of `cols` rows.
            unsafe { simd.store(to.as_mut_ptr().add(col * to_stride + written - S::WIDTH), simd.splat(0.0)) };
        }
        for row in (0..rows.div_ceil(S::WIDTH)).map(|block| (block * S::WIDTH).min(rows - S::WIDTH)) {
            for col in (0..cols.div_ceil(S::WIDTH)).map(|block| (block * S::WIDTH).min(cols - S::WIDTH)) {
                let mut block = [simd.splat(0.0); MAX_WIDTH];
                // SAFETY: the block lies within the matrix, and the assertion above covers that in both slices.
                unsafe {
                    let source = from.as_ptr().add(row * from_stride + col);
                    let target = to.as_mut_ptr().add(col * to_stride + row);
                    for (i, vector) in block.iter_mut().enumerate().take(S::WIDTH) {
                        *vector = simd.load(source.add(i * from_stride));
                    }
                    simd.transpose(&mut block);
                    for (i, vector) in block.iter().enumerate().take(S::WIDTH) {
                        simd.store(target.add(i * to_stride), *vector);
                    }
                }
            }
        }
        return;
    }
    for row in (0..rows).step_by(S::WIDTH) {
        for col in (0..cols).step_by(S::WIDTH) {
            let (height, width) = (rows - row, (cols - col).min(S::WIDTH));
            let room = (written - row).min(S::WIDTH);
            let (source, target) = (row * from_stride + col, col * to_stride + row);
            let mut block = [simd.splat(0.0); MAX_WIDTH];
            // SAFETY: only rows below `rows` and columns below `cols` are read, and only `written`
            // floats of `cols` rows are written. The assertion above covers both.
            unsafe {
                let (source, target) = (from.as_ptr().add(source), to.as_mut_ptr().add(target));
                for (i, vector) in block.iter_mut().enumerate().take(S::WIDTH) {
                    if i < height {
                        *vector =
                            simd.load_some(std::slice::from_raw_parts(source.add(i * from_stride), width));
                    }
                }
                simd.transpose(&mut block);
                for (i, vector) in block.iter().enumerate().take(S::WIDTH) {
                    if i < width {
                        simd.store_some(
                            std::slice::from_raw_parts_mut(target.add(i * to_stride), room),
                            *vector,
                        );
                    }
                }
            }
        }
    }
}

/// [`transpose`] for a caller outside vector code.
#[inline]
pub fn transpose_with(isa: Isa, shape: [usize; 2], from: (&[f32], usize), to: (&mut [f32], usize)) {
    struct Transpose<'a>([usize; 2], (&'a [f32], usize), (&'a mut [f32], usize));
    impl Vectorized for Transpose<'_> {
        type Output = ();
        #[inline(always)]
        fn run<S: Lanes>(self, simd: S) {
            transpose(simd, self.0, self.1, self.2);
        }
    }
    isa.run(Transpose(shape, from, to));
}

/// Asks for the cache line at `address` in the second-level cache. Any address will do.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
