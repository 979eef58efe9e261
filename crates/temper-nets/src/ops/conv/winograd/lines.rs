//! The small matrices of F(4, 3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural
//! Networks" (2016), each applied to vectors of channels.

use temper_kernels::simd::Lanes;

/// An `OUT × IN` matrix.
pub(super) trait Line<const IN: usize, const OUT: usize> {
    fn apply<S: Lanes>(simd: S, values: [S::Vector; IN]) -> [S::Vector; OUT];

    /// `L · square · Lᵀ`.
    #[inline(always)]
    fn on_both_sides<S: Lanes>(simd: S, square: [[S::Vector; IN]; IN]) -> [[S::Vector; OUT]; OUT] {
        let zero = simd.splat(0.0);
        let mut turned = [[zero; IN]; OUT];
        for (row, values) in square.into_iter().enumerate() {
            for (line, value) in turned.iter_mut().zip(Self::apply(simd, values)) {
                line[row] = value;
            }
        }
        let mut result = [[zero; OUT]; OUT];
        for (col, values) in turned.into_iter().enumerate() {
            for (line, value) in result.iter_mut().zip(Self::apply(simd, values)) {
                line[col] = value;
            }
        }
        result
    }
}

/// `factor · a + b`.
#[inline(always)]
fn plus<S: Lanes>(simd: S, factor: f32, a: S::Vector, b: S::Vector) -> S::Vector {
    simd.mul_add(simd.splat(factor), a, b)
}

#[inline(always)]
fn times<S: Lanes>(simd: S, factor: f32, a: S::Vector) -> S::Vector {
    simd.mul(simd.splat(factor), a)
}

/// `Bᵀ`.
pub(super) struct Input;

impl Line<6, 6> for Input {
    #[inline(always)]
    fn apply<S: Lanes>(s: S, d: [S::Vector; 6]) -> [S::Vector; 6] {
        let (even, odd) = (plus(s, -4.0, d[2], d[4]), plus(s, -4.0, d[1], d[3]));
        let (outer, inner) = (s.sub(d[4], d[2]), s.sub(d[3], d[1]));
        let (first, last) =
            (plus(s, 4.0, d[0], plus(s, -5.0, d[2], d[4])), plus(s, 4.0, d[1], plus(s, -5.0, d[3], d[5])));
        [
            first,
            s.add(even, odd),
            s.sub(even, odd),
            plus(s, 2.0, inner, outer),
            plus(s, -2.0, inner, outer),
            last,
        ]
    }
}

/// `Aᵀ`.
pub(super) struct Output;

impl Line<6, 4> for Output {
    #[inline(always)]
    fn apply<S: Lanes>(s: S, m: [S::Vector; 6]) -> [S::Vector; 4] {
        let (sums, differences) =
            ([s.add(m[1], m[2]), s.add(m[3], m[4])], [s.sub(m[1], m[2]), s.sub(m[3], m[4])]);
        [
            s.add(m[0], s.add(sums[0], sums[1])),
            plus(s, 2.0, differences[1], differences[0]),
            plus(s, 4.0, sums[1], sums[0]),
            s.add(plus(s, 8.0, differences[1], differences[0]), m[5]),
        ]
    }
}

/// `A`.
pub(super) struct OutputGradient;

impl Line<4, 6> for OutputGradient {
    #[inline(always)]
    fn apply<S: Lanes>(s: S, y: [S::Vector; 4]) -> [S::Vector; 6] {
        let (even, odd) = (s.add(y[0], y[2]), s.add(y[1], y[3]));
        let (far_even, far_odd) = (plus(s, 4.0, y[2], y[0]), plus(s, 4.0, y[3], y[1]));
        [
            y[0],
            s.add(even, odd),
            s.sub(even, odd),
            plus(s, 2.0, far_odd, far_even),
            plus(s, -2.0, far_odd, far_even),
            y[3],
        ]
    }
}

/// `G`.
pub(super) struct Filter;

impl Line<3, 6> for Filter {
    #[inline(always)]
    fn apply<S: Lanes>(s: S, g: [S::Vector; 3]) -> [S::Vector; 6] {
        let (near, far) =
            (times(s, -1.0 / 6.0, s.add(g[0], g[2])), times(s, 1.0 / 24.0, plus(s, 4.0, g[2], g[0])));
        let (sixth, twelfth) = (1.0 / 6.0, 1.0 / 12.0);
        [
            times(s, 0.25, g[0]),
            plus(s, -sixth, g[1], near),
            plus(s, sixth, g[1], near),
            plus(s, twelfth, g[1], far),
            plus(s, -twelfth, g[1], far),
            g[2],
        ]
    }
}

/// `Gᵀ`.
pub(super) struct FilterGradient;

impl Line<6, 3> for FilterGradient {
    #[inline(always)]
    fn apply<S: Lanes>(s: S, u: [S::Vector; 6]) -> [S::Vector; 3] {
        let (near, far) = (times(s, -1.0 / 6.0, s.add(u[1], u[2])), s.add(u[3], u[4]));
        [
            plus(s, 0.25, u[0], plus(s, 1.0 / 24.0, far, near)),
            plus(s, 1.0 / 6.0, s.sub(u[2], u[1]), times(s, 1.0 / 12.0, s.sub(u[3], u[4]))),
            s.add(plus(s, 1.0 / 6.0, far, near), u[5]),
        ]
    }
}
