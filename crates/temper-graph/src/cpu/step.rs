//! One operation, forwards and backwards.

use std::sync::Arc;

use temper_kernels::Buffer;
use temper_kernels::simd::Isa;
use temper_nets::ops::FrozenConv;

use super::depthwise::Depthwise;
use super::products::{FrozenLinear, MatMul};
use super::{Values, axis, elementwise, owned, rows};
use crate::program::{Binary, Op, Taps, Unary};

/// An operation, with what is prepared of it.
pub(super) struct Step {
    op: Op,
    prepared: Prepared,
    isa: Isa,
}

enum Prepared {
    Nothing,
    Conv(FrozenConv),
    Depthwise(Depthwise),
    Linear(FrozenLinear),
    Transposed(Taps),
}

/// What the backward pass needs of the forward pass.
pub(crate) enum Kept {
    Nothing,
    /// 1 where a value was not clipped.
    Gates(Vec<u8>),
    Slopes(Buffer),
    Operands([Values; 2]),
    Output(Values),
    /// The output, and one over each row's standard deviation.
    Standardised(Values, Vec<f32>),
    /// The source of each value.
    Winners(Vec<u32>),
}

impl Step {
    /// A sample has `len` outputs.
    pub fn new(op: Op, len: usize, isa: Isa) -> Self {
        let prepared = match &op {
            Op::Conv { shape, weight, .. } => Prepared::Conv(FrozenConv::new(*shape, weight.clone(), isa)),
            Op::Depthwise { shape, weight, .. } => Prepared::Depthwise(Depthwise::new(*shape, weight)),
            Op::Linear { weight, bias } => {
                Prepared::Linear(FrozenLinear::new(weight.clone(), bias.len(), len / bias.len(), isa))
            }
            Op::Along { taps, .. } => Prepared::Transposed(taps.transposed()),
            _ => Prepared::Nothing,
        };
        Self { op, prepared, isa }
    }

    /// The output, and if `keeps` what its gradient needs. An input that is not shared may become the output.
    pub fn forward(&self, mut inputs: Vec<Values>, keeps: bool) -> (Values, Kept) {
        let isa = self.isa;
        let plain = |output: Buffer| (Arc::new(output), Kept::Nothing);
        if let Op::Concat(runs) = &self.op {
            return plain(axis::concat(&inputs, runs));
        }
        let input = inputs.remove(0);
        match (&self.op, &self.prepared) {
            (Op::Conv { bias, .. }, Prepared::Conv(conv)) => plain(conv.forward(&input, bias)),
            (Op::Depthwise { bias, .. }, Prepared::Depthwise(conv)) => plain(conv.forward(isa, &input, bias)),
            (Op::Linear { bias, .. }, Prepared::Linear(linear)) => plain(linear.forward(&input, bias)),
            (&Op::MatMul { rows, depth, cols, is_right_transposed }, _) => {
                let output =
                    MatMul { rows, depth, cols, is_right_transposed, isa }.forward(&input, &inputs[0]);
                (Arc::new(output), Kept::Operands([input, inputs.remove(0)]))
            }
            (Op::ScaleShift { scale, shift }, _) => {
                plain(elementwise::scale_shift(isa, owned(input), scale, shift))
            }
            (Op::Unary(unary), _) => {
                let mut values = owned(input);
                let kept = match *unary {
                    Unary::Clip { low, high } => Kept::Gates(elementwise::clip(isa, &mut values, low, high)),
                    _ => elementwise::unary(isa, *unary, &mut values, keeps)
                        .map_or(Kept::Nothing, Kept::Slopes),
                };
                (Arc::new(values), kept)
            }
            (Op::Binary(binary), _) => {
                let mut operands = [input, inputs.remove(0)];
                if *binary == Binary::Add && Arc::strong_count(&operands[0]) > 1 {
                    operands.reverse();
                }
                let needs_them = keeps && !matches!(binary, Binary::Add | Binary::Sub);
                let kept = if needs_them { Kept::Operands(operands.clone()) } else { Kept::Nothing };
                let [first, second] = operands;
                (Arc::new(elementwise::binary(isa, *binary, owned(first), &second)), kept)
            }
            (&Op::Standardise { len, epsilon }, _) => {
                let mut values = owned(input);
                let precisions = rows::standardise(isa, &mut values, len, epsilon);
                let values = Arc::new(values);
                (values.clone(), Kept::Standardised(values, precisions))
            }
            (&Op::Softmax { len, is_log }, _) => {
                let values = Arc::new(rows::softmax(isa, owned(input), len, is_log));
                (values.clone(), Kept::Output(values))
            }
            (Op::Along { taps, inner }, _) => plain(axis::along(isa, &input, taps, *inner)),
            (Op::MaxAlong { taps, inner }, _) => {
                let (output, winners) = axis::max_along(isa, &input, taps, *inner);
                (Arc::new(output), Kept::Winners(winners))
            }
            (&Op::Swap { first, second, inner }, _) => plain(axis::swap(isa, &input, [first, second], inner)),
            _ => unreachable!("inputs and constants are not run, and `new` prepares the others"),
        }
    }

    /// Each input's gradient, from the output's.
    pub fn backward(&self, kept: &Kept, gradient: Buffer) -> Vec<Buffer> {
        let isa = self.isa;
        let of_input = match (&self.op, &self.prepared, kept) {
            (Op::Concat(runs), ..) => return axis::split(&gradient, runs),
            (&Op::MatMul { rows, depth, cols, is_right_transposed }, _, Kept::Operands([left, right])) => {
                return MatMul { rows, depth, cols, is_right_transposed, isa }
                    .backward(&gradient, left, right)
                    .into();
            }
            (Op::Binary(binary), _, Kept::Operands([first, second])) => {
                return elementwise::binary_back(isa, *binary, gradient, [first, second]).into();
            }
            (Op::Binary(binary), ..) => {
                return elementwise::sum_back(isa, gradient, *binary == Binary::Sub).into();
            }
            (_, Prepared::Conv(conv), _) => conv.backward(&gradient),
            (_, Prepared::Depthwise(conv), _) => conv.backward(isa, &gradient),
            (_, Prepared::Linear(linear), _) => linear.backward(&gradient),
            (Op::Along { inner, .. }, Prepared::Transposed(taps), _) => {
                axis::along(isa, &gradient, taps, *inner)
            }
            (Op::ScaleShift { scale, .. }, ..) => {
                elementwise::scale_shift(isa, gradient, scale, &vec![0.0; scale.len()])
            }
            (_, _, Kept::Gates(gates)) => elementwise::gated(isa, gradient, gates),
            (_, _, Kept::Slopes(slopes)) => elementwise::binary(isa, Binary::Mul, gradient, slopes),
            (_, _, Kept::Standardised(output, precisions)) => {
                rows::standardise_back(isa, gradient, output, precisions)
            }
            (&Op::Softmax { len, is_log }, _, Kept::Output(output)) => {
                rows::softmax_back(isa, gradient, output, len, is_log)
            }
            (Op::MaxAlong { taps, inner }, _, Kept::Winners(winners)) => {
                axis::max_back(isa, &gradient, winners, taps, *inner)
            }
            (&Op::Swap { first, second, inner }, ..) => axis::swap(isa, &gradient, [second, first], inner),
            _ => unreachable!("`forward` keeps what each operation needs"),
        };
        vec![of_input]
    }
}
