//! Squared error and cross-entropy, each as one operation on the CPU.

use burn::tensor::activation::log_softmax;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::{Buffer, HostTensor, Kernel, apply, on_host, scaled, threads};

/// Terms are summed in blocks of about this many outputs, whatever the number of threads.
const BLOCK_LEN: usize = 4096;

/// `answers` are values like `outputs` or, with `classes`, a column of the classes' numbers.
pub(crate) fn mean(outputs: Tensor<2>, answers: Tensor<2>, classes: bool) -> Tensor<1> {
    match (on_host(&outputs) && on_host(&answers), classes) {
        (true, _) => apply(Loss { classes }, [outputs, answers]),
        (false, true) => -log_softmax(outputs, 1).gather(1, answers.int()).mean(),
        (false, false) => (answers.cast(outputs.dtype()) - outputs).square().mean(),
    }
}

struct Loss {
    classes: bool,
}

impl Kernel for Loss {
    /// The gradient of the sum of the terms, their number, and the outputs' shape.
    type Saved = (Buffer, usize, [usize; 2]);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let (shape @ [_, width], answers) = (inputs[0].dims(), &*inputs[1]);
        let mut slopes = Buffer::dirty(inputs[0].len());
        let block = BLOCK_LEN.next_multiple_of(width);
        let answers_per_block = if self.classes { block / width } else { block };
        let blocks =
            slopes.chunks_mut(block).zip(inputs[0].chunks(block)).zip(answers.chunks(answers_per_block));
        let sums = threads::map(blocks, |((slopes, outputs), answers)| {
            slopes.copy_from_slice(outputs);
            if self.classes {
                let rows = slopes.chunks_exact_mut(width).zip(answers);
                rows.map(|(row, class)| f64::from(cross_entropy(row, *class as usize))).sum::<f64>()
            } else {
                slopes.iter_mut().zip(answers).map(|(output, answer)| squared_error(output, *answer)).sum()
            }
        });
        let total: f64 = sums.into_iter().sum();
        (TensorData::new(vec![(total / answers.len() as f64) as f32], [1]), (slopes, answers.len(), shape))
    }

    fn backward(
        &self,
        (slopes, terms, shape): &Self::Saved,
        gradient: HostTensor,
        _: &[bool],
    ) -> Vec<Option<TensorData>> {
        let scale = gradient[0] / *terms as f32;
        vec![Some(scaled(slopes, scale).into_data(*shape)), None]
    }
}

/// One value's loss. The output becomes its gradient.
fn squared_error(output: &mut f32, answer: f32) -> f64 {
    let error = *output - answer;
    *output = 2.0 * error;
    f64::from(error).powi(2)
}

/// One sample's loss. Its logits become their gradient.
fn cross_entropy(logits: &mut [f32], class: usize) -> f32 {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    let own = logits[class] - largest;
    // Smaller shares would only breed subnormal numbers, on which some processors are very slow.
    logits
        .iter_mut()
        .for_each(|logit| *logit = if *logit - largest < -40.0 { 0.0 } else { (*logit - largest).exp() });
    let sum: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
    logits[class] -= 1.0;
    sum.ln() - own
}
