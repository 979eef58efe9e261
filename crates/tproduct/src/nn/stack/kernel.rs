//! The CPU kernel of a chain: its sizes, its memory, and how threads share the batch.
//!
//! In a narrow chain, each thread takes some samples through all links, so a pass needs one hand-off, and a
//! second for the weights' gradients. In a wide one the weights outweigh the activations, so the threads share out the
//! slices for each product, and each weight is read once. Between links, activations lie as `[sample][slice][feature]`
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
/// A chain is wide if all tasks together would read this many times as many weights as activations.
const WIDE: usize = 2;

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

    /// Whether a sample's activations are far smaller than the weights that they meet.
    fn is_wide(&self) -> bool {
        let weights: usize = self.widths.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let activations: usize = self.widths[1..].iter().sum();
        weights * self.batch.div_ceil(self.samples_per_task()) >= WIDE * activations * self.batch
            && self.batch > self.samples_per_task()
    }

    /// Takes the batch through `order`, a run of neighbouring levels in either direction. Each level but the first is
    /// made by a product, and then each task calls `finish` on it. `states` has an entry for each task.
    pub fn traverse<T: Send>(
        &self,
        levels: &mut Levels,
        weights: &[&[f32]],
        order: &[usize],
        states: &mut [T],
        finish: impl Fn(&mut T, usize, &mut [f32]) + Sync,
    ) {
        let before = |turn: usize| turn.checked_sub(1).map(|turn| order[turn]);
        if !self.is_wide() {
            return threads::for_each(levels.tasks(self).zip(states), |(mut memory, state)| {
                for (turn, level) in order.iter().copied().enumerate() {
                    if let Some(from) = before(turn) {
                        let first_slice = memory.first_slice;
                        let product = self.product(&mut memory, [from, level], weights);
                        product.in_order(first_slice, level < from).compute(self.isa);
                    }
                    finish(state, level, memory.level(self, level));
                }
            });
        }
        for (turn, level) in order.iter().copied().enumerate() {
            if let Some(from) = before(turn) {
                let mut all = levels.whole(self);
                let parts = self.product(&mut all, [from, level], weights).split(self.threads());
                threads::for_each(parts, |part| part.compute(self.isa));
            }
            threads::for_each(levels.tasks(self).zip(&mut *states), |(mut memory, state)| {
                finish(state, level, memory.level(self, level));
            });
        }
    }

    /// Every slice times its weight: from level `from` to the next, or by the transposed weight to the one before.
    fn product<'a>(
        &self,
        memory: &'a mut Part<'_>,
        [from, to]: [usize; 2],
        weights: &[&'a [f32]],
    ) -> Product<'a> {
        let link = from.min(to);
        let samples = memory.samples;
        let (source, target) = memory.pair(from, to);
        Product::new(
            MatricesMut::new(target, self.rows(to).slices(samples)),
            Matrices::new(source, self.rows(from).slices(samples)),
            Matrices::new(weights[link], self.weight_layout(link)).t_if(to < from),
        )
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
        // The products of a wide chain need each level as one array.
        let sizes = if keep || stack.is_wide() { sizes.collect() } else { vec![sizes.max().unwrap_or(0); 2] };
        Self { buffers: sizes.into_iter().map(Buffer::dirty).collect() }
    }

    /// A kept level, for the whole batch.
    pub fn level(&self, level: usize) -> &[f32] {
        &self.buffers[level]
    }

    /// Each task's part of every buffer.
    fn tasks(&mut self, stack: &Stack) -> impl Iterator<Item = Part<'_>> {
        let (batch, samples) = (stack.batch, stack.samples_per_task());
        let mut parts: Vec<_> = (self.buffers.iter_mut())
            .map(|buffer| {
                let per_sample = buffer.len() / batch;
                buffer.chunks_mut(samples * per_sample)
            })
            .collect();
        let (tasks, threads, slices) = (batch.div_ceil(samples), stack.threads(), stack.tube_len);
        (0..tasks).map(move |task| Part {
            samples: samples.min(batch - task * samples),
            buffers: parts.iter_mut().filter_map(Iterator::next).collect(),
            first_slice: task * threads / tasks * slices / threads,
        })
    }

    fn whole(&mut self, stack: &Stack) -> Part<'_> {
        let buffers = self.buffers.iter_mut().map(|buffer| &mut **buffer).collect();
        Part { samples: stack.batch, buffers, first_slice: 0 }
    }
}

/// Some samples' part of every buffer.
struct Part<'a> {
    samples: usize,
    buffers: Vec<&'a mut [f32]>,
    /// The first of the slices whose weights this task's thread updates, and so has at hand.
    first_slice: usize,
}

impl Part<'_> {
    fn level(&mut self, stack: &Stack, level: usize) -> &mut [f32] {
        let count = self.buffers.len();
        &mut self.buffers[level % count][..self.samples * stack.rows(level).len()]
    }

    fn pair(&mut self, from: usize, to: usize) -> (&[f32], &mut [f32]) {
        let count = self.buffers.len();
        let [source, target] =
            self.buffers.get_disjoint_mut([from % count, to % count]).expect("neighbouring levels differ");
        (source, target)
    }
}
