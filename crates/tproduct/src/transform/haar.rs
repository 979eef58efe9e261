//! The Haar wavelet. A level turns neighbouring pairs into sums and differences over √2, and goes
//! on with the sums and, if the length was odd, the last value.

use std::f64::consts::FRAC_1_SQRT_2;

use burn::tensor::Tensor;

use super::Direction;

/// The row-major `[len, len]` matrix.
pub(super) fn matrix(len: usize) -> Vec<f64> {
    let unit = |i| (0..len).map(|j| f64::from(i == j)).collect::<Vec<_>>();
    let mut rows: Vec<_> = (0..len).map(unit).collect();
    let mut level = len;
    while level > 1 {
        let (pairs, odd) = rows[..level].as_chunks::<2>();
        let blend = |sign: f64| {
            pairs
                .iter()
                .map(move |[a, b]| a.iter().zip(b).map(|(a, b)| (a + sign * b) * FRAC_1_SQRT_2).collect())
        };
        let next: Vec<Vec<f64>> = blend(1.0).chain(odd.iter().cloned()).chain(blend(-1.0)).collect();
        rows.splice(..level, next);
        level = level.div_ceil(2);
    }
    rows.concat()
}

/// Transforms the rows of `[tubes, c]`.
pub(super) fn apply(tubes: Tensor<2>, direction: Direction) -> Tensor<2> {
    let [count, len] = tubes.dims();
    if len == 1 {
        return tubes;
    }
    let (pairs, coarse) = (len / 2, len.div_ceil(2));
    let butterfly =
        |a: Tensor<2>, b: Tensor<2>| [(a.clone() + b.clone()) * FRAC_1_SQRT_2, (a - b) * FRAC_1_SQRT_2];
    let with_last_of = |front: Tensor<2>, source: Tensor<2>| match source.dims()[1] - 1 {
        last if coarse > pairs => Tensor::cat(vec![front, source.narrow(1, last, 1)], 1),
        _ => front,
    };
    if direction == Direction::Forward {
        let paired = tubes.clone().narrow(1, 0, 2 * pairs).reshape([count, pairs, 2]);
        let side = |side| paired.clone().narrow(2, side, 1).reshape([count, pairs]);
        let [sums, differences] = butterfly(side(0), side(1));
        Tensor::cat(vec![apply(with_last_of(sums, tubes), direction), differences], 1)
    } else {
        let sums = apply(tubes.clone().narrow(1, 0, coarse), direction);
        let sides = butterfly(sums.clone().narrow(1, 0, pairs), tubes.narrow(1, coarse, pairs));
        with_last_of(Tensor::stack::<3>(sides.to_vec(), 2).reshape([count, 2 * pairs]), sums)
    }
}
