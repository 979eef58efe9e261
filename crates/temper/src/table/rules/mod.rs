//! A fuzzy model's rules and reasons, in the table's own terms.

mod condition;
mod distil;

use std::path::Path;

use burn::tensor::activation::softmax;
pub use condition::Condition;
pub(super) use distil::distil;
use fuzzy_nn::{Rfnn, Rule};
use temper_data::dataset::{Encoded, Meaning, Outcome};
use temper_models::{PlainRules, Predictor};

use super::{TableModel, tensor};
use crate::predictions::finite;
use crate::{Error, Options, Predictions, Result, Table};

/// A fuzzy rule is described by so many inputs.
const TRAITS: usize = 4;

/// A model's rules.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RuleBook {
    /// The rules, the most common first. Every row meets exactly one.
    pub rules: Vec<ReadableRule>,
    /// On rows that they were not made from, how often such rules give the model's class. For a regression it is the
    /// R² of their values against the model's. The single RFNN of a study or of format 1 has none: it has no rules
    /// to follow, so its fuzzy rules are described by [traits](Condition::Typically).
    pub agreement: Option<f64>,
}

/// One rule.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadableRule {
    /// All that a row must meet.
    pub conditions: Vec<Condition>,
    /// Its share of the training rows.
    pub share: f64,
    /// The share of them that the model gives each class, or the mean of its values.
    pub answer: Vec<f64>,
    /// The same of their targets.
    pub observed: Vec<f64>,
}

/// Why a model answers as it does for one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The model's answer for the row.
    pub prediction: Predictions,
    /// The rule that it meets, or every fuzzy rule of a single RFNN, the strongest first.
    pub rules: Vec<FiredRule>,
}

/// What one rule makes of a row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FiredRule {
    /// Its place in the [`RuleBook`], from 0.
    pub rule: usize,
    /// Its share of the answer.
    pub firing: f64,
    /// Its own answer: each class's share, or the one value.
    pub answer: Vec<f64>,
}

enum Source<'a> {
    Plain(&'a PlainRules),
    Fuzzy(&'a Rfnn, &'a [Rule]),
}

/// The places of `rules`, the most common first.
fn by_share(rules: &[Rule]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rules.len());
    order.sort_by(|a, b| rules[*b].share.total_cmp(&rules[*a].share));
    order
}

