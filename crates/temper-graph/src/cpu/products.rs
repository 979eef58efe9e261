//! Linear layers, and products of two computed matrices as in attention.

use std::sync::{Arc, OnceLock};

use temper_kernels::Buffer;
use temper_kernels::gemm::{Halved, Layout, Matrices, MatricesMut, Packed, Product};
use temper_kernels::math::add_rows;
use temper_kernels::simd::Isa;

/// So many rows get their bias while they are in the cache.
const BLOCK_ROWS: usize = 288;

pub(super) struct FrozenLinear {
    /// `[inputs, outputs]`.
    weight: Arc<[f32]>,
    outputs: usize,
    sample_rows: usize,
    forward: Factor,
    /// Packed when a gradient is first asked for.
    backward: OnceLock<Factor>,
    isa: Isa,
}

/// Weights as the right-hand side of products.
enum Factor {
    Plain(Packed),
    Halved(Box<Halved>),
}

impl Factor {
    fn new(weight: Matrices<'_>, sample_rows: usize, isa: Isa) -> Self {
        let [_, depth, cols] = weight.dims();
        if Halved::pays([sample_rows, depth, cols]) {
            Self::Halved(Halved::new(weight, isa).into())
        } else {
            Self::Plain(Packed::new(weight, isa))
        }
    }
}

impl FrozenLinear {
    /// Each sample has `sample_rows` rows.
    pub fn new(weight: Arc<[f32]>, outputs: usize, sample_rows: usize, isa: Isa) -> Self {
        let forward = Factor::new(Matrices::one(&weight, outputs), sample_rows, isa);
        Self { weight, outputs, sample_rows, forward, backward: OnceLock::new(), isa }
    }

    fn inputs(&self) -> usize {
        self.weight.len() / self.outputs
    }

    pub fn forward(&self, rows: &[f32], bias: &[f32]) -> Buffer {
        self.multiply(&self.forward, rows, [self.inputs(), self.outputs], Some(bias))
    }

    pub fn backward(&self, gradient: &[f32]) -> Buffer {
        let pack = || Factor::new(Matrices::one(&self.weight, self.outputs).t(), self.sample_rows, self.isa);
        self.multiply(self.backward.get_or_init(pack), gradient, [self.outputs, self.inputs()], None)
    }

    fn multiply(
        &self,
        factor: &Factor,
        rows: &[f32],
        [depth, cols]: [usize; 2],
        bias: Option<&[f32]>,
    ) -> Buffer {
        let mut output = Buffer::dirty(rows.len() / depth * cols);
        match factor {
            Factor::Plain(packed) => {
                for (sums, rows) in output.chunks_mut(BLOCK_ROWS * cols).zip(rows.chunks(BLOCK_ROWS * depth))
                {
                    packed.multiply(MatricesMut::one(sums, cols), Matrices::one(rows, depth));
                    let Some(bias) = bias else { continue };
                    self.isa.vectorize(
                        #[inline(always)]
                        || {
                            for row in sums.chunks_exact_mut(cols) {
                                add_rows(row, bias);
                            }
                        },
                    );
                }
            }
            // Only rows of one sample are paired, so that its result does not depend on its batch.
            Factor::Halved(halved) => {
                let zeros = vec![0.0; cols];
                let block = self.sample_rows.div_ceil(self.sample_rows.div_ceil(BLOCK_ROWS));
                let samples =
                    output.chunks_mut(self.sample_rows * cols).zip(rows.chunks(self.sample_rows * depth));
                for (sums, rows) in samples
                    .flat_map(|(sums, rows)| sums.chunks_mut(block * cols).zip(rows.chunks(block * depth)))
                {
                    halved.multiply(sums, rows, bias.unwrap_or(&zeros));
                }
            }
        }
        output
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
