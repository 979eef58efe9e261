//! A whole program as one kernel. Each thread takes a few samples through all of it, so that their values stay in
//! its cache and no operation waits for another thread.

mod axis;
mod depthwise;
mod elementwise;
mod products;
mod rows;
mod step;

use std::sync::Arc;

use burn::tensor::TensorData;
use step::{Kept, Step};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Kernel, threads};

use crate::program::{Op, Program};

/// A group's pass computes at least so many values, so that starting its operations costs little.
const GROUP_VALUES: usize = 1 << 18;
/// And this many for each weight, so that the weights' way from memory costs little.
const VALUES_PER_WEIGHT: usize = 3;

/// An operation's output, which later ones and the backward pass may share.
type Values = Arc<Buffer>;

fn copied(values: &[f32]) -> Buffer {
    let mut copy = Buffer::dirty(values.len());
    copy.copy_from_slice(values);
    copy
}

/// `values` to overwrite, copied only if they are shared.
fn owned(values: Values) -> Buffer {
    Arc::try_unwrap(values).unwrap_or_else(|shared| copied(&shared))
}

/// The output of `op` for one sample, to fold constants with.
pub(crate) fn evaluate(op: &Op, inputs: &[&[f32]]) -> Arc<[f32]> {
    let inputs = inputs.iter().map(|values| Arc::new(copied(values))).collect();
    Step::new(op.clone(), 0, Isa::current()).forward(inputs, false).0[..].into()
}

/// A program whose weights are packed for this processor.
pub(crate) struct Prepared {
    program: Arc<Program>,
    steps: Vec<Step>,
    isa: Isa,
}

impl Prepared {
    pub fn new(program: &Arc<Program>) -> Self {
        let isa = Isa::current();
        let steps = threads::map(&program.nodes, |node| Step::new(node.op.clone(), node.len, isa));
        Self { program: program.clone(), steps, isa }
    }

    fn forward(&self, inputs: &[f32], keeps: bool) -> (Values, Vec<Kept>) {
        let Program { nodes, last_readers } = &*self.program;
        let samples = inputs.len() / nodes[0].len;
        let mut values = vec![Some(Arc::new(copied(inputs)))];
        let mut tape = vec![Kept::Nothing];
        for (index, node) in nodes.iter().enumerate().skip(1) {
            let (output, kept) = if let Op::Constant(constant) = &node.op {
                let mut repeated = Buffer::dirty(samples * node.len);
                repeated.chunks_exact_mut(node.len).for_each(|sample| sample.copy_from_slice(constant));
                (Arc::new(repeated), Kept::Nothing)
            } else {
                let inputs = node.inputs.iter().filter_map(|input| values[*input].clone()).collect();
                for input in node.inputs.iter().filter(|input| last_readers[**input] == index) {
                    values[*input] = None;
                }
                self.steps[index].forward(inputs, keeps)
            };
            values.push(Some(output));
            tape.push(if keeps { kept } else { Kept::Nothing });
        }
        (values.pop().flatten().expect("nothing reads the output"), tape)
    }

    fn backward(&self, tape: &[Kept], gradient: &[f32]) -> Option<Buffer> {
        let nodes = &self.program.nodes;
        let mut gradients = Vec::from_iter(nodes.iter().map(|_| None));
        gradients[nodes.len() - 1] = Some(copied(gradient));
        for (index, node) in nodes.iter().enumerate().skip(1).rev() {
            let Some(gradient) = gradients[index].take().filter(|_| !node.is_constant()) else { continue };
            for (input, part) in node.inputs.iter().zip(self.steps[index].backward(&tape[index], gradient)) {
                match &mut gradients[*input] {
                    Some(sum) => elementwise::add(self.isa, sum, &part),
                    none => *none = Some(part),
                }
            }
        }
        gradients.swap_remove(0)
    }

    /// The number of samples that go through together. It changes no result.
    fn group_size(&self, samples: usize) -> usize {
        let wanted =
            GROUP_VALUES.max(VALUES_PER_WEIGHT * self.program.weights()).div_ceil(self.program.values());
        let rounds = samples.div_ceil(wanted * threads::count());
        let largest = samples.div_ceil(rounds * threads::count());
        // A last group that is nearly empty would leave its thread idle.
        let longest_share = |size: &usize| samples.div_ceil(size * threads::count()) * size;
        (largest.div_ceil(2)..=largest).rev().min_by_key(longest_share).unwrap_or(largest)
    }
}

/// Takes `[samples, inputs]` to `[samples, outputs]`.
pub(crate) struct Run(pub Arc<Prepared>);

impl Run {
    /// A sample's numbers of inputs and outputs.
    fn lens(&self) -> [usize; 2] {
        let nodes = &self.0.program.nodes;
        [nodes[0].len, nodes[nodes.len() - 1].len]
    }
}

impl Kernel for Run {
    /// The size of a group, and each one's tape.
    type Saved = (usize, Vec<Vec<Kept>>);

    fn forward(&self, inputs: Vec<HostTensor>, wanted: &[bool]) -> (TensorData, Self::Saved) {
        let [input_len, output_len] = self.lens();
        let samples = inputs[0].len() / input_len;
        let size = self.0.group_size(samples);
        let mut outputs = Buffer::dirty(samples * output_len);
        let groups = inputs[0].chunks(size * input_len).zip(outputs.chunks_mut(size * output_len));
        let tapes = threads::map(groups, |(inputs, outputs)| {
            let (values, tape) = self.0.forward(inputs, wanted[0]);
            outputs.copy_from_slice(&values);
            tape
        });
        (outputs.into_data([samples, output_len]), (size, tapes))
    }

    fn backward(
        &self,
        (size, tapes): &Self::Saved,
        gradient: HostTensor,
        _: &[bool],
    ) -> Vec<Option<TensorData>> {
        let [input_len, output_len] = self.lens();
        let samples = gradient.len() / output_len;
        let mut of_inputs = Buffer::dirty(samples * input_len);
        let groups = gradient.chunks(size * output_len).zip(of_inputs.chunks_mut(size * input_len));
        threads::for_each(groups.zip(tapes), |((gradient, of_inputs), tape)| {
            match self.0.backward(tape, gradient) {
                Some(found) => of_inputs.copy_from_slice(&found),
                None => of_inputs.fill(0.0),
            }
        });
        vec![Some(of_inputs.into_data([samples, input_len]))]
    }
}
