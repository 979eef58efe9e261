//! Eight lanes with AVX2 and FMA.

use std::arch::x86_64::{__m256, _CMP_NLE_UQ};

use pulp::x86::V3;

use super::{Lanes, MAX_WIDTH};

impl super::sealed::Sealed for V3 {}

impl Lanes for V3 {
    type Vector = __m256;
    const WIDTH: usize = 8;
    const REGISTERS: usize = 16;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.vectorize(work)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        self.avx._mm256_set1_ps(value)
    }

    #[inline(always)]
    fn add(self, a: __m256, b: __m256) -> __m256 {
        self.avx._mm256_add_ps(a, b)
    }

    #[inline(always)]
    fn sub(self, a: __m256, b: __m256) -> __m256 {
        self.avx._mm256_sub_ps(a, b)
    }

    #[inline(always)]
    fn mul(self, a: __m256, b: __m256) -> __m256 {
        self.avx._mm256_mul_ps(a, b)
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        self.fma._mm256_fmadd_ps(a, b, c)
    }

    #[inline(always)]
    fn sum(self, a: __m256) -> f32 {
        bytemuck::cast::<_, [f32; 8]>(a).iter().sum()
    }

    #[inline(always)]
    fn relu(self, a: __m256) -> (__m256, u16) {
        let passed = self.avx._mm256_cmp_ps::<_CMP_NLE_UQ>(a, self.splat(0.0));
        (self.avx._mm256_and_ps(a, passed), self.avx._mm256_movemask_ps(passed) as u16)
    }

    #[inline(always)]
    fn keep(self, a: __m256, bits: u16) -> __m256 {
        let lane_bits = self.avx._mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        let set = self.avx2._mm256_and_si256(self.avx._mm256_set1_epi16(bits as i16), lane_bits);
        self.avx._mm256_and_ps(a, bytemuck::cast(self.avx2._mm256_cmpeq_epi32(set, lane_bits)))
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> __m256 {
        // SAFETY: the caller's promise.
        unsafe { self.avx._mm256_loadu_ps(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, a: __m256) {
        // SAFETY: the caller's promise.
        unsafe { self.avx._mm256_storeu_ps(to, a) }
    }

    #[inline(always)]
    fn load_some(self, from: &[f32]) -> __m256 {
        let count = self.avx._mm256_set1_epi32(from.len().min(8) as i32);
        let inside = self.avx2._mm256_cmpgt_epi32(count, self.avx._mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        // SAFETY: lanes past the slice are masked, and masked lanes are not accessed.
        unsafe { self.avx._mm256_maskload_ps(from.as_ptr(), inside) }
    }

    // Masked stores are microcoded on AMD processors, so this writes 8, or 4 + 2 + 1, floats.
    #[inline(always)]
    fn store_some(self, to: &mut [f32], a: __m256) {
        let lanes: [f32; 8] = bytemuck::cast(a);
        if let Some(whole) = to.first_chunk_mut() {
            *whole = lanes;
            return;
        }
        let mut done = 0;
        for piece in [4, 2, 1] {
            if to.len() & piece != 0 {
                to[done..done + piece].copy_from_slice(&lanes[done..done + piece]);
                done += piece;
            }
        }
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [__m256; MAX_WIDTH]) {
        let f = self.avx;
        // Transpose the 4 × 4 blocks within each 128-bit half, then the halves themselves.
        for i in [0, 4] {
            let (a, b) =
                (f._mm256_unpacklo_ps(rows[i], rows[i + 1]), f._mm256_unpackhi_ps(rows[i], rows[i + 1]));
            let (c, d) = (
                f._mm256_unpacklo_ps(rows[i + 2], rows[i + 3]),
                f._mm256_unpackhi_ps(rows[i + 2], rows[i + 3]),
            );
            rows[i] = f._mm256_shuffle_ps::<0x44>(a, c);
            rows[i + 1] = f._mm256_shuffle_ps::<0xee>(a, c);
            rows[i + 2] = f._mm256_shuffle_ps::<0x44>(b, d);
            rows[i + 3] = f._mm256_shuffle_ps::<0xee>(b, d);
        }
        for i in 0..4 {
            let (upper, lower) = (rows[i], rows[i + 4]);
            rows[i] = f._mm256_permute2f128_ps::<0x20>(upper, lower);
            rows[i + 4] = f._mm256_permute2f128_ps::<0x31>(upper, lower);
        }
    }
}
