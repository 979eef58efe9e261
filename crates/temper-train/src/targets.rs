//! What a network should answer, and its loss.

use burn::tensor::activation::softmax;
use burn::tensor::{DType, Device, Tensor, TensorData};

use crate::{Batch, Error, Result, class_logits, loss};
use temper_kernels::require;

/// Above this, `f32` cannot tell all classes apart.
const MAX_CLASSES: usize = 1 << 24;

/// Each sample's answer: values to fit by squared error, or a class to fit by cross-entropy.
#[derive(Clone, Debug)]
pub struct Targets {
    /// `[samples, outputs]`, or `[samples, 1]` with each class's number.
    answers: Tensor<2>,
    classes: Option<usize>,
}

impl Targets {
    /// For regression.
    ///
    /// # Shapes
    /// `values`: `[samples, outputs]`.
    pub fn values(values: Tensor<2>) -> Self {
        Self { answers: values.without_autodiff(), classes: None }
    }

    /// For classification, with labels from 0 to below `classes`.
    ///
    /// # Errors
    /// If there is no label, one is too large, or there are fewer than two classes.
    pub fn classes(labels: &[u32], classes: usize, device: &Device) -> Result<Self> {
        require((2..=MAX_CLASSES).contains(&classes), "the number of classes", classes, "from 2 to 2²⁴")?;
        require(!labels.is_empty(), "the number of labels", 0, "at least 1")?;
        let highest = labels.iter().copied().max().unwrap_or(0);
        require((highest as usize) < classes, "a label", highest, "below the number of classes")?;
        let answers =
            TensorData::new(Vec::from_iter(labels.iter().map(|label| *label as f32)), [labels.len(), 1]);
        let device = device.clone().without_autodiff();
        Ok(Self { answers: Tensor::from_data(answers, (&device, DType::F32)), classes: Some(classes) })
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.answers.dims()[0]
    }

    /// The number of outputs that a network needs.
    pub fn outputs(&self) -> usize {
        self.classes.unwrap_or(self.answers.dims()[1])
    }

    /// Whether the answers are classes.
    pub fn are_classes(&self) -> bool {
        self.classes.is_some()
    }

    /// The part that `batch` sees.
    pub fn of(&self, batch: Batch<'_>) -> Self {
        Self { answers: batch.of(&self.answers), classes: self.classes }
    }

    /// The values, or a 1 for each sample's class among zeros: `[samples, outputs]`.
    pub fn dense(&self) -> Tensor<2> {
        let Some(classes) = self.classes else { return self.answers.clone() };
        let numbers = Tensor::<1>::from_data(
            TensorData::new(Vec::from_iter((0..classes).map(|class| class as f32)), [classes]),
            (&self.answers.device(), DType::F32),
        );
        (self.answers.clone() - numbers.unsqueeze()).equal_elem(0.0).float().cast(DType::F32)
    }

    /// Checks that `count` inputs go with these targets.
    ///
    /// # Errors
    /// If their numbers differ, or are 0.
    pub fn check_samples(&self, count: usize) -> Result<()> {
        require(count > 0, "the number of samples", count, "at least 1")?;
        let problem = || Error::Shape(format!("there are {count} inputs, but {} targets", self.samples()));
        if count == self.samples() { Ok(()) } else { Err(problem()) }
    }

    /// The mean squared error or the mean cross-entropy.
    ///
    /// # Shapes
    /// `outputs`: `[samples, outputs]`, logits for classes, of which two may have one. Output: `[1]`.
    ///
    /// # Errors
    /// If `outputs` has another shape.
    pub fn loss(&self, outputs: Tensor<2>) -> Result<Tensor<1>> {
        let outputs = if self.classes == Some(2) { class_logits(outputs) } else { outputs };
        let found = outputs.dims();
        let needed = [self.samples(), self.outputs()];
        if found != needed {
            return Err(Error::Shape(format!(
                "the outputs have shape {found:?}, but the targets need {needed:?}"
            )));
        }
        Ok(loss::mean(outputs, self.answers.clone(), self.are_classes()))
    }

    /// What `outputs` predict: themselves, or the classes' probabilities. Both are `[samples, outputs]`.
    pub fn predictions(&self, outputs: Tensor<2>) -> Tensor<2> {
        if self.are_classes() { softmax(class_logits(outputs), 1) } else { outputs }
    }
}
