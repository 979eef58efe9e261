//! Joining operations: batch norms and biases into the weights before them, and spelt-out activations into one.

use std::sync::Arc;

use super::{Binary, Node, Op, Unary};

/// Leaves the nodes that were joined to others unread, and returns the one that now gives the last one's values.
pub(super) fn fuse(nodes: &mut [Node]) -> usize {
    let mut readers = vec![0_usize; nodes.len()];
    nodes.iter().flat_map(|node| &node.inputs).for_each(|input| readers[*input] += 1);
    let mut replacements = Vec::from_iter(0..nodes.len());
    for index in 0..nodes.len() {
        let (earlier, [node, ..]) = nodes.split_at_mut(index) else { continue };
        node.inputs.iter_mut().for_each(|input| *input = replacements[*input]);
        match (&node.op, &node.inputs[..]) {
            (Op::ScaleShift { scale, shift }, &[input])
                if readers[input] == 1 && absorb(&mut earlier[input].op, scale, shift) =>
            {
                replacements[index] = input;
                readers[input] = readers[index];
            }
            (Op::Binary(Binary::Mul), &[first, second]) => {
                let gates = |gate: usize, value: usize| {
                    matches!(earlier[gate].op, Op::Unary(Unary::Sigmoid)) && earlier[gate].inputs == [value]
                };
                if gates(first, second) || gates(second, first) {
                    node.op = Op::Unary(Unary::Silu);
                    node.operator = Some("Swish".into());
                    node.inputs = vec![first.min(second)];
                } else if is_normal_share(earlier, first.max(second), first.min(second)) {
                    node.op = Op::Unary(Unary::Gelu);
                    node.operator = Some("Gelu".into());
                    node.inputs = vec![first.min(second)];
                }
            }
            _ => {}
        }
    }
    replacements[nodes.len() - 1]
}

/// Whether number `gate` is `(1 + erf(x / √2)) / 2` of number `value`.
fn is_normal_share(nodes: &[Node], gate: usize, value: usize) -> bool {
    let input_of_affine = |node: usize, factor: f32, offset: f32| match &nodes[node].op {
        Op::ScaleShift { scale, shift } if scale[..] == [factor] && shift[..] == [offset] => {
            Some(nodes[node].inputs[0])
        }
        _ => None,
    };
    let erf = input_of_affine(gate, 0.5, 0.5).filter(|node| matches!(nodes[*node].op, Op::Unary(Unary::Erf)));
    erf.and_then(|erf| input_of_affine(nodes[erf].inputs[0], std::f32::consts::FRAC_1_SQRT_2, 0.0))
        == Some(value)
}

/// Makes `op` scale and shift its output too, if it can.
fn absorb(op: &mut Op, scale: &[f32], shift: &[f32]) -> bool {
    let fits = |channels: usize| channels.is_multiple_of(scale.len());
    let factors = || scale.iter().cycle();
    let bias = match op {
        Op::Conv { weight, bias, .. } | Op::Depthwise { weight, bias, .. } if fits(bias.len()) => {
            let len = weight.len() / bias.len();
            for (filter, factor) in Arc::make_mut(weight).chunks_mut(len).zip(factors()) {
                filter.iter_mut().for_each(|weight| *weight *= factor);
            }
            bias
        }
        Op::Linear { weight, bias } if fits(bias.len()) => {
            Arc::make_mut(weight).iter_mut().zip(factors()).for_each(|(weight, factor)| *weight *= factor);
            bias
        }
        Op::ScaleShift { scale: own, shift: bias } if fits(bias.len()) => {
            own.iter_mut().zip(factors()).for_each(|(own, factor)| *own *= factor);
            bias
        }
        _ => return false,
    };
    for ((bias, factor), shift) in bias.iter_mut().zip(factors()).zip(shift.iter().cycle()) {
        *bias = *bias * factor + shift;
    }
    true
}
