//! Linear layers, and products of two computed matrices as in attention.

use std::sync::{Arc, OnceLock};

use temper_kernels::Buffer;
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Packed, Product};
use temper_kernels::math::add_rows;
use temper_kernels::simd::Isa;

/// So many rows get their bias while they are in the cache.
const BLOCK_ROWS: usize = 288;

pub(super) struct FrozenLinear {
    /// `[inputs, outputs]`.
    weight: Arc<[f32]>,
    outputs: usize,
    forward: Packed,
    /// Packed when a gradient is first asked for.
    backward: OnceLock<Packed>,
    isa: Isa,
}

impl FrozenLinear {
    pub fn new(weight: Arc<[f32]>, outputs: usize, isa: Isa) -> Self {
        let forward = Packed::new(Matrices::one(&weight, outputs), isa);
        Self { weight, outputs, forward, backward: OnceLock::new(), isa }
    }

    fn inputs(&self) -> usize {
        self.weight.len() / self.outputs
    }

    pub fn forward(&self, rows: &[f32], bias: &[f32]) -> Buffer {
        let mut output = Buffer::dirty(rows.len() / self.inputs() * self.outputs);
        for (sums, rows) in
            output.chunks_mut(BLOCK_ROWS * self.outputs).zip(rows.chunks(BLOCK_ROWS * self.inputs()))
        {
            self.forward.multiply(MatricesMut::one(sums, self.outputs), Matrices::one(rows, self.inputs()));
            self.isa.vectorize(
                #[inline(always)]
                || {
                    for row in sums.chunks_exact_mut(self.outputs) {
                        add_rows(row, bias);
                    }
                },
            );
        }
        output
    }

    pub fn backward(&self, gradient: &[f32]) -> Buffer {
        let packed = self
            .backward
            .get_or_init(|| Packed::new(Matrices::one(&self.weight, self.outputs).t(), self.isa));
        let mut of_rows = Buffer::dirty(gradient.len() / self.outputs * self.inputs());
        packed.multiply(MatricesMut::one(&mut of_rows, self.inputs()), Matrices::one(gradient, self.outputs));
        of_rows
    }
}

/// As [`Op::MatMul`](crate::program::Op::MatMul).
pub(super) struct MatMul {
    pub rows: usize,
    pub depth: usize,
    pub cols: usize,
    pub is_right_transposed: bool,
    pub isa: Isa,
}

fn matrices(values: &[f32], rows: usize, cols: usize) -> Matrices<'_> {
    Matrices::new(values, Layout::contiguous([values.len() / (rows * cols), rows, cols]))
}

impl MatMul {
    fn right<'a>(&self, values: &'a [f32]) -> Matrices<'a> {
        if self.is_right_transposed {
            matrices(values, self.cols, self.depth).t()
        } else {
            matrices(values, self.depth, self.cols)
        }
    }

    fn multiply(&self, a: Matrices<'_>, b: Matrices<'_>) -> Buffer {
        let dims = [a.dims()[0], a.dims()[1], b.dims()[2]];
        let mut output = Buffer::dirty(dims.iter().product());
        Product::new(MatricesMut::new(&mut output, Layout::contiguous(dims)), a, b).compute(self.isa);
        output
    }

    pub fn forward(&self, left: &[f32], right: &[f32]) -> Buffer {
        self.multiply(matrices(left, self.rows, self.depth), self.right(right))
    }

    pub fn backward(&self, gradient: &[f32], left: &[f32], right: &[f32]) -> [Buffer; 2] {
        let gradient = matrices(gradient, self.rows, self.cols);
        let left = matrices(left, self.rows, self.depth);
        let of_right = if self.is_right_transposed {
            self.multiply(gradient.t(), left)
        } else {
            self.multiply(left.t(), gradient)
        };
        [self.multiply(gradient, self.right(right).t()), of_right]
    }
}
