//! Sixteen lanes with AVX-512.

use std::arch::x86_64::{__m512, _CMP_NLE_UQ};

use pulp::x86::V4;

use super::{Lanes, MAX_WIDTH};

#[inline(always)]
fn first_lanes(count: usize) -> u16 {
    ((1u32 << count.min(16)) - 1) as u16
}

impl super::sealed::Sealed for V4 {}

impl Lanes for V4 {
    type Vector = __m512;
    const WIDTH: usize = 16;
    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        self.avx512f._mm512_set1_ps(value)
    }

    #[inline(always)]
    fn add(self, a: __m512, b: __m512) -> __m512 {
        self.avx512f._mm512_add_ps(a, b)
    }

    #[inline(always)]
    fn sub(self, a: __m512, b: __m512) -> __m512 {
        self.avx512f._mm512_sub_ps(a, b)
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        self.avx512f._mm512_mul_ps(a, b)
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        self.avx512f._mm512_fmadd_ps(a, b, c)
    }

    #[inline(always)]
    fn sum(self, a: __m512) -> f32 {
        self.avx512f._mm512_reduce_add_ps(a)
    }

    #[inline(always)]
    fn relu(self, a: __m512) -> (__m512, u16) {
        let bits = self.avx512f._mm512_cmp_ps_mask::<_CMP_NLE_UQ>(a, self.splat(0.0));
        (self.keep(a, bits), bits)
    }

    #[inline(always)]
    fn keep(self, a: __m512, bits: u16) -> __m512 {
        self.avx512f._mm512_maskz_mov_ps(bits, a)
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> __m512 {
        // SAFETY: the caller's promise.
        unsafe { self.avx512f._mm512_loadu_ps(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, a: __m512) {
        // SAFETY: the caller's promise.
        unsafe { self.avx512f._mm512_storeu_ps(to, a) }
    }

    #[inline(always)]
    fn load_some(self, from: &[f32]) -> __m512 {
        // SAFETY: lanes past the slice are masked, and masked lanes are not accessed.
        unsafe { self.avx512f._mm512_maskz_loadu_ps(first_lanes(from.len()), from.as_ptr()) }
    }

    #[inline(always)]
    fn store_some(self, to: &mut [f32], a: __m512) {
        // SAFETY: lanes past the slice are masked, and masked lanes are not accessed.
        unsafe { self.avx512f._mm512_mask_storeu_ps(to.as_mut_ptr(), first_lanes(to.len()), a) }
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [__m512; MAX_WIDTH]) {
        let f = self.avx512f;
        // Transpose the 4 × 4 blocks within each 128-bit quarter, then the quarters themselves.
        for i in [0, 4, 8, 12] {
            let (a, b) =
                (f._mm512_unpacklo_ps(rows[i], rows[i + 1]), f._mm512_unpackhi_ps(rows[i], rows[i + 1]));
            let (c, d) = (
                f._mm512_unpacklo_ps(rows[i + 2], rows[i + 3]),
                f._mm512_unpackhi_ps(rows[i + 2], rows[i + 3]),
            );
            rows[i] = f._mm512_shuffle_ps::<0x44>(a, c);
            rows[i + 1] = f._mm512_shuffle_ps::<0xee>(a, c);
            rows[i + 2] = f._mm512_shuffle_ps::<0x44>(b, d);
            rows[i + 3] = f._mm512_shuffle_ps::<0xee>(b, d);
        }
        for i in 0..4 {
            let a = f._mm512_shuffle_f32x4::<0x88>(rows[i], rows[i + 4]);
            let b = f._mm512_shuffle_f32x4::<0xdd>(rows[i], rows[i + 4]);
            let c = f._mm512_shuffle_f32x4::<0x88>(rows[i + 8], rows[i + 12]);
            let d = f._mm512_shuffle_f32x4::<0xdd>(rows[i + 8], rows[i + 12]);
            rows[i] = f._mm512_shuffle_f32x4::<0x88>(a, c);
            rows[i + 4] = f._mm512_shuffle_f32x4::<0x88>(b, d);
            rows[i + 8] = f._mm512_shuffle_f32x4::<0xdd>(a, c);
            rows[i + 12] = f._mm512_shuffle_f32x4::<0xdd>(b, d);
        }
    }
}
