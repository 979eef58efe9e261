//! What a graph is lowered to: a few operations on flat, contiguous arrays of a fixed size.
//!
//! An operation names only the innermost sizes of its arrays. All that lies outside them is one more axis, which the
//! batch joins, so a program that was lowered for one sample runs on any number of them.

mod fuse;
mod narrow;
mod taps;

use std::sync::Arc;

pub use taps::Taps;
use temper_nets::ops::ConvShape;

/// What a [`Node`] computes from its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Op {
    /// The network's input, row-major.
    Input,
    /// The same for every sample.
    Constant(Arc<[f32]>),
    /// On `[height, width, channels]`. The weight is `[outputs, inputs, rows, cols]`.
    Conv { shape: ConvShape, weight: Arc<[f32]>, bias: Vec<f32> },
    /// As `Conv`, with each channel alone. The weight is `[channels, rows, cols]`.
    Depthwise { shape: ConvShape, weight: Arc<[f32]>, bias: Vec<f32> },
    /// The weight is `[inputs, outputs]`, and there is a bias for each output.
    Linear { weight: Arc<[f32]>, bias: Vec<f32> },
    /// `[rows, depth]` times `[depth, cols]`, which is stored as `[cols, depth]` if `is_right_transposed`.
    MatMul { rows: usize, depth: usize, cols: usize, is_right_transposed: bool },
    /// `x · scale + shift`, with one of each for every channel of the innermost axis.
    ScaleShift { scale: Vec<f32>, shift: Vec<f32> },
    /// Of each value alone.
    Unary(Unary),
    /// Of two arrays of one size.
    Binary(Binary),
    /// Gives each row of `len` the mean 0 and the variance 1.
    Standardise { len: usize, epsilon: f32 },
    /// Of each row of `len`, or its logarithm.
    Softmax { len: usize, is_log: bool },
    /// A linear map along the first axis of `[len, inner]`: slices, padding, sums, means and resizing.
    Along { taps: Taps, inner: usize },
    /// As `Along`, with the largest of the sources instead of their weighted sum. Of equal ones the first wins.
    MaxAlong { taps: Taps, inner: usize },
    /// `[first, second, inner]` to `[second, first, inner]`.
    Swap { first: usize, second: usize, inner: usize },
    /// Takes a run of each of its inputs in turn. These are the runs' lengths.
    Concat(Vec<usize>),
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are named as in ONNX")]
pub enum Unary {
    Clip {
        low: f32,
        high: f32,
    },
    LeakyRelu(f32),
    Elu(f32),
    Sigmoid,
    Silu,
    HardSwish,
    Tanh,
    Erf,
    Gelu,
    Softplus,
    Exp,
    Log,
    Sin,
    Power(f32),
    Floor,
    /// To the nearest whole number, and from a half to the even one.
    Round,
}

impl Unary {
    /// The larger of the value and 0.
    pub const RELU: Self = Self::Clip { low: 0.0, high: f32::INFINITY };
}

/// A function of two values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are named as in ONNX")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    /// 1 if the first is less than the second, else 0.
    Less,
    Equal,
    /// The first where the second is not 0, else 0, though the first be infinite.
    Keep,
}

/// One step of a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// Earlier nodes.
    pub inputs: Vec<usize>,
    /// The number of its values for one sample.
    pub len: usize,
    /// The file's operator that it is a part of, if there is one.
    pub operator: Option<Arc<str>>,
}

impl Node {
    pub(crate) fn new(op: Op, inputs: Vec<usize>, len: usize) -> Self {
        Self { op, inputs, len, operator: None }
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.op, Op::Constant(_))
    }
}

/// Nodes in an order in which they can run. The first is the input, and the last the output.
#[derive(Debug)]
pub(crate) struct Program {
    pub nodes: Vec<Node>,
    /// For each node, the last one that reads it.
    pub last_readers: Vec<usize>,
}

impl Program {
    /// The part of `nodes` that number `output` needs, with what can be fused joined.
    pub fn new(nodes: Vec<Node>, output: usize) -> Self {
        let mut nodes = needed(nodes, output);
        let output = fuse::fuse(&mut nodes);
        let (nodes, output) = narrow::narrow(needed(nodes, output));
        let nodes = needed(nodes, output);
        let mut last_readers = vec![0; nodes.len()];
        for (reader, node) in nodes.iter().enumerate() {
            node.inputs.iter().for_each(|input| last_readers[*input] = reader);
        }
        Self { nodes, last_readers }
    }

    /// With `op` on its output, which makes `len` values.
    pub fn followed_by(&self, op: Op, len: usize) -> Self {
        let last = self.nodes.len() - 1;
        let mut longer = Self { nodes: self.nodes.clone(), last_readers: self.last_readers.clone() };
        longer.nodes.push(Node::new(op, vec![last], len));
        longer.last_readers[last] = last + 1;
        longer.last_readers.push(0);
        longer
    }

    /// The number of values that a sample's pass computes.
    pub fn values(&self) -> usize {
        self.nodes.iter().filter(|node| !node.is_constant()).map(|node| node.len).sum()
    }

    /// The number of weights in its products.
    pub fn weights(&self) -> usize {
        let weights = |node: &Node| match &node.op {
            Op::Conv { weight, .. } | Op::Linear { weight, .. } => weight.len(),
            _ => 0,
        };
        self.nodes.iter().map(weights).sum()
    }
}

/// The input and the nodes that number `output` depends on, numbered anew.
fn needed(nodes: Vec<Node>, output: usize) -> Vec<Node> {
    let mut is_needed = Vec::from_iter((0..nodes.len()).map(|node| node == 0 || node == output));
    for (index, node) in nodes.iter().enumerate().rev() {
        if is_needed[index] {
            node.inputs.iter().for_each(|input| is_needed[*input] = true);
        }
    }
    let mut numbers = vec![0; nodes.len()];
    let mut kept = Vec::new();
    for (index, mut node) in nodes.into_iter().enumerate().filter(|(index, _)| is_needed[*index]) {
        numbers[index] = kept.len();
        node.inputs.iter_mut().for_each(|input| *input = numbers[*input]);
        kept.push(node);
    }
    kept
}
