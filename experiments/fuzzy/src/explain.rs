//! `rules` and `explain`: a saved RFNN in words.

use std::path::Path;

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use fuzzy_nn::{Rfnn, Rule};
use temper_data::dataset::Outcome;
use temper_lab::tabular::{self, decimals};
use temper_lab::{Explain, Failure, SummaryTable, ToolContext};
use temper_models::{Predictor, TableModel};

use crate::FuzzyStudy;

/// `explain` leaves out rules that fire less than this.
const FAINT: f64 = 0.005;
/// It names this many features on either side.
const NAMED_FEATURES: usize = 3;

/// A model's network, and its features' names and rules in their own units.
struct Readable<'a> {
    network: &'a Rfnn,
    names: Vec<String>,
    units: Vec<[f64; 2]>,
    rules: Vec<Rule>,
}

impl<'a> Readable<'a> {
    fn of(model: &'a TableModel) -> Result<Self, Failure> {
        let Predictor::Rfnn(_, network, rules) = model.predictor() else {
            return Err("the model has no rules: `temper-fuzzy` did not make it".into());
        };
        let (names, units): (_, Vec<_>) = model.encoder().input_units().into_iter().unzip();
        Ok(Self { network, names, rules: rules.iter().map(|rule| rule.in_units(&units)).collect(), units })
    }
}

/// The target's value, or its likeliest classes, for a scaled value or for the classes' shares.
fn answer(outcome: &Outcome, values: &[f64]) -> String {
    match outcome {
        Outcome::Amount { mean, deviation } => {
            format!("{:.*}", decimals(*deviation, 4), mean + deviation * values[0])
        }
        Outcome::Classes(names) => {
            let mut shares = Vec::from_iter(names.iter().zip(values));
            shares.sort_by(|a, b| b.1.total_cmp(a.1));
            let likely =
                shares.iter().enumerate().take_while(|(rank, (_, share))| *rank == 0 || **share >= 0.1);
            Vec::from_iter(likely.map(|(_, (name, share))| format!("{name} ({:.0} %)", 100.0 * *share)))
                .join(" or ")
        }
    }
}

fn numbers<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter().collect()
}

impl Explain for FuzzyStudy {
    fn rules(model: &TableModel) -> Result<String, Failure> {
        let (Readable { names, units, rules, .. }, encoder) = (Readable::of(model)?, model.encoder());
        let mut rules = Vec::from_iter((1..).zip(rules));
        rules.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
        let table = |(number, rule): &(usize, Rule)| {
            let (share, then) = (100.0 * rule.share, answer(encoder.outcome(), &rule.typical_target));
            let line = |feature: usize| {
                let values = [&rule.centres, &rule.widths, &rule.typical_row]
                    .map(|values| format!("{:.*}", decimals(units[feature][1], 4), values[feature]));
                [names[feature].clone()].into_iter().chain(values).collect()
            };
            let table = SummaryTable {
                title: format!(
                    "Rule {number}: {share:.1} % of the firing. In its training rows, `{}` is {then}.",
                    encoder.target()
                ),
                header: ["feature", "centre", "width", "mean of its rows"].map(String::from).into(),
                rows: (0..names.len()).map(line).collect(),
            };
            format!("{table}\n")
        };
        Ok(rules.iter().map(table).collect())
    }

    fn explain(
        model: &TableModel,
        path: &Path,
        row: usize,
        context: &ToolContext,
    ) -> Result<String, Failure> {
        let (Readable { network, names, units, rules }, outcome) =
            (Readable::of(model)?, model.encoder().outcome());
        let input = tabular::inputs(model, path, row, context)?;
        let (inference, predicted) = (network.explain(input.clone()), numbers(model.predict(&input)?.0));
        let said = numbers(if let Outcome::Classes(_) = outcome {
            softmax(inference.consequents, 2)
        } else {
            inference.consequents
        });
        let values = Vec::from_iter(
            numbers(input).iter().zip(&units).map(|(input, [centre, unit])| centre + unit * input),
        );

        let mut fired = Vec::from_iter((0..).zip(numbers(inference.firing)));
        fired.sort_by(|a, b| b.1.total_cmp(&a.1));
        let line = |(index, firing): &(usize, f64)| {
            let varying = (0..names.len()).filter(|feature| units[*feature][1] > 0.0);
            let mut fits = Vec::from_iter(
                varying.map(|feature| (&names[feature], rules[*index].membership(feature, values[feature]))),
            );
            fits.sort_by(|a, b| b.1.total_cmp(&a.1));
            let (best, worst) = fits.split_at(fits.len().div_ceil(2));
            let listed = |fits: &mut dyn Iterator<Item = &(&String, f64)>| {
                Vec::from_iter(
                    fits.take(NAMED_FEATURES).map(|(name, membership)| format!("{name} {membership:.2}")),
                )
                .join(", ")
            };
            let says = answer(outcome, &said[index * predicted.len()..][..predicted.len()]);
            let (best, worst) = (listed(&mut best.iter()), listed(&mut worst.iter().rev()));
            format!(
                "Rule {} fires {:.1} % and says {says}.\n  highest memberships: {best}\n  lowest memberships: {worst}\n",
                index + 1,
                100.0 * firing
            )
        };
        let lines = fired
            .iter()
            .enumerate()
            .filter(|(rank, (_, firing))| *rank == 0 || *firing >= FAINT)
            .map(|(_, rule)| line(rule));
        Ok(format!(
            "Row {row}: `{}` is predicted to be {}.\n{}",
            model.encoder().target(),
            answer(outcome, &predicted),
            String::from_iter(lines)
        ))
    }
}
