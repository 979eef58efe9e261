//! Moving tensors between tubes in the original domain and slices in the transformed one.

use burn::tensor::Tensor;
use temper_kernels::{Operand, matmul};

use super::{Direction, Method, Transform, haar};
use crate::{Error, Result};

/// Where the tube's axis lies in a tensor.
#[derive(Clone, Copy, PartialEq)]
enum TubeAxis {
    First,
    Last,
}

impl Transform {
    /// Transforms every tube and stacks the frontal slices, ready for batched matrix operations.
    /// Differentiable, and it does not wait for a GPU.
    ///
    /// The Fourier transform's complex slices come as `c` real ones. With `h = ⌊(c − 1) / 2⌋`:
    /// frequency 0, frequency `c / 2` if `c` is even, the real parts of frequencies 1 to `h`, then
    /// their imaginary parts. The other frequencies are the conjugates of these.
    ///
    /// # Shapes
    /// `tensor`: `[m, n, c]`. Output: `[c, m, n]`.
    ///
    /// # Errors
    /// If `tensor` is empty or its tubes have another length.
    pub fn to_slices(&self, tensor: Tensor<3>) -> Result<Tensor<3>> {
        self.check_tubes("the tensor", &tensor)?;
        Ok(self.slices_of(tensor))
    }

    /// The inverse of [`to_slices`](Self::to_slices).
    ///
    /// # Shapes
    /// `slices`: `[c, m, n]`. Output: `[m, n, c]`.
    ///
    /// # Errors
    /// If `slices` is empty or has another number of slices.
    pub fn from_slices(&self, slices: Tensor<3>) -> Result<Tensor<3>> {
        self.check_axis("the stack of slices", &slices, 0)?;
        Ok(self.tensor_of(slices))
    }

    pub(crate) fn check_tubes(&self, operand: &'static str, tensor: &Tensor<3>) -> Result<()> {
        self.check_axis(operand, tensor, 2)
    }

    pub(super) fn check_axis(&self, operand: &'static str, tensor: &Tensor<3>, axis: usize) -> Result<()> {
        let dims = tensor.dims();
        if dims[axis] != self.tube_len() {
            let need = format!("the transform needs tube length {} in axis {axis}", self.tube_len());
            return Err(Error::shape(operand, &dims, need));
        }
        if dims.contains(&0) { Err(Error::shape(operand, &dims, "must not be empty")) } else { Ok(()) }
    }

    /// `[m, n, c]` to transformed `[c, m, n]`, unchecked.
    pub(crate) fn slices_of(&self, tensor: Tensor<3>) -> Tensor<3> {
        self.map_tubes(tensor, TubeAxis::Last, TubeAxis::First, Direction::Forward)
    }

    /// Transformed `[c, m, n]` to `[m, n, c]`, unchecked.
    pub(crate) fn tensor_of(&self, slices: Tensor<3>) -> Tensor<3> {
        self.map_tubes(slices, TubeAxis::First, TubeAxis::Last, Direction::Inverse)
    }

    /// Transforms `[c, m, n]` along its first axis, unchecked.
    pub(crate) fn across_slices(&self, slices: Tensor<3>, direction: Direction) -> Tensor<3> {
        self.map_tubes(slices, TubeAxis::First, TubeAxis::First, direction)
    }

    fn map_tubes(&self, input: Tensor<3>, from: TubeAxis, to: TubeAxis, direction: Direction) -> Tensor<3> {
        let ([m, n, c], flat) = match (from, input.dims()) {
            (TubeAxis::Last, [m, n, c]) => ([m, n, c], [1, m * n, c]),
            (TubeAxis::First, [c, m, n]) => ([m, n, c], [1, c, m * n]),
        };
        let input = input.reshape(flat);
        let by_rows = |input: Tensor<3>, map: &dyn Fn(Tensor<2>) -> Tensor<2>| {
            let tubes = if from == TubeAxis::Last { input } else { input.transpose() };
            let tubes = map(tubes.reshape([m * n, c])).reshape([1, m * n, c]);
            if to == TubeAxis::Last { tubes } else { tubes.transpose() }
        };
        let output = match &self.0.method {
            Method::Dense(dense) => {
                let (matrix, tubes) = (dense.tensor(direction, &input), Operand::new(input, from != to));
                match to {
                    TubeAxis::First => matmul(Operand::Plain(matrix), tubes),
                    TubeAxis::Last => matmul(tubes, Operand::Transposed(matrix)),
                }
            }
            Method::Harmonic(harmonic) => by_rows(input, &|tubes| harmonic.apply(tubes, direction)),
            Method::Haar => by_rows(input, &|tubes| haar::apply(tubes, direction)),
            Method::Identity => by_rows(input, &|tubes| tubes),
        };
        output.reshape(if to == TubeAxis::Last { [m, n, c] } else { [c, m, n] })
    }
}
