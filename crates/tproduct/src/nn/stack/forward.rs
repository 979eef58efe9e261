//! The forward pass of a chain.

use burn::tensor::TensorData;
use temper_kernels::{Buffer, HostTensor};

use super::head;
use super::kernel::{Levels, Saved, Stack};
use super::mix::{Gate, Mask, Span};

/// `keep` tells whether the backward pass will need the activations.
pub(super) fn run(stack: &Stack, input: &[f32], weights: Vec<HostTensor>, keep: bool) -> (TensorData, Saved) {
    let mut levels = Levels::new(stack, keep);
    let mut output = Buffer::dirty(stack.batch * stack.output_len());
    let samples = stack.samples_per_task();
    let inputs = input.chunks(samples * stack.widths[0] * stack.tube_len);
    let parts = inputs.zip(output.chunks_mut(samples * stack.output_len()));
    let mut tasks = Vec::from_iter(parts.map(|(input, output)| Task { input, output, masks: Vec::new() }));
    let values: Vec<&[f32]> = weights.iter().map(|weight| &**weight).collect();
    let order = Vec::from_iter(0..=stack.last_level());
    stack.traverse(&mut levels, &values, &order, &mut tasks, |task, level, activations| {
        task.finish(stack, &values, level, activations);
    });
    let masks = tasks.into_iter().map(|task| task.masks).collect();

    let output = match stack.logits {
        Some(logits) => output.into_data([stack.batch, logits]),
        None => output.into_data([stack.batch, stack.widths[stack.last_level()], stack.tube_len]),
    };
    (output, Saved { weights, activations: keep.then_some(levels), masks })
}

/// Some samples on their way through the chain.
struct Task<'a> {
    input: &'a [f32],
    output: &'a mut [f32],
    /// The ReLU masks of each level so far.
    masks: Vec<Vec<Mask>>,
}

impl Task<'_> {
    /// Does all that follows the product of `level`, or for level 0 reads the input.
    fn finish(&mut self, stack: &Stack, weights: &[&[f32]], level: usize, activations: &mut [f32]) {
        let (isa, mixer, last) = (stack.isa, &stack.mixers().forward, stack.last_level());
        let rows = stack.rows(level);
        let samples = activations.chunks_mut(rows.len());
        let per_sample = rows.masks(isa);
        self.masks
            .push(vec![Mask::default(); if stack.relu[level] { samples.len() * per_sample } else { 0 }]);
        if level == 0 {
            for (tubes, sample) in self.input.chunks(rows.width * rows.count).zip(samples) {
                rows.read_tubes(isa, tubes, sample);
                mixer.mix(isa, rows, sample, Span::Enter, Gate::Open);
            }
            return;
        }
        if !stack.relu[level] && level < last {
            return;
        }
        let mut masks = self.masks[level].chunks_mut(per_sample);
        for (sample, output) in samples.zip(self.output.chunks_mut(stack.output_len())) {
            let gate = masks.next().map_or(Gate::Open, Gate::Relu);
            mixer.mix(isa, rows, sample, if level < last { Span::Through } else { Span::Leave }, gate);
            match stack.logits {
                _ if level < last => {}
                Some(_) => head::logits(isa, rows, sample, weights[last], output),
                None => rows.write_tubes(isa, sample, output),
            }
        }
    }
}
