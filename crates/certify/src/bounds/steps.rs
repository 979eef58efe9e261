//! A graph's operations, as the few kinds that bounds pass through.

use std::collections::BTreeSet;
use std::sync::Arc;

use temper_graph::Graph;
use temper_graph::program::{Binary, Node, Op, Taps, Unary};

use super::product::Product;
use super::sum::{Sum, sources_along};
use crate::{Error, Result};

pub(super) enum Kind {
    Input,
    Constant(Arc<[f32]>),
    Product(Product),
    Sum(Sum),
    Relu,
    Max(Pooling),
}

/// The largest of some values along one axis.
pub(super) struct Pooling {
    taps: Taps,
    inner: usize,
}

impl Pooling {
    #[inline(always)]
    pub fn sources(&self, place: usize) -> impl Iterator<Item = usize> + Clone {
        sources_along(&self.taps, self.inner, place).map(|(source, _)| source)
    }
}

pub(super) struct Step {
    pub kind: Kind,
    /// Earlier steps.
    pub inputs: Vec<usize>,
    pub len: usize,
    /// Whether nothing before it is relaxed.
    pub is_linear: bool,
    /// Whether its intervals are the true ranges, if the input is a box.
    pub has_exact_intervals: bool,
    /// Whether its values are then a box too.
    is_box: bool,
}

impl Step {
    /// Whether it is not linear, so that lines must stand in for it.
    pub fn is_relaxed(&self) -> bool {
        matches!(self.kind, Kind::Relu | Kind::Max(_))
    }

    /// About how many terms each of its values sums.
    pub fn terms(&self) -> usize {
        if let Kind::Product(product) = &self.kind { product.depth } else { 1 }
    }

    fn new(kind: Kind, inputs: Vec<usize>, len: usize, earlier: &[Self]) -> Self {
        let has_exact_intervals = inputs.len() <= 1 && inputs.iter().all(|input| earlier[*input].is_box);
        let keeps_box = matches!(kind, Kind::Input | Kind::Sum(Sum::Scale { .. } | Sum::Swap { .. }));
        let is_linear = inputs.iter().all(|input| earlier[*input].is_linear && !earlier[*input].is_relaxed());
        Self { kind, inputs, len, is_linear, has_exact_intervals, is_box: has_exact_intervals && keeps_box }
    }
}

/// The input, its normalisation, and then a step for each of the graph's other nodes.
pub(super) fn of(graph: &Graph, mean: &[f32], deviation: &[f32]) -> Result<Vec<Step>> {
    let nodes = graph.nodes();
    let scale = Vec::from_iter(deviation.iter().map(|deviation| f64::from(*deviation).recip()));
    let shift = mean.iter().zip(&scale).map(|(mean, scale)| -f64::from(*mean) * scale).collect();
    let mut steps = vec![Step::new(Kind::Input, Vec::new(), nodes[0].len, &[])];
    steps.push(Step::new(Kind::Sum(Sum::Scale { scale, shift }), vec![0], nodes[0].len, &steps));
    let mut unsupported = BTreeSet::new();
    for node in &nodes[1..] {
        let (kind, inputs) = translated(node, nodes).unwrap_or_else(|| {
            unsupported.insert(node.operator.as_deref().map_or("an unnamed operator".into(), String::from));
            (Kind::Input, Vec::new())
        });
        steps.push(Step::new(kind, inputs.iter().map(|input| input + 1).collect(), node.len, &steps));
    }
    if unsupported.is_empty() {
        Ok(steps)
    } else {
        Err(Error::Unsupported(unsupported.into_iter().collect()))
    }
}

pub(super) fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// What `node` is, and the nodes that it reads as that.
fn translated(node: &Node, nodes: &[Node]) -> Option<(Kind, Vec<usize>)> {
    let kind = match &node.op {
        Op::Constant(values) => Kind::Constant(values.clone()),
        Op::Conv { shape, weight, bias } => Kind::Product(Product::convolution(*shape, weight, bias)),
        Op::Linear { weight, bias } => Kind::Product(Product::linear(weight, bias)),
        Op::Depthwise { shape, weight, bias } => {
            Kind::Sum(Sum::Depthwise { shape: *shape, weight: widened(weight), bias: widened(bias) })
        }
        Op::ScaleShift { scale, shift } => {
            Kind::Sum(Sum::Scale { scale: widened(scale), shift: widened(shift) })
        }
        Op::Binary(Binary::Add) => Kind::Sum(Sum::Pair { sign: 1.0 }),
        Op::Binary(Binary::Sub) => Kind::Sum(Sum::Pair { sign: -1.0 }),
        Op::Along { taps, inner } => Kind::Sum(Sum::Along { taps: taps.clone(), inner: *inner }),
        &Op::Swap { first, second, inner } => Kind::Sum(Sum::Swap { first, second, inner }),
        Op::Concat(runs) => Kind::Sum(Sum::Concat(runs.clone())),
        Op::Unary(Unary::RELU) => Kind::Relu,
        Op::MaxAlong { taps, inner } => Kind::Max(Pooling { taps: taps.clone(), inner: *inner }),
        _ => return with_constant(node, nodes),
    };
    Some((kind, node.inputs.clone()))
}

/// A product or quotient is linear if one operand is a constant.
fn with_constant(node: &Node, nodes: &[Node]) -> Option<(Kind, Vec<usize>)> {
    let (values, is_right, other) = match node.inputs[..] {
        [left, right] => match [&nodes[left].op, &nodes[right].op] {
            [_, Op::Constant(values)] => (widened(values), true, left),
            [Op::Constant(values), _] => (widened(values), false, right),
            _ => return None,
        },
        _ => return None,
    };
    let scaling = |scale: Vec<f64>| Kind::Sum(Sum::Scale { shift: vec![0.0; scale.len()], scale });
    let kind = match node.op {
        Op::Binary(Binary::Mul) => scaling(values),
        Op::Binary(Binary::Div) if is_right => scaling(values.into_iter().map(f64::recip).collect()),
        Op::MatMul { rows, depth, cols, is_right_transposed } if is_right => {
            Kind::Product(Product::matrices(&values, [rows, depth, cols], is_right_transposed))
        }
        Op::MatMul { rows, depth, cols, is_right_transposed } => {
            let steps = if is_right_transposed { [1, depth] } else { [cols, 1] };
            Kind::Sum(Sum::FromLeft { weight: values, dims: [rows, depth, cols], steps })
        }
        _ => return None,
    };
    Some((kind, vec![other]))
}
