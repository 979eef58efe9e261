//! Squared error and cross-entropy, each as one operation on the CPU.

use burn::tensor::activation::log_softmax;
use burn::tensor::{Tensor, TensorData};
use temper_kernels::{HostTensor, Kernel, apply, on_host};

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
    type Saved = (Vec<f32>, usize, [usize; 2]);

    fn forward(&self, inputs: Vec<HostTensor>, _: &[bool]) -> (TensorData, Self::Saved) {
        let (shape @ [_, width], answers) = (inputs[0].dims(), &*inputs[1]);
        let (mut slopes, mut total) = (inputs[0].to_vec(), 0.0);
        if self.classes {
            for (row, class) in slopes.chunks_exact_mut(width).zip(answers) {
                total += f64::from(cross_entropy(row, *class as usize));
            }
        } else {
            for (slope, answer) in slopes.iter_mut().zip(answers) {
                total += f64::from(*slope - answer).powi(2);
                *slope = 2.0 * (*slope - answer);
            }
        }
        (TensorData::new(vec![(total / answers.len() as f64) as f32], [1]), (slopes, answers.len(), shape))
    }

    fn backward(
        &self,
        (slopes, terms, shape): &Self::Saved,
        gradient: HostTensor,
        _: &[bool],
    ) -> Vec<Option<TensorData>> {
        let scale = gradient[0] / *terms as f32;
        vec![Some(TensorData::new(Vec::from_iter(slopes.iter().map(|slope| slope * scale)), *shape)), None]
    }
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
