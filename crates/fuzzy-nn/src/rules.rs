//! A network's rules, for people to read.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use temper_train::{Targets, in_batches, require};

use crate::{Antecedents, Result, Rfnn, Tsk};

/// A network's reasoning on a batch. Its outputs are the sum of the consequents, weighted by the firing.
#[derive(Clone, Debug)]
pub struct Inference {
    /// Each rule's firing strength: `[batch, rules]`, with rows that sum to 1.
    pub firing: Tensor<2>,
    /// Each rule's own logits or values: `[batch, rules, outputs]`.
    pub consequents: Tensor<3>,
}

/// One rule, and the rows that it fires for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Its centre in each feature.
    pub centres: Vec<f64>,
    /// Its width σ in each feature.
    pub widths: Vec<f64>,
    /// Its share of the firing.
    pub share: f64,
    /// The mean of the rows that it fires for, weighted by its firing. A learned engine may fire a rule
    /// far from its centre, so this is what tells where it acts.
    pub typical_row: Vec<f64>,
    /// The same mean of their targets: the classes' shares, or the values.
    pub typical_target: Vec<f64>,
}

impl Rule {
    /// The rule in the features' own units, where each is `centre + unit · input` for its `[centre, unit]`.
    pub fn in_units(&self, units: &[[f64; 2]]) -> Self {
        let placed = |values: &[f64]| {
            values.iter().zip(units).map(|(value, [centre, unit])| centre + unit * value).collect()
        };
        let widths = self.widths.iter().zip(units).map(|(width, [_, unit])| width * unit).collect();
        Self {
            centres: placed(&self.centres),
            widths,
            typical_row: placed(&self.typical_row),
            ..self.clone()
        }
    }

    /// How far `value` belongs to the rule's set in `feature`, from 0 to 1.
    ///
    /// # Panics
    /// If there is no such feature.
    pub fn membership(&self, feature: usize, value: f64) -> f64 {
        let offset = value - self.centres[feature];
        if offset == 0.0 { 1.0 } else { (-0.5 * (offset / self.widths[feature]).powi(2)).exp() }
    }
}

fn rules(
    antecedents: &Antecedents,
    explain: impl Fn(Tensor<2>) -> Inference,
    inputs: &Tensor<2>,
    targets: &Targets,
) -> Result<Vec<Rule>> {
    targets.check_samples(inputs.dims()[0])?;
    let features = antecedents.centres().dims()[1];
    require(
        inputs.dims()[1] == features,
        "the rows' width",
        inputs.dims()[1],
        format_args!("the network's, {features}"),
    )?;
    let firing = in_batches(inputs, |batch| explain(batch).firing);
    let (totals, firing) = (firing.clone().sum_dim(0).transpose(), firing.transpose());
    let mean = |values: Tensor<2>| {
        firing.clone().matmul(values.without_autodiff()) / totals.clone().clamp_min(1e-30)
    };
    let rows =
        |values: Tensor<2>| values.iter_dim(0).map(|row| Vec::from_iter(row.into_data().iter::<f64>()));
    let sets = rows(antecedents.centres())
        .zip(rows(antecedents.widths()))
        .zip(rows(totals.clone() / targets.samples() as f64));
    let rule = |(((centres, widths), share), (typical_row, typical_target)): (((_, _), Vec<f64>), _)| Rule {
        centres,
        widths,
        share: share[0],
        typical_row,
        typical_target,
    };
    Ok(sets.zip(rows(mean(inputs.clone())).zip(rows(mean(targets.dense())))).map(rule).collect())
}

impl Rfnn {
    /// The rules, as they fire on `inputs`, `[rows, features]`.
    ///
    /// # Errors
    /// If inputs and targets differ in number, or the rows have another width than the network.
    pub fn rules(&self, inputs: &Tensor<2>, targets: &Targets) -> Result<Vec<Rule>> {
        rules(self.antecedents(), |batch| self.explain(batch), inputs, targets)
    }
}

impl Tsk {
    /// As [`Rfnn::rules`].
    pub fn rules(&self, inputs: &Tensor<2>, targets: &Targets) -> Result<Vec<Rule>> {
        rules(self.antecedents(), |batch| self.explain(batch), inputs, targets)
    }
}
