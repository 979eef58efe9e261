//! What counts as a success for the attacker.

use burn::tensor::{Bool, Int, Tensor};

use crate::loss::log_odds_against;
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
    fn classes(&self) -> Tensor<1, Int> {
        let (Self::Untargeted(classes) | Self::Targeted(classes)) = self;
        classes.clone().without_autodiff()
    }

    /// The goal for some of the samples.
    pub(crate) fn select(&self, samples: Tensor<1, Int>) -> Self {
        let classes = self.classes().select(0, samples);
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

    /// `[batch, 1]`: what the attacker maximises.
    pub(crate) fn gain(&self, logits: Tensor<2>) -> Tensor<2> {
        let against = log_odds_against(logits, self.classes());
        if matches!(self, Self::Untargeted(_)) { against } else { -against }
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
