//! The forward pass of a chain.

use burn::tensor::TensorData;
use temper_kernels::{Buffer, HostTensor, threads};

use super::head;
use super::kernel::{Levels, Saved, Stack, TaskLevels};
use super::mix::{Gate, Mask, Span};

/// `keep` tells whether the backward pass will need the activations.
pub(super) fn run(stack: &Stack, input: &[f32], weights: Vec<HostTensor>, keep: bool) -> (TensorData, Saved) {
    let mut levels = Levels::new(stack, keep);
    let mut output = Buffer::dirty(stack.batch * stack.output_len());
    let samples = stack.samples_per_task();
    let inputs = input.chunks(samples * stack.widths[0] * stack.tube_len);
    let tasks = inputs.zip(output.chunks_mut(samples * stack.output_len())).zip(levels.tasks(stack));
    let values: Vec<&[f32]> = weights.iter().map(|weight| &**weight).collect();
    let masks = threads::map(tasks, |((input, output), memory)| task(stack, &values, input, memory, output));

    let output = match stack.logits {
        Some(logits) => output.into_data([stack.batch, logits]),
        None => output.into_data([stack.batch, stack.widths[stack.last_level()], stack.tube_len]),
    };
    (output, Saved { weights, activations: keep.then_some(levels), masks })
}

/// Takes some samples through the chain, and returns each level's ReLU masks.
fn task(
    stack: &Stack,
    weights: &[&[f32]],
    input: &[f32],
    mut memory: TaskLevels<'_>,
    output: &mut [f32],
) -> Vec<Vec<Mask>> {
    let (isa, mixer, last) = (stack.isa, &stack.mixers().forward, stack.last_level());
    let samples = output.len() / stack.output_len();
    let mut masks = vec![Vec::new(); last + 1];

    let (rows, entry) = (stack.rows(0), memory.level(0));
    for (tubes, sample) in input.chunks(input.len() / samples).zip(entry.chunks_mut(rows.len())) {
        rows.read_tubes(isa, tubes, sample);
        mixer.mix(isa, rows, sample, Span::Enter, Gate::Open);
    }
    for (level, masks) in masks.iter_mut().enumerate().skip(1) {
        stack.multiply(samples, &mut memory, [level - 1, level], weights[level - 1]);
        let (rows, relu) = (stack.rows(level), stack.relu[level]);
        if !relu && level < last {
            continue;
        }
        let per_sample = rows.masks(isa);
        masks.resize(if relu { samples * per_sample } else { 0 }, Mask::default());
        let mut masks = masks.chunks_mut(per_sample);
        for (sample, output) in
            memory.level(level).chunks_mut(rows.len()).zip(output.chunks_mut(stack.output_len()))
        {
            let gate = masks.next().map_or(Gate::Open, Gate::Relu);
            mixer.mix(isa, rows, sample, if level < last { Span::Through } else { Span::Leave }, gate);
            match stack.logits {
                _ if level < last => {}
                Some(_) => head::logits(isa, rows, sample, weights[last], output),
                None => rows.write_tubes(isa, sample, output),
            }
        }
    }
    masks
}
