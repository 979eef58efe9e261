//! The CPU kernel of a chain: its sizes, its memory, and how threads share the batch.
//!
//! Each thread takes some samples through the whole chain, so a pass needs one hand-off, and a
//! second for the weights' gradients. Between links, activations lie as `[sample][slice][feature]`
//! with padded rows. No value depends on how the work was shared.

use burn::tensor::{Tensor, TensorData};
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::simd::Isa;
use temper_kernels::{Buffer, HostTensor, Kernel, threads};

use super::Link;
use super::mix::{self, Mixers};
use crate::Transform;

/// Samples that go through the chain together: enough to reuse each weight, few enough for the cache.
const MAX_SAMPLES_PER_TASK: usize = 48;
const MIN_SAMPLES_PER_TASK: usize = 4;

pub(super) struct Stack {
    pub isa: Isa,
    transform: Transform,
    pub batch: usize,
    pub tube_len: usize,
    /// Features at each level: the input's, then each link's output.
    pub widths: Vec<usize>,
    /// Whether each level passes through ReLU. Level 0 never does.
    pub relu: Vec<bool>,
    /// The head's outputs, if there is one.
    pub logits: Option<usize>,
}

pub(super) struct Saved {
    /// The links' weights, then the head.
    pub weights: Vec<HostTensor>,
    /// Every level's activations if a weight needs its gradient. The last is in the original domain.
    pub activations: Option<Levels>,
    /// Which values passed ReLU, for each task and level.
    pub masks: Vec<Vec<Vec<mix::Mask>>>,
}

impl Stack {
    pub fn new(transform: &Transform, input: &Tensor<3>, links: &[Link], head: Option<&Tensor<3>>) -> Self {
        let [batch, inputs, tube_len] = input.dims();
        Self {
            isa: Isa::current(),
            transform: transform.clone(),
            batch,
            tube_len,
            widths: [inputs].into_iter().chain(links.iter().map(|link| link.slices.dims()[2])).collect(),
            relu: [false].into_iter().chain(links.iter().map(|link| link.relu)).collect(),
            logits: head.map(|head| head.dims()[0]),
        }
    }

    pub fn mixers(&self) -> &Mixers {
        self.transform.short_and_real().expect("the kernel is chosen only for such transforms").mixers()
    }

    pub fn last_level(&self) -> usize {
        self.widths.len() - 1
    }

    /// Floats per sample in the output.
    pub fn output_len(&self) -> usize {
        self.logits.unwrap_or(self.widths[self.last_level()] * self.tube_len)
    }

    pub fn rows(&self, level: usize) -> mix::Rows {
        mix::Rows::new(self.tube_len, self.widths[level])
    }

    pub fn threads(&self) -> usize {
        let per_slice: usize = self.widths.windows(2).map(|pair| pair[1] * (pair[0] + self.tube_len)).sum();
        threads::worth(self.batch * self.tube_len * per_slice)
    }

    pub fn samples_per_task(&self) -> usize {
        let tasks = self.batch.div_ceil(MAX_SAMPLES_PER_TASK).next_multiple_of(self.threads());
        self.batch.div_ceil(tasks).max(MIN_SAMPLES_PER_TASK)
    }

    /// Multiplies every slice of `samples` samples by its weight: level `from` to the next level,
    /// or by the transposed weight to the one before.
    pub fn multiply(
        &self,
        samples: usize,
        memory: &mut TaskLevels<'_>,
        [from, to]: [usize; 2],
        weights: &[f32],
    ) {
        let first_slice = memory.first_slice;
        let (source, target) = memory.pair(from, to);
        let weights = Matrices::new(weights, self.weight_layout(from.min(to))).t_if(to < from);
        let (source, target) = (
            Matrices::new(source, self.rows(from).slices(samples)),
            MatricesMut::new(target, self.rows(to).slices(samples)),
        );
        Product::new(target, source, weights).in_order(first_slice, to < from).compute(self.isa);
    }

    /// The layout of the weight that follows `level`.
    pub fn weight_layout(&self, level: usize) -> Layout {
        Layout::contiguous([self.tube_len, self.widths[level], self.widths[level + 1]])
    }
}

impl Kernel for Stack {
    type Saved = Saved;

    fn forward(&self, mut inputs: Vec<HostTensor>, wanted: &[bool]) -> (TensorData, Saved) {
        let input = inputs.remove(0);
        super::forward::run(self, &input, inputs, wanted[1..].contains(&true))
    }

    fn backward(&self, saved: &Saved, gradient: HostTensor, wanted: &[bool]) -> Vec<Option<TensorData>> {
        super::backward::run(self, saved, &gradient, wanted)
    }
}

/// Room for the whole batch at each level. If no level need be kept, two buffers take turns.
pub(super) struct Levels {
    buffers: Vec<Buffer>,
}

impl Levels {
    pub fn new(stack: &Stack, keep: bool) -> Self {
        let sizes = (0..stack.widths.len()).map(|level| stack.batch * stack.rows(level).len());
        let sizes = if keep { sizes.collect() } else { vec![sizes.max().unwrap_or(0); 2] };
        Self { buffers: sizes.into_iter().map(Buffer::dirty).collect() }
    }

    /// A kept level, for the whole batch.
    pub fn level(&self, level: usize) -> &[f32] {
        &self.buffers[level]
    }

    /// Each task's part of every buffer.
    pub fn tasks(&mut self, stack: &Stack) -> impl Iterator<Item = TaskLevels<'_>> {
        let (batch, samples) = (stack.batch, stack.samples_per_task());
        let mut parts: Vec<_> = (self.buffers.iter_mut())
            .map(|buffer| {
                let per_sample = buffer.len() / batch;
                buffer.chunks_mut(samples * per_sample)
            })
            .collect();
        let (tasks, threads, slices) = (batch.div_ceil(samples), stack.threads(), stack.tube_len);
        (0..tasks).map(move |task| TaskLevels {
            buffers: parts.iter_mut().filter_map(Iterator::next).collect(),
            first_slice: task * threads / tasks * slices / threads,
        })
    }
}

pub(super) struct TaskLevels<'a> {
    buffers: Vec<&'a mut [f32]>,
    /// The first of the slices whose weights this task's thread updates, and so has at hand.
    first_slice: usize,
}

impl TaskLevels<'_> {
    pub fn level(&mut self, level: usize) -> &mut [f32] {
        let count = self.buffers.len();
        self.buffers[level % count]
    }

    fn pair(&mut self, from: usize, to: usize) -> (&[f32], &mut [f32]) {
        let count = self.buffers.len();
        let [source, target] =
            self.buffers.get_disjoint_mut([from % count, to % count]).expect("neighbouring levels differ");
        (source, target)
    }
}
