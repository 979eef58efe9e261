//! Building a program from tensors of any rank. All shapes are known, so whatever does not depend on the input is
//! computed at once. A transposition moves nothing until an operation needs its axes in some order, which is how
//! features stay channels-last.

mod arithmetic;
mod convolution;
mod layout;

use std::sync::Arc;

pub(crate) use convolution::Side;

use crate::cpu::evaluate;
use crate::error::{Checked, ensure};
use crate::program::{Node, Op, Taps};

/// The most values of one tensor: 1 GB.
const MAX_VALUES: usize = 1 << 28;
/// The most values of one sample's whole pass: 8 GB.
const MAX_PASS_VALUES: usize = 1 << 31;
/// Folded constants may take this much, and a few times the file's weights.
const FREE_CONSTANTS: usize = 1 << 26;
const COPIES_OF_WEIGHTS: usize = 8;
const MAX_RANK: usize = 12;

/// A tensor. Whole numbers and truth values are held as `f32` too.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub node: usize,
    pub shape: Vec<usize>,
    /// Its axes as they lie in memory, the outermost first.
    order: Vec<usize>,
    pub is_whole: bool,
}

impl Value {
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The axis that ONNX calls `axis`, which counts from the end if it is negative.
    pub fn axis(&self, axis: i64) -> Checked<usize> {
        place(axis, self.rank())
            .ok_or_else(|| format!("there is no axis {axis} in the shape {:?}", self.shape))
    }

    /// The number of values from one place along `axis` to the next.
    fn inner(&self, axis: usize) -> usize {
        self.order.iter().rev().take_while(|own| **own != axis).map(|own| self.shape[*own]).product()
    }
}

/// The place `index` among `len`, from the end if it is negative.
pub(crate) fn place(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|place| *place < len)
}

/// The number of values of `shape`, unless that is over the limit.
pub(crate) fn checked_len(shape: &[usize]) -> Checked<usize> {
    let without_zeros = shape.iter().try_fold(1_usize, |len, side| len.checked_mul((*side).max(1)));
    ensure(
        shape.len() <= MAX_RANK && without_zeros.is_some_and(|len| len <= MAX_VALUES),
        format_args!("a tensor of shape {shape:?} is over the limit of {MAX_RANK} axes and 2²⁸ values"),
    )?;
    Ok(shape.iter().product())
}

pub(crate) struct Builder {
    pub nodes: Vec<Node>,
    pass_values: usize,
    /// The floats that constants may still take.
    constant_budget: usize,
}

impl Builder {
    /// With the input, which has this `shape`.
    pub fn new(shape: &[usize]) -> Checked<(Self, Value)> {
        let len = checked_len(shape)?;
        ensure(len > 0, format_args!("its input has the empty shape {shape:?}"))?;
        let nodes = vec![Node::new(Op::Input, Vec::new(), len)];
        let input =
            Value { node: 0, shape: shape.to_vec(), order: (0..shape.len()).collect(), is_whole: false };
        Ok((Self { nodes, pass_values: len, constant_budget: FREE_CONSTANTS }, input))
    }

    /// Makes room for what is computed from so many values of the file's.
    pub fn allow_for_weights(&mut self, len: usize) {
        self.constant_budget += COPIES_OF_WEIGHTS * len;
    }

    /// Must come before so many floats are allocated.
    pub fn reserve(&mut self, len: usize) -> Checked<()> {
        let left = self.constant_budget.checked_sub(len);
        self.constant_budget =
            left.ok_or("its constants would take far more memory than the file's weights do")?;
        Ok(())
    }

    /// `values` are row-major.
    pub fn constant(
        &mut self,
        shape: &[usize],
        values: impl Into<Arc<[f32]>>,
        is_whole: bool,
    ) -> Checked<Value> {
        let values = values.into();
        let len = checked_len(shape)?;
        ensure(values.len() == len, format_args!("{} values do not fill the shape {shape:?}", values.len()))?;
        self.nodes.push(Node::new(Op::Constant(values), Vec::new(), len));
        Ok(Value {
            node: self.nodes.len() - 1,
            shape: shape.to_vec(),
            order: (0..shape.len()).collect(),
            is_whole,
        })
    }

