//! What counts as a success for the attacker.

use burn::tensor::{Bool, Device, Int, Tensor};

use crate::search::Aim;
use crate::{Error, Result};

/// What an attack tries to make the model say. Each holds one class per sample, of shape `[batch]`.
#[derive(Clone, Debug)]
pub enum Goal {
    /// Anything but these, the true labels.
    Untargeted(Tensor<1, Int>),
    /// These classes.
    Targeted(Tensor<1, Int>),
}

impl Goal {
    pub(crate) fn classes(&self) -> Tensor<1, Int> {
        let (Self::Untargeted(classes) | Self::Targeted(classes)) = self;
        classes.clone().without_autodiff()
    }

    /// The goal for some of the samples.
    pub(crate) fn select(&self, samples: &[usize]) -> Self {
        let classes = self.classes().select(0, indices(samples, &self.classes().device()));
        if matches!(self, Self::Untargeted(_)) { Self::Untargeted(classes) } else { Self::Targeted(classes) }
    }

    /// For each sample, whether its logits (`[batch, classes]`) meet the goal. The output is `[batch]`.
    pub fn is_met(&self, logits: Tensor<2>) -> Tensor<1, Bool> {
        let predicted = if logits.dims()[1] == 1 { logits.greater_elem(0.0).int() } else { logits.argmax(1) };
        let (predicted, classes) = (predicted.squeeze_dim::<1>(1).without_autodiff(), self.classes());
        let predicted = predicted.cast(classes.dtype());
        if matches!(self, Self::Untargeted(_)) {
            predicted.not_equal(classes)
        } else {
            predicted.equal(classes)
        }
    }

    /// Each sample's goal. The classes must have been checked.
    pub(crate) fn aims(&self) -> Vec<Aim> {
        let targeted = matches!(self, Self::Targeted(_));
        self.classes()
            .into_data()
            .iter::<i64>()
            .map(|class| Aim { class: class as usize, targeted })
            .collect()
    }

    pub(crate) fn check_count(&self, samples: usize) -> Result<()> {
        match self.classes().dims() {
            [found] if found != samples => Err(Error::Count { samples, found, what: "labels" }),
            _ => Ok(()),
        }
    }

    /// Checks that every class is one of the logits'. On a GPU this waits for the device.
    pub(crate) fn check_classes(&self, logits: &Tensor<2>) -> Result<()> {
        let (classes, labels) = (logits.dims()[1].max(2), self.classes().into_data());
        match labels.iter::<i64>().enumerate().find(|(_, label)| !(0..classes as i64).contains(label)) {
            Some((sample, label)) => Err(Error::Label { sample, label, classes }),
            None => Ok(()),
        }
    }
}

fn indices(samples: &[usize], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(Vec::from_iter(samples.iter().map(|sample| *sample as i64)).as_slice(), device)
}

/// Some of the samples of `inputs`.
pub(crate) fn rows<const D: usize>(inputs: &Tensor<D>, samples: &[usize]) -> Tensor<D> {
    inputs.clone().select(0, indices(samples, &inputs.device()))
}
