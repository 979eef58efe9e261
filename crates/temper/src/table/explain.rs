//! A fuzzy network's rules and reasons, in the columns' own units.

use std::path::Path;

use burn::tensor::activation::softmax;
use fuzzy_nn::{Rfnn, Rule};
use temper_data::dataset::Outcome;
use temper_models::Predictor;

use super::{TableModel, tensor};
use crate::predictions::finite;
use crate::{Error, Options, Result, Table};

/// A model's rules.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RuleBook {
    /// The name of each input: a column, or `COLUMN = CATEGORY`.
    pub inputs: Vec<String>,
    /// For each input, half of its range in training. It is 0 for a constant.
    pub scales: Vec<f64>,
    /// The rules, in the columns' and the target's own units.
    pub rules: Vec<Rule>,
}

/// Why a model answers as it does for one row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each class's probability, or the one value.
    pub answer: Vec<f64>,
    /// Every rule, the strongest first.
    pub rules: Vec<FiredRule>,
    /// The number of the row's cells that were missing, or of a category that training did not see.
    pub imputed: usize,
}

/// What one rule makes of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct FiredRule {
    /// Its place in the [`RuleBook`], from 0.
    pub rule: usize,
    /// Its share of the answer.
    pub firing: f64,
    /// Its own answer: each class's probability, or the one value.
    pub answer: Vec<f64>,
    /// How well each input that varies fits it, the best first.
    pub memberships: Vec<Membership>,
}

/// How far an input's value belongs to a rule's set.
#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    /// The input's name.
    pub input: String,
    /// From 0 to 1.
    pub degree: f64,
}

impl TableModel {
    fn fuzzy_parts(&self) -> Result<(&Rfnn, &[Rule])> {
        match self.stored.predictor() {
            Predictor::Rfnn(_, network, rules) => Ok((network, rules)),
            _ => Err(Error::Mismatch("the model has no rules: `temper-fuzzy` did not make it".into())),
        }
    }

    fn in_target_units(&self, values: &[f64]) -> Vec<f64> {
        match self.encoder().outcome() {
            Outcome::Amount { mean, deviation } => {
                values.iter().map(|value| mean + deviation * value).collect()
            }
            Outcome::Classes(_) => values.to_vec(),
        }
    }

    /// The rules of a fuzzy network.
    ///
    /// # Errors
    /// If the model is none.
    pub fn rules(&self) -> Result<RuleBook> {
        let (_, rules) = self.fuzzy_parts()?;
        let (inputs, units): (_, Vec<_>) = self.encoder().input_units().into_iter().unzip();
        let readable = |rule: &Rule| Rule {
            typical_target: self.in_target_units(&rule.typical_target),
            ..rule.in_units(&units)
        };
        Ok(RuleBook {
            inputs,
            scales: units.iter().map(|[_, unit]| *unit).collect(),
            rules: rules.iter().map(readable).collect(),
        })
    }

    /// Which rules fire for number `row`, from 0, of `table`.
    ///
    /// # Errors
    /// As [`predict`](Self::predict), and if the model is no fuzzy network or there is no such row.
    pub fn explain(&self, table: &Table, row: usize) -> Result<Explanation> {
        let (network, _) = self.fuzzy_parts()?;
        if row >= table.rows() {
            return Err(Error::Mismatch(format!(
                "there is no row {row} among {}, counted from 0",
                table.rows()
            )));
        }
        let book = self.rules()?;
        let encoded = self.encoder().encode(table, &[row])?;
        let imputed = encoded.imputed;
        let units = self.encoder().input_units();
        let values = Vec::from_iter(
            encoded
                .values
                .iter()
                .zip(units)
                .map(|(input, (_, [centre, unit]))| centre + unit * f64::from(*input)),
        );

        let input = tensor(encoded, &self.device);
        let answer = self.in_target_units(&finite(self.stored.predict(&input)?.0)?);
        let inference = network.explain(input);
        let classifies = matches!(self.encoder().outcome(), Outcome::Classes(_));
        let answers =
            finite(if classifies { softmax(inference.consequents, 2) } else { inference.consequents })?;
        let fired = |(rule, (firing, own)): (usize, (f64, &[f64]))| {
            let varying = (0..values.len()).filter(|input| book.scales[*input] > 0.0);
            let mut memberships = Vec::from_iter(varying.map(|input| Membership {
                input: book.inputs[input].clone(),
                degree: book.rules[rule].membership(input, values[input]),
            }));
            memberships.sort_by(|a, b| b.degree.total_cmp(&a.degree));
            FiredRule { rule, firing, answer: self.in_target_units(own), memberships }
        };
        let mut rules = Vec::from_iter(
            finite(inference.firing)?.into_iter().zip(answers.chunks(answer.len())).enumerate().map(fired),
        );
        rules.sort_by(|a, b| b.firing.total_cmp(&a.firing));
        Ok(Explanation { answer, rules, imputed })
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
