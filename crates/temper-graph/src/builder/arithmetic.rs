//! Arithmetic with broadcasting, and matrix products.

use super::layout::broadcast;
use super::{Builder, Value};
use crate::error::{Checked, ensure};
use crate::program::{Binary, Op, Unary};

impl Builder {
    pub fn unary(&mut self, value: &Value, op: Unary) -> Checked<Value> {
        self.push(Op::Unary(op), &[value], value.clone())
    }

    /// `value · scale + shift`.
    pub fn affine(&mut self, value: &Value, scale: f32, shift: f32) -> Checked<Value> {
        if (scale, shift) == (1.0, 0.0) {
            return Ok(value.clone());
        }
        self.push(Op::ScaleShift { scale: vec![scale], shift: vec![shift] }, &[value], value.clone())
    }

    pub fn binary(&mut self, op: Binary, first: &Value, second: &Value) -> Checked<Value> {
        let rank = first.rank().max(second.rank());
        let operands = [self.with_rank(first, rank)?, self.with_rank(second, rank)?];
        let shape = broadcast(&operands[0].shape, &operands[1].shape);
        let is_whole = first.is_whole && second.is_whole;
        if let Some(output) = self.by_channel(op, &operands, &shape)? {
            return Ok(Value { is_whole, ..output });
        }
        let order = self.leader(&operands).order.clone();
        let first = self.repeated(&operands[0], &shape, &order)?;
        let second = self.repeated(&operands[1], &shape, &order)?;
        self.push(Op::Binary(op), &[&first, &second], Value { is_whole, ..first.clone() })
    }

    /// `op` as a scale and a shift, which fuse with weights, if one operand is a constant that varies along one axis at most.
    fn by_channel(&mut self, op: Binary, operands: &[Value; 2], shape: &[usize]) -> Checked<Option<Value>> {
        let is_first_constant = self.is_constant(&operands[0]);
        let constant = &operands[usize::from(!is_first_constant)];
        let value = &operands[usize::from(is_first_constant)];
        let axes = Vec::from_iter((0..shape.len()).filter(|axis| constant.shape[*axis] != 1));
        let fits = axes.len() <= 1
            && axes.iter().all(|axis| constant.shape[*axis] == shape[*axis])
            && value.shape == shape;
        if !fits || !self.is_constant(constant) || self.is_constant(value) {
            return Ok(None);
        }
        let scale_and_shift: fn(f32) -> (f32, f32) = match (op, is_first_constant) {
            (Binary::Add, _) => |constant| (1.0, constant),
            (Binary::Sub, false) => |constant| (1.0, -constant),
            (Binary::Sub, true) => |constant| (-1.0, constant),
            (Binary::Mul, _) => |constant| (constant, 0.0),
            // A reciprocal's rounding could take a whole quotient below itself.
            (Binary::Div, false) if !value.is_whole => |constant| (constant.recip(), 0.0),
            _ => return Ok(None),
        };
        self.reserve(2 * constant.len())?;
        let (scale, shift) = self.values(constant)?.iter().copied().map(scale_and_shift).unzip();
        let op = Op::ScaleShift { scale, shift };
        match axes[..] {
            [axis] => self.on_rows(value, axis, op),
            _ => self.push(op, &[value], value.clone()),
        }
        .map(Some)
    }

    /// `first` where `condition` holds, and else `second`.
    pub fn choose(&mut self, condition: &Value, first: &Value, second: &Value) -> Checked<Value> {
        let opposite = self.affine(condition, -1.0, 1.0)?;
        let kept = self.binary(Binary::Keep, first, condition)?;
        let others = self.binary(Binary::Keep, second, &opposite)?;
        Ok(Value { is_whole: first.is_whole && second.is_whole, ..self.binary(Binary::Add, &kept, &others)? })
    }

    /// As NumPy's `matmul`.
    pub fn matmul(&mut self, left: &Value, right: &Value) -> Checked<Value> {
        ensure(left.rank() > 0 && right.rank() > 0, "an input of it is a scalar")?;
        if right.rank() == 1 {
            let column = self.reshaped(right, &[right.len(), 1])?;
            let product = self.matmul(left, &column)?;
            return self.reshaped(&product, &product.shape[..product.rank() - 1]);
        }
        let [depth, cols] = [right.shape[right.rank() - 2], right.shape[right.rank() - 1]];
        let last = left.rank() - 1;
        ensure(
            left.shape[last] == depth,
            format_args!("{:?} cannot multiply {:?}", left.shape, right.shape),
        )?;
        if right.rank() == 2 && self.is_constant(right) {
            self.reserve(right.len())?;
            let op = Op::Linear { weight: self.values(right)?, bias: vec![0.0; cols] };
            let rows = self.with_innermost(left, last)?;
            let mut output = rows.clone();
            output.shape[last] = cols;
            return self.push(op, &[&rows], output);
        }
        let product = self.batched_product(left, right)?;
        if left.rank() > 1 {
            return Ok(product);
        }
        self.reshaped(&product, &[&product.shape[..product.rank() - 2], &[cols]].concat())
    }

    fn batched_product(&mut self, left: &Value, right: &Value) -> Checked<Value> {
        let rank = left.rank().max(right.rank());
        let left = self.with_rank(left, rank)?;
        let mut right = self.with_rank(right, rank)?;
        let [rows, depth, cols] = [left.shape[rank - 2], left.shape[rank - 1], right.shape[rank - 1]];
        let batch = broadcast(&left.shape[..rank - 2], &right.shape[..rank - 2]);
        let is_right_transposed = right.is_stored_transposed();
        if is_right_transposed {
            right = right.matrix_transposed()?;
        }
        let order = Vec::from_iter(0..rank);
        let mut batched = |matrices: &Value| {
            self.repeated(matrices, &[&batch, &matrices.shape[rank - 2..]].concat(), &order)
        };
        let operands = [batched(&left)?, batched(&right)?];
        let output = Value { shape: [&batch[..], &[rows, cols]].concat(), order, ..left };
        self.push(Op::MatMul { rows, depth, cols, is_right_transposed }, &operands.each_ref(), output)
    }
}