impl TableModel {
    fn rule_source(&self) -> Result<Source<'_>> {
        let source = match self.stored.predictor() {
            Predictor::Stack(stack) => stack.rules.as_ref().map(Source::Plain),
            Predictor::Rfnn(_, network, rules) => Some(Source::Fuzzy(network, rules)),
            _ => None,
        };
        source.ok_or_else(|| Error::Mismatch("the model has no rules: `temper-fuzzy` did not make it".into()))
    }

    fn in_target_units(&self, values: &[f64]) -> Vec<f64> {
        match self.encoder().outcome() {
            Outcome::Amount { mean, deviation } => {
                values.iter().map(|value| mean + deviation * value).collect()
            }
            Outcome::Classes(_) => values.to_vec(),
        }
    }

    /// The rules of a fuzzy model.
    ///
    /// # Errors
    /// If the model is none.
    pub fn rules(&self) -> Result<RuleBook> {
        Ok(match self.rule_source()? {
            Source::Plain(PlainRules { rules, agreement }) => {
                let meanings = self.encoder().meanings();
                let rules = rules.iter().map(|rule| ReadableRule {
                    conditions: Condition::of_bounds(&rule.bounds, &meanings),
                    share: rule.share,
                    answer: self.in_target_units(&rule.answer),
                    observed: self.in_target_units(&rule.observed),
                });
                RuleBook { rules: rules.collect(), agreement: Some(*agreement) }
            }
            Source::Fuzzy(_, rules) => {
                let described = by_share(rules).into_iter().map(|place| self.describe(&rules[place], rules));
                RuleBook { rules: described.collect(), agreement: None }
            }
        })
    }

    /// A fuzzy `rule` by the inputs in which its rows differ most from those of `all`. Its centres would mislead,
    /// since the learned engine may fire it far from them.
    fn describe(&self, rule: &Rule, all: &[Rule]) -> ReadableRule {
        let overall = |input: usize| all.iter().map(|rule| rule.share * rule.typical_row[input]).sum::<f64>();
        let mut shifts = Vec::from_iter(
            rule.typical_row.iter().enumerate().map(|(input, own)| (input, own - overall(input))),
        );
        let meanings = self.encoder().meanings();
        let is_share = |input: usize| matches!(meanings[input], Meaning::Category { .. });
        // That a category is rare here is said by another being common.
        shifts.retain(|(input, shift)| if is_share(*input) { *shift > 0.0 } else { *shift != 0.0 });
        shifts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let units = self.encoder().input_units();
        let traits = shifts.into_iter().take(TRAITS).map(|(input, _)| {
            let (name, [centre, unit]) = &units[input];
            Condition::Typically {
                input: name.clone(),
                mean: centre + unit * rule.typical_row[input],
                overall: centre + unit * overall(input),
                is_share: is_share(input),
            }
        });
        let observed = self.in_target_units(&rule.typical_target);
        ReadableRule { conditions: traits.collect(), share: rule.share, answer: observed.clone(), observed }
    }

    /// The answer for number `row`, from 0, of `table`, and the rules behind it.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the model has no rules or there is no such row.
    pub fn explain(&self, table: &Table, row: usize) -> Result<Explanation> {
        let source = self.rule_source()?;
        if row >= table.rows() {
            return Err(Error::Mismatch(format!(
                "there is no row {row} among {}, counted from 0",
                table.rows()
            )));
        }
        let encoded = self.encoder().encode(table, &[row])?;
        let rules = match source {
            Source::Plain(PlainRules { rules, .. }) => {
                let met = rules.iter().enumerate().filter(|(_, rule)| rule.is_met_by(&encoded.values));
                met.map(|(rule, met)| FiredRule {
                    rule,
                    firing: 1.0,
                    answer: self.in_target_units(&met.answer),
                })
                .collect()
            }
            Source::Fuzzy(network, rules) => self.fire(network, rules, encoded)?,
        };
        Ok(Explanation { prediction: self.predict_rows(table, &[row])?, rules })
    }

    fn fire(&self, network: &Rfnn, rules: &[Rule], row: Encoded) -> Result<Vec<FiredRule>> {
        let inference = network.explain(tensor(row, &self.device));
        let outcome = self.encoder().outcome();
        let classifies = matches!(outcome, Outcome::Classes(_));
        let answers =
            finite(if classifies { softmax(inference.consequents, 2) } else { inference.consequents })?;
        let answers = Vec::from_iter(answers.chunks(outcome.outputs()));
        let firing = finite(inference.firing)?;
        let mut fired = Vec::from_iter(by_share(rules).into_iter().enumerate().map(|(rule, place)| {
            FiredRule { rule, firing: firing[place], answer: self.in_target_units(answers[place]) }
        }));
        fired.sort_by(|a, b| b.firing.total_cmp(&a.firing));
        Ok(fired)
    }

    /// [`explain`](Self::explain) for number `row`, from 1, of a file of any length.
    ///
    /// # Errors
    /// As [`read`](Self::read) and `explain`.
    pub fn explain_file(&self, path: impl AsRef<Path>, options: &Options, row: usize) -> Result<Explanation> {
        let path = path.as_ref();
        let mut rows = 0;
        let mut found = None;
        self.encoder().read_parts(path, options, |part| {
            if let Some(place) = row.checked_sub(rows + 1).filter(|place| *place < part.rows()) {
                found = Some(self.explain(&part, place)?);
            }
            rows += part.rows();
            Result::Ok(())
        })?;
        found.ok_or_else(|| {
            Error::Mismatch(format!("there is no row {row}: {} has {rows} rows of data", path.display()))
        })
    }
}
