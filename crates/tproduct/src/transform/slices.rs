//! Matrix operations on stacks of transformed slices, some of which may be complex.

use burn::tensor::Tensor;
use temper_kernels::{Operand, matmul};

use super::Transform;
use crate::error::check_alike;
use crate::{Error, Result};

/// How `c` transformed slices are stored as `c` real ones: first the `real` slices, then the real
/// parts of `pairs` complex slices, then their imaginary parts. Each of these also stands for its
/// conjugate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SliceLayout {
    pub real: usize,
    pub pairs: usize,
}

impl SliceLayout {
    pub(super) fn real(len: usize) -> Self {
        Self { real: len, pairs: 0 }
    }

    pub(super) fn fourier(len: usize) -> Self {
        let pairs = (len - 1) / 2;
        Self { real: len - 2 * pairs, pairs }
    }

    pub fn len(self) -> usize {
        self.real + 2 * self.pairs
    }

    /// The row of `M` whose slice is stored at `place`. An imaginary part counts as the conjugate slice.
    pub fn row_at(self, place: usize) -> usize {
        match place.checked_sub(self.real) {
            None => place * (self.pairs + 1),
            Some(pair) if pair < self.pairs => pair + 1,
            Some(pair) => self.len() - 1 - (pair - self.pairs),
        }
    }

    /// Real slices, real parts and imaginary parts. There must be pairs.
    fn split(self, slices: Tensor<3>) -> [Tensor<3>; 3] {
        let (real, pairs) = (self.real, self.pairs);
        [(0, real), (real, pairs), (real + pairs, pairs)]
            .map(|(start, len)| slices.clone().narrow(0, start, len))
    }

    /// `[c, m, k]` times `[c, k, n]`, slice by slice.
    pub fn multiply(self, a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        self.multiply_by(a, b, [false, false])
    }

    /// `[c, m, k]` times the conjugate transpose of `[c, n, k]`, slice by slice.
    pub fn multiply_by_adjoint(self, a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        self.multiply_by(a, self.conjugate(b), [false, true])
    }

    /// The conjugate transpose of `[c, k, m]` times `[c, k, n]`, slice by slice.
    pub fn adjoint_times(self, a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        self.multiply_by(self.conjugate(a), b, [true, false])
    }

    fn multiply_by(self, a: Tensor<3>, b: Tensor<3>, [transpose_a, transpose_b]: [bool; 2]) -> Tensor<3> {
        let times = |a: &Tensor<3>, b: &Tensor<3>| {
            matmul(Operand::new(a.clone(), transpose_a), Operand::new(b.clone(), transpose_b))
        };
        if self.pairs == 0 {
            return times(&a, &b);
        }
        let ([a, a_re, a_im], [b, b_re, b_im]) = (self.split(a), self.split(b));
        let re = times(&a_re, &b_re) - times(&a_im, &b_im);
        let im = times(&a_re, &b_im) + times(&a_im, &b_re);
        Tensor::cat(vec![times(&a, &b), re, im], 0)
    }

    /// The conjugate transpose of each slice.
    pub fn adjoint(self, slices: Tensor<3>) -> Tensor<3> {
        self.conjugate(slices).transpose()
    }

    fn conjugate(self, slices: Tensor<3>) -> Tensor<3> {
        if self.pairs == 0 {
            return slices;
        }
        let [real, re, im] = self.split(slices);
        Tensor::cat(vec![real, re, -im], 0)
    }

    /// Whether `place` holds an imaginary part.
    pub fn is_imaginary(self, place: usize) -> bool {
        place >= self.real + self.pairs
    }
}

impl Transform {
    /// Multiplies two stacks of transformed slices, as [`to_slices`](Self::to_slices) gives them.
    /// A chain of products can stay in the transformed domain this way. Differentiable, and it does
    /// not wait for a GPU.
    ///
    /// # Shapes
    /// `a`: `[c, m, k]`, `b`: `[c, k, n]`. Output: `[c, m, n]`.
    ///
    /// # Errors
    /// If the shapes, element types or devices do not agree.
    pub fn multiply_slices(&self, a: Tensor<3>, b: Tensor<3>) -> Result<Tensor<3>> {
        self.check_axis("the left stack of slices", &a, 0)?;
        self.check_axis("the right stack of slices", &b, 0)?;
        check_alike(&a, &b)?;
        let inner = a.dims()[2];
        if b.dims()[1] != inner {
            let need = format!("its slices need {inner} rows, one for each column of the left ones");
            return Err(Error::shape("the right stack of slices", &b.dims(), need));
        }
        Ok(self.layout().multiply(a, b))
    }
}
