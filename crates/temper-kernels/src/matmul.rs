//! The batched matrix product of Burn tensors, with transposes that cost nothing.

use burn::tensor::{Tensor, TensorData};

use crate::gemm::{Layout, Matrices, MatricesMut, Product};
use crate::simd::Isa;
use crate::{Buffer, HostTensor, Kernel, apply, on_host, threads};

/// A batch of matrices, to be used as it is or transposed.
#[derive(Clone, Debug)]
pub enum Operand {
    /// `[batch, rows, cols]`.
    Plain(Tensor<3>),
    /// `[batch, cols, rows]`.
    Transposed(Tensor<3>),
}

impl Operand {
    /// [`Transposed`](Self::Transposed) if `transposed`, else [`Plain`](Self::Plain).
    pub fn new(tensor: Tensor<3>, transposed: bool) -> Self {
        if transposed { Self::Transposed(tensor) } else { Self::Plain(tensor) }
    }

    fn into_parts(self) -> (Tensor<3>, bool) {
        match self {
            Self::Plain(tensor) => (tensor, false),
            Self::Transposed(tensor) => (tensor, true),
        }
    }
}

/// Multiplies two batches of matrices, differentiably and on any backend.
///
/// # Shapes
/// `a`: `[batch, m, k]` and `b`: `[batch, k, n]`, after their transposes. Output: `[batch, m, n]`.
///
/// # Panics
/// If the shapes do not agree.
pub fn matmul(a: Operand, b: Operand) -> Tensor<3> {
    let ((a, transpose_a), (b, transpose_b)) = (a.into_parts(), b.into_parts());
    assert_eq!(a.dims()[0], b.dims()[0], "the batches of a product disagree");
    if on_host(&a) && on_host(&b) {
        return apply(Matmul { transpose_a, transpose_b }, [a, b]);
    }
    let oriented = |tensor: Tensor<3>, transposed| if transposed { tensor.transpose() } else { tensor };
    oriented(a, transpose_a).matmul(oriented(b, transpose_b))
}

struct Matmul {
    transpose_a: bool,
    transpose_b: bool,
}

impl Matmul {
    fn operands<'a>(&self, inputs: &'a [HostTensor]) -> [Matrices<'a>; 2] {
        let view = |tensor: &'a HostTensor| Matrices::new(tensor, Layout::contiguous(tensor.dims()));
        [view(&inputs[0]).t_if(self.transpose_a), view(&inputs[1]).t_if(self.transpose_b)]
    }
}

/// `a·b` as `[batch, m, n]`, on as many threads as are worth it.
///
/// # Panics
/// If the shapes do not agree.
pub fn product(a: Matrices<'_>, b: Matrices<'_>) -> Buffer {
    let ([batch, m, k], n, isa) = (a.dims(), b.dims()[2], Isa::current());
    let mut output = Buffer::dirty(batch * m * n);
    let product = Product::new(MatricesMut::new(&mut output, Layout::contiguous([batch, m, n])), a, b);
    match threads::worth(batch * m * k * n) {
        1 => product.compute(isa),
        parts => threads::for_each(product.split(parts), |part| part.compute(isa)),
    }
    output
}

fn multiply(a: Matrices<'_>, b: Matrices<'_>) -> TensorData {
    product(a, b).into_data([a.dims()[0], a.dims()[1], b.dims()[2]])
}

impl Kernel for Matmul {
    type Saved = Vec<HostTensor>;

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let [a, b] = self.operands(&inputs);
        (multiply(a, b), inputs)
    }

    fn backward(
        &self,
        inputs: &Self::Saved,
        gradient: HostTensor,
        wanted: &[bool],
    ) -> Vec<Option<TensorData>> {
        let [a, b] = self.operands(inputs);
        let gradient = Matrices::new(&gradient, Layout::contiguous([a.dims()[0], a.dims()[1], b.dims()[2]]));
        vec![
            wanted[0].then(|| {
                if self.transpose_a { multiply(b, gradient.t()) } else { multiply(gradient, b.t()) }
            }),
            wanted[1].then(|| {
                if self.transpose_b { multiply(gradient.t(), a) } else { multiply(a.t(), gradient) }
            }),
        ]
    }
}
