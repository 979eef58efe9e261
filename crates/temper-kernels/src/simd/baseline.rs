//! Four lanes as plain arrays, which the compiler maps to NEON or SSE2.

use std::array::from_fn;

use super::{Lanes, MAX_WIDTH};

#[derive(Clone, Copy)]
pub struct Baseline;

type Four = [f32; 4];

impl super::sealed::Sealed for Baseline {}

impl Lanes for Baseline {
    type Vector = Four;
    const WIDTH: usize = 4;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Four {
        [value; 4]
    }

    #[inline(always)]
    fn add(self, a: Four, b: Four) -> Four {
        from_fn(|i| a[i] + b[i])
    }

    #[inline(always)]
    fn sub(self, a: Four, b: Four) -> Four {
        from_fn(|i| a[i] - b[i])
    }

    #[inline(always)]
    fn mul(self, a: Four, b: Four) -> Four {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    fn mul_add(self, a: Four, b: Four, c: Four) -> Four {
        // Without the instruction, `mul_add` is a slow library call.
        from_fn(|i| if cfg!(target_arch = "aarch64") { a[i].mul_add(b[i], c[i]) } else { a[i] * b[i] + c[i] })
    }

    #[inline(always)]
    fn sum(self, a: Four) -> f32 {
        a.iter().sum()
    }

    #[inline(always)]
    fn relu(self, a: Four) -> (Four, u16) {
        let bits = (0..4).map(|i| u16::from(a[i] > 0.0 || a[i].is_nan()) << i).sum();
        (self.keep(a, bits), bits)
    }

    #[inline(always)]
    fn keep(self, a: Four, bits: u16) -> Four {
        from_fn(|i| if bits >> i & 1 == 1 { a[i] } else { 0.0 })
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> Four {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Four>().read() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, a: Four) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Four>().write(a) }
    }

    #[inline(always)]
    fn load_some(self, from: &[f32]) -> Four {
        from_fn(|i| from.get(i).copied().unwrap_or(0.0))
    }

    #[inline(always)]
    fn store_some(self, to: &mut [f32], a: Four) {
        to.iter_mut().zip(a).for_each(|(to, lane)| *to = lane);
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [Four; MAX_WIDTH]) {
        let columns: [Four; 4] = from_fn(|col| from_fn(|row| rows[row][col]));
        rows[..4].copy_from_slice(&columns);
    }
}
