//! The nuclear norm of real slices from their polar factors `U Vᵀ`, which matrix products alone can find.
//!
//! An odd polynomial of a matrix acts on its singular values and leaves its vectors. Ten such polynomials in turn take
//! every value from 2e-5 to 1 to within 1e-7 of 1, and every value below 3e-7 to within 1e-4 of 0. The matrices are first
//! divided by `‖XᵀX‖_F^½` of the largest, which no singular value exceeds.

mod kernel;
mod padded;

use burn::tensor::Tensor;
use temper_kernels::{Operand, apply, matmul, on_host};

/// `[a, b, c]` of `a x + b x³ + c x⁵`. Each of the first nine is the closest to 1 on the range that the one before
/// leaves (Amsel et al. 2025, "The Polar Express"). That range is widened by 0.5 % against rounding, and cut off at a
/// hundredth of its top so that no large value is sent near 0. The last is flat at 0 and at 1, and so removes noise.
const POLYNOMIALS: [[f64; 3]; 10] = [
    [8.392318, -24.251907, 17.735223],
    [4.195386, -3.031439, 0.55431],
    [4.191794, -3.030468, 0.55443],
    [4.176806, -3.026432, 0.554938],
    [4.115429, -3.010163, 0.557175],
    [3.829296, -2.831832, 0.540492],
    [3.018194, -2.240799, 0.474704],
    [2.097273, -1.470965, 0.392294],
    [1.873463, -1.243914, 0.370471],
    [0.0, 2.5, -1.5],
];

/// One polynomial as `X ← X ((XᵀX + inner)² + outer)`, in which only diagonals are touched between the products.
#[derive(Clone, Copy)]
struct Step {
    inner: f32,
    outer: f32,
}

/// The factor by which to multiply a matrix first, and the steps that then apply the `polynomials` to it.
fn steps(polynomials: &[[f64; 3]]) -> (f64, Vec<Step>) {
    // A step works on the true matrix times `factor`, which is chosen to leave the x⁵ term without a coefficient.
    let mut factor = 1.0f64;
    let mut steps = vec![Step { inner: 0.0, outer: 0.0 }; polynomials.len()];
    for (step, [a, b, c]) in steps.iter_mut().zip(polynomials).rev() {
        factor = (factor * c).abs().powf(0.2).copysign(factor * c);
        let inner = b / (2.0 * c) * factor.powi(2);
        *step = Step { inner: inner as f32, outer: (a / c * factor.powi(4) - inner * inner) as f32 };
    }
    (factor, steps)
}

/// The sum of all singular values of `slices`, `[c, m, n]` in `f32`, with the polar factors as its gradient. Nothing
/// is read back from a GPU.
pub(super) fn sum_of_singular_values(slices: Tensor<3>) -> Tensor<1> {
    if on_host(&slices) {
        return apply(kernel::NuclearNorm, [slices]);
    }
    let [_, rows, cols] = slices.dims();
    let tall = if rows < cols { slices.transpose() } else { slices };
    let polar = polar_factors(tall.clone().without_autodiff());
    (tall * polar).sum_dim(2).sum()
}

fn polar_factors(tall: Tensor<3>) -> Tensor<3> {
    let gram = |x: &Tensor<3>| matmul(Operand::Transposed(x.clone()), Operand::Plain(x.clone()));
    let largest = |values: Tensor<3>| values.max().clamp_min(f32::MIN_POSITIVE).reshape([1, 1, 1]);
    let identity = Tensor::<2>::eye(tall.dims()[2], &tall.device()).cast(tall.dtype()).unsqueeze::<3>();
    let (factor, steps) = steps(&POLYNOMIALS);
    // With entries of at most 1, no sum of squares overflows.
    let mut x = tall.clone() / largest(tall.abs());
    let bound = largest(gram(&x).square().sum_dim(2).sum_dim(1)).sqrt().sqrt();
    x = x * factor / bound;
    for step in steps {
        let shifted = gram(&x) + identity.clone() * step.inner;
        let multiplier = gram(&shifted) + identity.clone() * step.outer;
        x = matmul(Operand::Plain(x), Operand::Plain(multiplier));
    }
    x
}
