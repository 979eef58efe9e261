//! The commands `rules` and `explain`: a saved fuzzy network in words.

use temper::TableModel;
use temper::evaluation::decimals;
use temper::table::{FiredRule, Membership, RuleBook};
use temper_data::dataset::Outcome;

use super::ToolContext;
use super::arguments::{Explain, Saved};
use super::predict::imputation;
use crate::report::SummaryTable;
use crate::{Result, console};

/// `explain` leaves out rules that fire less than this.
const FAINT: f64 = 0.005;
/// It names this many features on either side.
const NAMED_FEATURES: usize = 3;

fn load(saved: &Saved) -> Result<TableModel> {
    Ok(TableModel::load(&saved.model, ToolContext::new(&saved.machine)?.device())?)
}

/// The one value, or the likeliest classes by their shares.
fn answer(model: &TableModel, values: &[f64]) -> String {
    match model.encoder().outcome() {
        Outcome::Amount { deviation, .. } => format!("{:.*}", decimals(*deviation, 4), values[0]),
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

pub(super) fn rules(saved: &Saved) -> Result<()> {
    let model = load(saved)?;
    let RuleBook { inputs, scales, rules, .. } = model.rules()?;
    let mut rules = Vec::from_iter((1..).zip(rules));
    rules.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    let tables = rules.iter().map(|(number, rule): &(usize, _)| {
        let line = |input: usize| {
            let values = [&rule.centres, &rule.widths, &rule.typical_row]
                .map(|values| format!("{:.*}", decimals(scales[input], 4), values[input]));
            [inputs[input].clone()].into_iter().chain(values).collect()
        };
        SummaryTable {
            title: format!(
                "Rule {number}: {:.1} % of the firing. In its training rows, `{}` is {}.",
                100.0 * rule.share,
                model.encoder().target(),
                answer(&model, &rule.typical_target)
            ),
            header: ["feature", "centre", "width", "mean of its rows"].map(String::from).into(),
            rows: (0..inputs.len()).map(line).collect(),
        }
    });
    console::print(String::from_iter(tables.map(|table| format!("{table}\n"))).trim_end());
    Ok(())
}

pub(super) fn row(Explain { applied, row }: &Explain) -> Result<()> {
    let options = applied.table_options()?;
    let model = load(&applied.saved)?;
    let explanation = model.explain_file(&applied.data, &options, row.get())?;
    imputation(explanation.imputed).iter().for_each(|remark| console::note(format_args!("Data: {remark}")));
    let target = model.encoder().target();
    console::print(format_args!(
        "Row {row}: `{target}` is predicted to be {}.",
        answer(&model, &explanation.answer)
    ));
    let shown =
        explanation.rules.iter().enumerate().take_while(|(rank, rule)| *rank == 0 || rule.firing >= FAINT);
    for (_, FiredRule { rule, firing, answer: own, memberships }) in shown {
        let (best, worst) = memberships.split_at(memberships.len().div_ceil(2));
        console::print(format_args!(
            "Rule {} fires {:.1} % and says {}.",
            rule + 1,
            100.0 * firing,
            answer(&model, own)
        ));
        console::print(format_args!("  highest memberships: {}", listed(best.iter())));
        console::print(format_args!("  lowest memberships: {}", listed(worst.iter().rev())));
    }
    Ok(())
}

fn listed<'a>(memberships: impl Iterator<Item = &'a Membership>) -> String {
    Vec::from_iter(
        memberships.take(NAMED_FEATURES).map(|Membership { input, degree }| format!("{input} {degree:.2}")),
    )
    .join(", ")
}
