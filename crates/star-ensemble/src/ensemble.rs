//! Trained members with their weights.

use burn::tensor::activation::{log_softmax, softmax};
use burn::tensor::{DType, Tensor};
use serde::{Deserialize, Serialize};
use temper_train::{Targets, class_logits};

use crate::error::check_shape;
use crate::member::stacked;
use crate::{Member, Result, member_outputs};
use temper_kernels::require;

/// What of the members is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blend {
    /// Their values or logits, as in a star.
    Outputs,
    /// Their probabilities, as in the plain mean of classifiers. The result is the sum's logarithm.
    Probabilities,
}

impl Blend {
    /// The weighted sum, as values or logits.
    ///
    /// # Shapes
    /// `outputs`: `[batch, members, outputs]`. `weights`: `[members]`. Output: `[batch, outputs]`.
    pub fn join(self, outputs: Tensor<3>, weights: Tensor<1>) -> Tensor<2> {
        let weights = weights.cast(outputs.dtype()).reshape([1, -1, 1]);
        match self {
            Self::Outputs => (outputs * weights).sum_dim(1),
            Self::Probabilities if outputs.dims()[2] == 1 => {
                let both = self.join(class_logits(outputs), weights.flatten(0, 2));
                return both.clone().narrow(1, 1, 1) - both.narrow(1, 0, 1);
            }
            Self::Probabilities => {
                // In logarithms, so that a class that every member rules out keeps a finite logit.
                let terms = log_softmax(outputs, 2) + weights.log();
                let largest = terms.clone().detach().max_dim(1);
                (terms - largest.clone()).exp().sum_dim(1).log() + largest
            }
        }
        .squeeze_dim(1)
    }
}

/// An ensemble's answers, each `[samples, outputs]`.
#[derive(Clone, Debug)]
pub struct Prediction {
    /// The ensemble's values or probabilities.
    pub mean: Tensor<2>,
    /// The standard deviation of the members' own, every member counting alike.
    pub spread: Tensor<2>,
}

/// How well one model does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The mean squared error or the cross-entropy.
    pub loss: f64,
    /// For classes, the share of right answers.
    pub accuracy: Option<f64>,
}

/// How well an ensemble and its members do.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    /// The ensemble.
    pub ensemble: Score,
    /// Each member alone, in the order of the weights.
    pub members: Vec<Score>,
}

/// Frozen members of any types, joined with weights. Inputs have rank `D`.
#[derive(Clone, Debug)]
pub struct Ensemble<const D: usize> {
    members: Vec<Member<D>>,
    weights: Vec<f32>,
    blend: Blend,
}

impl<const D: usize> Ensemble<D> {
    /// Joins `members` with `weights`.
    ///
    /// # Errors
    /// Unless each of one or more members has a finite weight, which for probabilities is above 0.
    pub fn new(members: Vec<Member<D>>, weights: Vec<f32>, blend: Blend) -> Result<Self> {
        let counts = [members.len(), weights.len()];
        check_shape(
            counts[0] > 0 && counts[0] == counts[1],
            format_args!("there are {} members and {} weights", counts[0], counts[1]),
        )?;
        let usable =
            weights.iter().all(|weight| weight.is_finite() && (blend == Blend::Outputs || *weight > 0.0));
        require(
            usable,
            "the list of weights",
            format_args!("{weights:?}"),
            "finite, and for probabilities above 0",
        )?;
        Ok(Self { members, weights, blend })
    }

    /// The plain mean of `members`.
    ///
    /// # Errors
    /// If there are none.
    pub fn mean(members: Vec<Member<D>>, blend: Blend) -> Result<Self> {
        let weights = vec![1.0 / members.len() as f32; members.len()];
        Self::new(members, weights, blend)
    }

    /// The members. A star's last network is the last.
    pub fn members(&self) -> &[Member<D>] {
        &self.members
    }

    /// Each member's weight.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// What of the members is summed.
    pub fn blend(&self) -> Blend {
        self.blend
    }

    fn join(&self, outputs: Tensor<3>) -> Tensor<2> {
        let weights = Tensor::from_data(&self.weights[..], (&outputs.device(), DType::F32));
        self.blend.join(outputs, weights)
    }

    /// The values or logits of one batch. They are differentiable in `inputs`, so they can be attacked.
    ///
    /// # Shapes
    /// `inputs`: `[batch, ...]`. Output: `[batch, outputs]`.
    ///
    /// # Errors
    /// If the members' outputs differ in shape.
    pub fn forward(&self, inputs: Tensor<D>) -> Result<Tensor<2>> {
        Ok(self.join(stacked(
            self.members.iter().map(|member| member.forward(inputs.clone())).collect::<Result<_>>()?,
        )?))
    }

    /// A regression's values for any number of samples, `[samples, ...]`, with the members' spread.
    ///
    /// # Errors
    /// As [`member_outputs`].
    pub fn predict_values(&self, inputs: &Tensor<D>) -> Result<Prediction> {
        let outputs = member_outputs(&self.members, inputs)?;
        Ok(Prediction { mean: self.join(outputs.clone()), spread: spread(outputs) })
    }

    /// As [`predict_values`](Self::predict_values), but the probabilities of a classifier's classes. A single logit gives two.
    pub fn predict_probabilities(&self, inputs: &Tensor<D>) -> Result<Prediction> {
        let outputs = member_outputs(&self.members, inputs)?;
        Ok(Prediction {
            mean: softmax(class_logits(self.join(outputs.clone())), 1),
            spread: spread(softmax(class_logits(outputs), 2)),
        })
    }

    /// Scores the ensemble and each member on `inputs`, `[samples, ...]`.
    ///
    /// # Errors
    /// As [`member_outputs`], and if the outputs do not fit `targets`.
    pub fn score(&self, inputs: &Tensor<D>, targets: &Targets) -> Result<Scores> {
        let outputs = member_outputs(&self.members, inputs)?;
        let score = |outputs: Tensor<2>| {
            let loss = targets.loss(outputs.clone())?.into_scalar();
            let right =
                || targets.dense().gather(1, class_logits(outputs).argmax(1)).sum().into_scalar::<f64>();
            Ok(Score { loss, accuracy: targets.are_classes().then(|| right() / targets.samples() as f64) })
        };
        let members = outputs
            .clone()
            .iter_dim(1)
            .map(|outputs| score(outputs.squeeze_dim(1)))
            .collect::<Result<_>>()?;
        Ok(Scores { ensemble: score(self.join(outputs))?, members })
    }
}

fn spread(answers: Tensor<3>) -> Tensor<2> {
    (answers.clone() - answers.mean_dim(1)).square().mean_dim(1).sqrt().squeeze_dim(1)
}
