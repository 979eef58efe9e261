//! Taking a slice before the operations that it ends, so that they work only on the rows that are kept. A
//! transformer's head reads one token, which spares the others its last block's MLP.

use super::{Node, Op};

/// The same program with its last slice of whole rows taken as early as it can be, and its output's number.
pub(super) fn narrow(nodes: Vec<Node>) -> (Vec<Node>, usize) {
    let last_slice = nodes.iter().enumerate().rev().find_map(|(index, node)| match &node.op {
        Op::Along { taps, inner } if taps.run().is_some() && node.len == taps.places() * inner => {
            Some((index, taps.clone()))
        }
        _ => None,
    });
    let output = nodes.len() - 1;
    let Some((slice, taps)) = last_slice else { return (nodes, output) };
    let is_narrowed = narrowed(&nodes, slice, taps.sources);
    let lens = Vec::from_iter(nodes.iter().map(|node| node.len));
    let kept_len = |len: usize| len / taps.sources * taps.places();

    let mut rebuilt = Vec::new();
    let mut numbers = Vec::<usize>::new();
    for (index, mut node) in nodes.into_iter().enumerate() {
        if index == slice && is_narrowed[node.inputs[0]] {
            numbers.push(numbers[node.inputs[0]]);
            continue;
        }
        for input in &mut node.inputs {
            let old = std::mem::replace(input, numbers[*input]);
            if is_narrowed[index] && !is_narrowed[old] {
                let op = Op::Along { taps: taps.clone(), inner: lens[old] / taps.sources };
                rebuilt.push(Node::new(op, vec![*input], kept_len(lens[old])));
                *input = rebuilt.len() - 1;
            }
        }
        if is_narrowed[index] {
            node.len = kept_len(node.len);
        }
        numbers.push(rebuilt.len());
        rebuilt.push(node);
    }
    (rebuilt, numbers[output])
}

/// Which nodes work on each of so many `rows` alone, and are read only through number `slice`.
fn narrowed(nodes: &[Node], slice: usize, rows: usize) -> Vec<bool> {
    let mut is_read_whole = vec![false; nodes.len()];
    let mut is_narrowed = vec![false; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let unit = match &node.op {
            Op::Unary(_) | Op::Binary(_) => Some(1),
            Op::Linear { bias, .. } | Op::ScaleShift { shift: bias, .. } => Some(bias.len()),
            Op::Standardise { len, .. } | Op::Softmax { len, .. } => Some(*len),
            _ => None,
        };
        is_narrowed[index] = index < slice
            && !is_read_whole[index]
            && unit.is_some_and(|unit| node.len.is_multiple_of(rows * unit));
        if !is_narrowed[index] && index != slice {
            node.inputs.iter().for_each(|input| is_read_whole[*input] = true);
        }
    }
    is_narrowed
}
