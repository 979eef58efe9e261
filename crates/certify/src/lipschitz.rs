//! An L2 certificate from how far a network's layers can stretch a change.

use burn::tensor::Tensor;
use temper_kernels::{class_logits, require};

use crate::error::check_shape;
use crate::{Margins, Result};

/// A network whose features move at most a constant times as far as its input, in L2, and whose logits are linear
/// in those features. For a t-NN under a unitary transform, the constant is the product of the layers' spectral norms.
#[derive(Clone, Debug)]
pub struct Lipschitz {
    constant: f64,
    /// Each class's weights.
    head: Vec<Vec<f64>>,
}

impl Lipschitz {
    /// From the features' `constant` and the last layer's weights.
    ///
    /// # Shapes
    /// `head`: `[features, logits]`.
    ///
    /// # Errors
    /// If `constant` is negative or not finite, or there are no features.
    pub fn new(constant: f64, head: Tensor<2>) -> Result<Self> {
        require(constant.is_finite() && constant >= 0.0, "the constant", constant, "finite and at least 0")?;
        let [features, _] = head.dims();
        check_shape(features > 0, "the head has no weights")?;
        let weights = Vec::from_iter(class_logits(head).transpose().into_data().iter::<f64>());
        Ok(Self { constant, head: weights.chunks(features).map(Vec::from).collect() })
    }

    /// The L2 radius below which a sample keeps its label, from its `margins` at ε = 0. It is 0 for a wrong answer.
    ///
    /// # Errors
    /// If they are of another number of classes.
    pub fn radius(&self, margins: &Margins) -> Result<f64> {
        let classes = self.head.len();
        check_shape(
            margins.leads.len() == classes && margins.label < classes,
            format_args!("the margins are not of the head's {classes} classes"),
        )?;
        let own = &self.head[margins.label];
        let radii = margins.leads.iter().zip(&self.head).map(|(lead, other)| {
            let distance =
                own.iter().zip(other).map(|(own, other)| (own - other).powi(2)).sum::<f64>().sqrt();
            if *lead > 0.0 { lead / (self.constant * distance) } else { 0.0 }
        });
        Ok(radii.fold(f64::INFINITY, f64::min))
    }
}
