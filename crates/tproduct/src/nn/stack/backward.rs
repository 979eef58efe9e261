//! The backward pass of a chain. It computes only the gradients that are wanted: an attack needs
//! none for the weights, and a training step none for the input.

use burn::tensor::TensorData;
use temper_kernels::gemm::{Layout, Matrices, MatricesMut, Product};
use temper_kernels::{Buffer, threads};

use super::head;
use super::kernel::{Levels, Saved, Stack};
use super::mix::{Gate, Mask, Span};

/// `wanted` and the result have an entry for the input, each link and the head.
pub(super) fn run(
    stack: &Stack,
    saved: &Saved,
    gradient: &[f32],
    wanted: &[bool],
) -> Vec<Option<TensorData>> {
    let (samples, input_len) = (stack.samples_per_task(), stack.widths[0] * stack.tube_len);
    let weights: Vec<&[f32]> = saved.weights.iter().map(|weight| &**weight).collect();
    // Entry `i` of `wanted` needs the gradient at level `i`.
    let lowest_level = wanted.iter().position(|wanted| *wanted).unwrap_or(wanted.len());
    let mut levels = Levels::new(stack, saved.activations.is_some());
    let mut of_input = wanted[0].then(|| Buffer::dirty(stack.batch * input_len));
    {
        let mut input_parts = of_input.iter_mut().flat_map(|all| all.chunks_mut(samples * input_len));
        let parts = gradient.chunks(samples * stack.output_len()).zip(&saved.masks);
        let mut tasks = Vec::from_iter(parts.map(|(gradient, masks)| Task {
            gradient,
            masks,
            of_input: input_parts.next(),
        }));
        let order = Vec::from_iter((lowest_level..=stack.last_level()).rev());
        stack.traverse(&mut levels, &weights, &order, &mut tasks, |task, level, slopes| {
            task.finish(stack, &weights, level, slopes);
        });
    }

    let mut of_weights: Vec<_> = weights
        .iter()
        .zip(&wanted[1..])
        .map(|(weight, wanted)| wanted.then(|| Buffer::dirty(weight.len())))
        .collect();
    if let Some(activations) = &saved.activations {
        weight_gradients(stack, activations, &levels, gradient, &mut of_weights);
    }
    let of_input = of_input.map(|values| values.into_data([stack.batch, stack.widths[0], stack.tube_len]));
    let of_weights = of_weights
        .into_iter()
        .zip(&saved.weights)
        .map(|(values, weight)| Some(values?.into_data(weight.shape().clone())));
    [of_input].into_iter().chain(of_weights).collect()
}

/// Some samples on their way back through the chain.
struct Task<'a> {
    gradient: &'a [f32],
    masks: &'a [Vec<Mask>],
    of_input: Option<&'a mut [f32]>,
}

impl Task<'_> {
    /// Does all that follows the product of `level`, or for the last level reads the output's gradient.
    fn finish(&mut self, stack: &Stack, weights: &[&[f32]], level: usize, slopes: &mut [f32]) {
        let (isa, mixer, last) = (stack.isa, &stack.mixers().backward, stack.last_level());
        let rows = stack.rows(level);
        let samples = slopes.chunks_mut(rows.len());
        if let Some(of_input) = self.of_input.as_mut().filter(|_| level == 0) {
            for (sample, tubes) in samples.zip(of_input.chunks_mut(rows.width * stack.tube_len)) {
                mixer.mix(isa, rows, sample, Span::Leave, Gate::Open);
                rows.write_tubes(isa, sample, tubes);
            }
            return;
        }
        if !stack.relu[level] && level < last {
            return;
        }
        let mut masks = self.masks[level].chunks(rows.masks(isa));
        for (sample, gradient) in samples.zip(self.gradient.chunks(stack.output_len())) {
            match stack.logits {
                _ if level < last => {}
                Some(_) => head::spread(isa, rows, gradient, weights[last], sample),
                None => rows.read_tubes(isa, gradient, sample),
            }
            let gate = masks.next().map_or(Gate::Open, Gate::Replay);
            mixer.mix(isa, rows, sample, if level < last { Span::Through } else { Span::Enter }, gate);
        }
    }
}

/// Sums over the whole batch, one matrix product for each slice of each weight.
fn weight_gradients(
    stack: &Stack,
    activations: &Levels,
    gradients: &Levels,
    of_output: &[f32],
    targets: &mut [Option<Buffer>],
) {
    let (batch, threads) = (stack.batch, stack.threads());
    let mut shares: Vec<Vec<Product<'_>>> = std::iter::repeat_with(Vec::new).take(threads).collect();
    for (level, target) in targets.iter_mut().enumerate() {
        let Some(target) = target else { continue };
        let inputs = Matrices::new(activations.level(level), stack.rows(level).slices(batch));
        let product = if level == stack.last_level() {
            let (c, logits, width) = (stack.tube_len, stack.output_len(), stack.widths[level]);
            let of_logits =
                Matrices::new(of_output, Layout { dims: [c, batch, logits], strides: [0, logits] });
            let target =
                MatricesMut::new(target, Layout { dims: [c, logits, width], strides: [width, c * width] });
            Product::new(target, of_logits.t(), inputs)
        } else {
            let outputs = Matrices::new(gradients.level(level + 1), stack.rows(level + 1).slices(batch));
            Product::new(MatricesMut::new(target, stack.weight_layout(level)), inputs.t(), outputs)
        };
        shares.iter_mut().zip(product.split(threads)).for_each(|(share, part)| share.push(part));
    }
    threads::for_each(shares, |share| share.into_iter().for_each(|part| part.compute(stack.isa)));
}
