//! Changes of shape and of the order in memory.

use super::{Builder, Value, checked_len};
use crate::error::{Checked, ensure};
use crate::program::{Op, Taps};

impl Value {
    /// The same values, whose axis `i` is this one's `axes[i]`.
    pub fn transposed(&self, axes: &[usize]) -> Checked<Self> {
        let order = self.order.iter().map(|old| axes.iter().position(|axis| axis == old));
        let order = order.collect::<Option<Vec<_>>>().filter(|_| axes.len() == self.rank());
        let order = order.ok_or_else(|| format!("{axes:?} is no order of the axes of {:?}", self.shape))?;
        Ok(Self { shape: axes.iter().map(|axis| self.shape[*axis]).collect(), order, ..*self })
    }

    /// With its last two axes exchanged.
    pub fn matrix_transposed(&self) -> Checked<Self> {
        ensure(self.rank() >= 2, "an input of it is no matrix")?;
        let mut axes = Vec::from_iter(0..self.rank());
        axes.swap(self.rank() - 2, self.rank() - 1);
        self.transposed(&axes)
    }

    /// Whether its last axis lies outside the one before it.
    pub(super) fn is_stored_transposed(&self) -> bool {
        self.rank() >= 2 && self.inner(self.rank() - 1) > self.inner(self.rank() - 2)
    }
}

/// The axes that are longer than 1, which alone have a place in memory.
fn long_axes(shape: &[usize], order: impl IntoIterator<Item = usize>) -> Vec<usize> {
    order.into_iter().filter(|axis| shape[*axis] != 1).collect()
}

impl Builder {
    /// The same tensor, with its axes in this `order` in memory.
    pub(super) fn arranged(&mut self, value: &Value, order: &[usize]) -> Checked<Value> {
        let wanted = long_axes(&value.shape, order.iter().copied());
        let mut found = long_axes(&value.shape, value.order.iter().copied());
        let mut value = Value { order: order.to_vec(), ..value.clone() };
        while let Some(start) = (0..wanted.len()).find(|place| found[*place] != wanted[*place]) {
            // The longest run of axes that belongs at `start` changes places with those before it.
            let middle = found.iter().position(|axis| *axis == wanted[start]).ok_or("its axes repeat")?;
            let end =
                middle + found[middle..].iter().zip(&wanted[start..]).take_while(|(a, b)| a == b).count();
            let len = |axes: &[usize]| axes.iter().map(|axis| value.shape[*axis]).product();
            let swap = Op::Swap {
                first: len(&found[start..middle]),
                second: len(&found[middle..end]),
                inner: len(&found[end..]),
            };
            value = self.push(swap, &[&value], value.clone())?;
            found[start..end].rotate_left(middle - start);
        }
        Ok(value)
    }

    pub fn row_major(&mut self, value: &Value) -> Checked<Value> {
        self.arranged(value, &Vec::from_iter(0..value.rank()))
    }

    pub(super) fn with_innermost(&mut self, value: &Value, axis: usize) -> Checked<Value> {
        let others = value.order.iter().copied().filter(|own| *own != axis);
        self.arranged(value, &Vec::from_iter(others.chain([axis])))
    }

    pub fn reshaped(&mut self, value: &Value, shape: &[usize]) -> Checked<Value> {
        ensure(
            checked_len(shape)? == value.len(),
            format_args!("{:?} cannot become {shape:?}", value.shape),
        )?;
        let old = long_axes(&value.shape, 0..value.rank());
        let new = long_axes(shape, 0..shape.len());
        if !old.iter().map(|axis| value.shape[*axis]).eq(new.iter().map(|axis| shape[*axis])) {
            let order = (0..shape.len()).collect();
            return Ok(Value { shape: shape.to_vec(), order, ..self.row_major(value)? });
        }
        // Only axes of length 1 come or go, so nothing need move.
        let long = value.order.iter().filter_map(|axis| Some(new[old.iter().position(|own| own == axis)?]));
        let order = (0..shape.len()).filter(|axis| shape[*axis] == 1).chain(long).collect();
        Ok(Value { shape: shape.to_vec(), order, ..*value })
    }

    /// With axes of length 1 in front, up to this `rank`.
    pub fn with_rank(&mut self, value: &Value, rank: usize) -> Checked<Value> {
        self.reshaped(value, &[&vec![1; rank.saturating_sub(value.rank())][..], &value.shape].concat())
    }

    /// Repeated to `shape`, which has its rank, and laid out in this `order`.
    pub(super) fn repeated(&mut self, value: &Value, shape: &[usize], order: &[usize]) -> Checked<Value> {
        checked_len(shape)?;
        let mut value = self.arranged(value, order)?;
        for axis in order.iter().rev().copied() {
            if value.shape[axis] != shape[axis] {
                ensure(
                    value.shape[axis] == 1,
                    format_args!("{:?} cannot be broadcast to {shape:?}", value.shape),
                )?;
                value = self.along(&value, axis, Taps::picking(1, shape[axis], |_| Some(0))?)?;
            }
        }
        Ok(value)
    }

    /// Broadcast against `shape`.
    pub fn expanded(&mut self, value: &Value, shape: &[usize]) -> Checked<Value> {
        let value = self.with_rank(value, shape.len())?;
        let shape = broadcast(&value.shape, &[&vec![1; value.rank() - shape.len()], shape].concat());
        self.repeated(&value, &shape, &value.order)
    }

    pub fn concat(&mut self, values: &[Value], axis: usize) -> Checked<Value> {
        let first = values.first().ok_or("it has no input")?;
        let agrees = |value: &Value| {
            value.rank() == first.rank()
                && (0..first.rank()).all(|own| own == axis || value.shape[own] == first.shape[own])
        };
        ensure(values.iter().all(agrees), "its inputs' shapes disagree")?;
        let mut output = self.leader(values).clone();
        output.shape[axis] = values.iter().map(|value| value.shape[axis]).sum();
        let parts =
            values.iter().filter(|value| value.len() > 0).map(|value| self.arranged(value, &output.order));
        let parts = parts.collect::<Checked<Vec<_>>>()?;
        let runs = parts.iter().map(|part| part.shape[axis] * part.inner(axis)).collect();
        self.push(Op::Concat(runs), &Vec::from_iter(&parts), output)
    }

    /// Of one or more `values`, the one whose order in memory the others take, since it would cost most to change.
    pub(super) fn leader<'a>(&self, values: &'a [Value]) -> &'a Value {
        let by_cost = values.iter().rev().max_by_key(|value| (!self.is_constant(value), value.len()));
        by_cost.expect("there is a value")
    }
}

/// The shape that two of one rank are broadcast to, if they can be.
pub(super) fn broadcast(first: &[usize], second: &[usize]) -> Vec<usize> {
    first.iter().zip(second).map(|(first, second)| if *first == 1 { *second } else { *first }).collect()
}