    pub fn scalar(&mut self, value: f32) -> Checked<Value> {
        self.constant(&[], [value], false)
    }

    pub fn is_constant(&self, value: &Value) -> bool {
        self.nodes[value.node].is_constant()
    }

    /// A constant's values, row-major.
    pub fn values(&mut self, value: &Value) -> Checked<Arc<[f32]>> {
        let node = self.row_major(value)?.node;
        match &self.nodes[node].op {
            Op::Constant(values) => Ok(values.clone()),
            _ => Err("a weight, size or index of it depends on the input's values".into()),
        }
    }

    /// The output of `op`, which is like `like` but for its node.
    fn push(&mut self, op: Op, inputs: &[&Value], like: Value) -> Checked<Value> {
        let len = checked_len(&like.shape)?;
        ensure(len == 0 || inputs.iter().all(|input| input.len() > 0), "an input of it is empty")?;
        let constants = inputs.iter().map(|input| match &self.nodes[input.node].op {
            Op::Constant(values) => Some(values.clone()),
            _ => None,
        });
        let (op, inputs) = match constants.collect::<Option<Vec<_>>>() {
            _ if len == 0 => (Op::Constant([].into()), Vec::new()),
            Some(constants) => {
                self.reserve(len)?;
                (
                    Op::Constant(evaluate(&op, &Vec::from_iter(constants.iter().map(|values| &**values)))),
                    Vec::new(),
                )
            }
            None => {
                self.pass_values += len;
                ensure(self.pass_values <= MAX_PASS_VALUES, "one sample would take over 8 GB")?;
                (op, inputs.iter().map(|input| input.node).collect())
            }
        };
        self.nodes.push(Node::new(op, inputs, len));
        Ok(Value { node: self.nodes.len() - 1, ..like })
    }

    /// Applies `taps` along `axis`.
    pub fn along(&mut self, value: &Value, axis: usize, taps: Taps) -> Checked<Value> {
        self.map_axis(value, axis, taps, |taps, inner| Op::Along { taps, inner })
    }

    /// The largest of each place's `taps` along `axis`.
    pub fn max_along(&mut self, value: &Value, axis: usize, taps: Taps) -> Checked<Value> {
        ensure(
            (0..taps.places()).all(|place| !taps.of(place).is_empty()),
            "a window of it holds only padding",
        )?;
        self.map_axis(value, axis, taps, |taps, inner| Op::MaxAlong { taps, inner })
    }

    fn map_axis(
        &mut self,
        value: &Value,
        axis: usize,
        taps: Taps,
        op: fn(Taps, usize) -> Op,
    ) -> Checked<Value> {
        if taps.run() == Some(0..value.shape[axis]) {
            return Ok(value.clone());
        }
        // A tap and its transpose are as large as this many floats.
        self.reserve(8 * taps.count() + 2 * (taps.places() + taps.sources))?;
        let mut output = value.clone();
        output.shape[axis] = taps.places();
        self.push(op(taps, value.inner(axis)), &[value], output)
    }

    /// `len` places from `first` on along `axis`.
    pub fn narrow(&mut self, value: &Value, axis: usize, first: usize, len: usize) -> Checked<Value> {
        self.along(value, axis, Taps::picking(value.shape[axis], len, |place| Some(first + place))?)
    }

    /// Sums or averages `axes`, which stay with the length 1.
    pub fn sum(&mut self, value: &Value, axes: &[usize], is_mean: bool) -> Checked<Value> {
        // The outermost first, since its runs are the longest.
        value.order.iter().filter(|axis| axes.contains(axis)).try_fold(value.clone(), |sum, axis| {
            let len = sum.shape[*axis];
            self.along(&sum, *axis, Taps::summing(len, if is_mean { (len as f32).recip() } else { 1.0 })?)
        })
    }

    /// Applies `op`, which works on whole rows, along `axis`.
    pub fn on_rows(&mut self, value: &Value, axis: usize, op: Op) -> Checked<Value> {
        let rows = self.with_innermost(value, axis)?;
        self.push(op, &[&rows], rows.clone())
    }
}
