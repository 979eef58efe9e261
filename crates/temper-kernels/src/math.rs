//! Functions without branches or calls, so that a plain loop over them becomes vector code inside
//! [`Isa::vectorize`](crate::simd::Isa::vectorize).

/// `eˣ` to about one part in ten million. It is 0 below −87, stops growing above 88, and keeps NaN.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    /// Adding 1.5 · 2²³ rounds to a whole number, which then stands in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2, as a part whose multiples are exact and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let held = if x > 88.0 { 88.0 } else { x };
    let shifted = held * std::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = held - power * LN_2[0] - power * LN_2[1];
    // Taylor's series, for a rest of at most (ln 2) / 2.
    let tail = 1.0 / 24.0 + rest * (1.0 / 120.0 + rest * (1.0 / 720.0 + rest * (1.0 / 5040.0)));
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * tail)));
    let scale = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -87.0 { 0.0 } else { series * scale }
}

/// Random bits that depend only on `seed` and `index`, for masks that are drawn in parallel.
#[inline(always)]
pub fn random_bits(seed: [u32; 2], index: u32) -> u32 {
    // Two rounds of MurmurHash3's finaliser, with a word of the seed before each.
    #[inline(always)]
    fn mix(bits: u32) -> u32 {
        let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
        let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
        bits ^ bits >> 16
    }
    mix(mix(index.wrapping_add(seed[0])) ^ seed[1])
}

/// Adds each row of `rows` to `sums`, which is as long as a row.
#[inline(always)]
pub fn add_rows(sums: &mut [f32], rows: &[f32]) {
    for row in rows.chunks_exact(sums.len()) {
        for (sum, value) in sums.iter_mut().zip(row) {
            *sum += value;
        }
    }
}

/// The sum of `values`, in an order that suits vectors and is the same on every processor.
#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    let (mut lanes, (whole, rest)) = ([0.0; 8], values.as_chunks::<8>());
    for values in whole {
        for lane in 0..8 {
            lanes[lane] += values[lane];
        }
    }
    let [a, b, c, d, e, f, g, h] = lanes;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest.iter().sum::<f32>()
}

/// `Σ aᵢ bᵢ` over slices of one length, likewise.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (mut lanes, (a, a_rest), (b, b_rest)) = ([0.0; 32], a.as_chunks::<32>(), b.as_chunks::<32>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..32 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    sum(&lanes) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
