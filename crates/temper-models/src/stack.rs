//! A model of a table that was fitted out of fold.

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use temper_train::{Archive, in_batches};

use crate::error::check_fit;
use crate::file::group;
use crate::{Members, MembersConfig, PlainRules, Result};

/// Several kinds of members over the same folds. A fold's outputs are `prior + Σ weight · outputs` of its member
/// of each kind, and the model's are the mean of the folds'.
#[derive(Clone, Debug)]
pub struct Stack {
    /// The trivial predictor's logits or scaled value.
    pub prior: Vec<f32>,
    /// The kinds.
    pub terms: Vec<Term>,
    /// For a regression, half of the interval's width is `weight · exp(outputs)`, with the mean of these members.
    pub interval: Option<Term>,
    /// Rules that imitate the model.
    pub rules: Option<PlainRules>,
}

/// Members with their weight.
#[derive(Clone, Debug)]
pub struct Term {
    /// What they are.
    pub config: MembersConfig,
    /// The networks.
    pub members: Members,
    /// What their outputs are multiplied by.
    pub weight: f64,
}

impl Term {
    /// `[rows, inputs]` to `[members, rows, outputs]`.
    fn outputs(&self, inputs: &Tensor<2>) -> Tensor<3> {
        self.members
            .forward(inputs.clone().unsqueeze_dim::<3>(0).repeat_dim(0, self.config.inputs().members()))
    }

    fn describe(&self) -> TermDescription {
        TermDescription { config: self.config.clone(), weight: self.weight }
    }
}

/// A [`Stack`] without its weights.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StackDescription {
    prior: Vec<f32>,
    terms: Vec<TermDescription>,
    interval: Option<TermDescription>,
    rules: Option<PlainRules>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TermDescription {
    config: MembersConfig,
    weight: f64,
}

impl Stack {
    /// Its numbers of inputs and outputs, if its parts agree in them.
    pub(crate) fn check(&self) -> Result<[usize; 2]> {
        check_fit(!self.terms.is_empty(), "the model has no members")?;
        let first = self.terms[0].config.inputs();
        let outputs = self.prior.len();
        let fits = |Term { config, .. }: &Term| {
            [config.inputs().members(), config.inputs().inputs, config.outputs()]
                == [first.members(), first.inputs, outputs]
        };
        check_fit(self.terms.iter().chain(&self.interval).all(fits), "the members do not fit each other")?;
        let rules_fit = self.rules.iter().flat_map(|rules| &rules.rules).all(|rule| {
            [rule.answer.len(), rule.observed.len()] == [outputs; 2]
                && rule.bounds.iter().all(|bound| bound.input < first.inputs)
        });
        check_fit(rules_fit, "the rules do not fit the network")?;
        Ok([first.inputs, outputs])
    }

    /// Each fold's logits or scaled values, with gradients if `inputs` are tracked.
    ///
    /// # Shapes
    /// `inputs`: `[rows, inputs]`. Output: `[folds, rows, outputs]`.
    ///
    /// # Panics
    /// If the inputs do not fit the members.
    pub fn fold_outputs(&self, inputs: &Tensor<2>) -> Tensor<3> {
        let prior = TensorData::new(self.prior.clone(), [1, 1, self.prior.len()]);
        let prior = Tensor::<3>::from_data(prior, &inputs.device());
        self.terms.iter().fold(prior, |sum, term| term.outputs(inputs) * term.weight + sum)
    }

    /// The probabilities or values, and their standard deviation over the folds.
    pub(crate) fn predict(&self, inputs: &Tensor<2>, classifies: bool) -> (Tensor<2>, Tensor<2>) {
        let by_row = in_batches(inputs, |batch| self.fold_outputs(&batch).swap_dims(0, 1));
        let answers = |outputs: Tensor<3>| if classifies { softmax(outputs, 2) } else { outputs };
        let spread = answers(by_row.clone()).var_bias(1).sqrt();
        (answers(by_row.mean_dim(1)).squeeze_dim(1), spread.squeeze_dim(1))
    }

    /// `[rows, inputs]` to `[rows, 1]`.
    pub(crate) fn half_widths(&self, inputs: &Tensor<2>) -> Option<Tensor<2>> {
        let term = self.interval.as_ref()?;
        Some(
            in_batches(inputs, |batch| term.outputs(&batch).mean_dim(0).squeeze_dim::<2>(0)).exp()
                * term.weight,
        )
    }

    /// Its description, and its networks in the order in which they are stored.
    pub(crate) fn take_apart(&self) -> (StackDescription, Vec<Members>) {
        let description = StackDescription {
            prior: self.prior.clone(),
            terms: self.terms.iter().map(Term::describe).collect(),
            interval: self.interval.as_ref().map(Term::describe),
            rules: self.rules.clone(),
        };
        (description, self.terms.iter().chain(&self.interval).map(|term| term.members.clone()).collect())
    }
}

impl StackDescription {
    pub fn load(self, archive: &Archive, device: &Device) -> Result<Stack> {
        let mut groups = (0..).map(group);
        let mut load = |TermDescription { config, weight }| -> Result<Term> {
            let members = archive.module_like(&groups.next().unwrap_or_default(), &config.init(device)?)?;
            Ok(Term { config, members, weight })
        };
        Ok(Stack {
            prior: self.prior,
            terms: self.terms.into_iter().map(&mut load).collect::<Result<_>>()?,
            interval: self.interval.map(load).transpose()?,
            rules: self.rules,
        })
    }
}
