//! The commands `rules` and `explain`: a saved fuzzy model in words.

use temper::evaluation::decimals;
use temper::table::{Condition, Explanation, FiredRule, ReadableRule, RuleBook};
use temper::{Prediction, TableModel};
use temper_data::dataset::Outcome;

use super::ToolContext;
use super::arguments::{Explain, Saved};
use super::predict::imputation;
use crate::{Result, console};

/// `explain` leaves out fuzzy rules that fire less than this.
const FAINT: f64 = 0.005;

fn load(saved: &Saved) -> Result<TableModel> {
    Ok(TableModel::load(&saved.model, ToolContext::new(&saved.machine)?.device())?)
}

/// The classes with their `shares`, the largest first.
fn ranked<'a>(names: &'a [String], shares: &[f64]) -> Vec<(&'a String, f64)> {
    let mut ranked = Vec::from_iter(names.iter().zip(shares.iter().copied()));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// The one value, or the likeliest class.
fn verdict(model: &TableModel, values: &[f64]) -> String {
    match model.encoder().outcome() {
        Outcome::Amount { deviation, .. } => format!("{:.*}", decimals(*deviation, 4), values[0]),
        Outcome::Classes(names) => ranked(names, values)[0].0.clone(),
    }
}

/// The one value, or the likeliest classes by their shares.
fn answer(model: &TableModel, values: &[f64]) -> String {
    let Outcome::Classes(names) = model.encoder().outcome() else { return verdict(model, values) };
    let likely = ranked(names, values)
        .into_iter()
        .enumerate()
        .take_while(|(rank, (_, share))| *rank == 0 || *share >= 0.1);
    Vec::from_iter(likely.take(3).map(|(_, (name, share))| format!("{name} ({:.0} %)", 100.0 * share)))
        .join(" or ")
}

/// How far the rules can be trusted, in a sentence.
pub(super) fn agreement(model: &TableModel, book: &RuleBook) -> String {
    match (book.agreement, model.encoder().outcome()) {
        (Some(share), Outcome::Classes(_)) => format!(
            "Following the rules agrees with the network on {:.1} % of unseen rows, by cross-validation.",
            100.0 * share
        ),
        (Some(share), Outcome::Amount { .. }) => format!(
            "Following the rules agrees with the network to {:.1} % of its variance (R²) on unseen rows, by cross-validation.",
            100.0 * share
        ),
        (None, _) => "These are traits of the rows that each fuzzy rule fires for. `fit` gives rules that can be followed.".into(),
    }
}

/// Number `place`, from 0, of the rules, in two lines.
fn rule_text(model: &TableModel, book: &RuleBook, place: usize) -> String {
    let ReadableRule { conditions, share, answer: own, observed, .. } = &book.rules[place];
    let number = place + 1;
    let target = model.encoder().target();
    let conditions = Vec::from_iter(conditions.iter().map(Condition::to_string));
    let rule = match book.agreement {
        None => conditions.join(", "),
        Some(_) if conditions.is_empty() => format!("always, `{target}` is {}", verdict(model, own)),
        Some(_) => format!("if {}, then `{target}` is {}", conditions.join(" and "), verdict(model, own)),
    };
    let averages = if matches!(model.encoder().outcome(), Outcome::Classes(_)) { "is" } else { "averages" };
    format!(
        "Rule {number}: {rule}.\n  It covers {:.1} % of the training rows, in which `{target}` {averages} {}.",
        100.0 * share,
        answer(model, observed)
    )
}

pub(super) fn rules(saved: &Saved) -> Result<()> {
    let model = load(saved)?;
    let book = model.rules()?;
    (0..book.rules.len()).for_each(|place| console::print(rule_text(&model, &book, place)));
    console::print(agreement(&model, &book));
    Ok(())
}

pub(super) fn row(Explain { applied, row }: &Explain) -> Result<()> {
    let options = applied.table_options()?;
    let model = load(&applied.saved)?;
    let book = model.rules()?;
    let Explanation { prediction, rules, .. } = model.explain_file(&applied.data, &options, row.get())?;
    let unusual = prediction.unusual(0).map(|column| format!("`{column}` is unlike the training data"));
    for remark in imputation(prediction.imputed()).into_iter().chain(unusual) {
        console::note(format_args!("Data: {remark}"));
    }
    let values = Vec::from_iter(prediction.iter().flat_map(|prediction| match prediction {
        Prediction::Class { probabilities, .. } => probabilities.to_vec(),
        Prediction::Amount { value, .. } => vec![value],
    }));
    let target = model.encoder().target();
    console::print(format_args!("Row {row}: `{target}` is predicted to be {}.", answer(&model, &values)));

    let shown = rules.iter().enumerate().take_while(|(rank, rule)| *rank == 0 || rule.firing >= FAINT);
    for (_, FiredRule { rule, firing, answer: own, .. }) in shown {
        console::print(rule_text(&model, &book, *rule));
        if book.agreement.is_none() {
            console::print(format_args!(
                "  Here it fires {:.1} % and says {}.",
                100.0 * firing,
                answer(&model, own)
            ));
        } else if !prediction.classes().is_empty() && verdict(&model, own) != verdict(&model, &values) {
            console::print(
                "The network weighs more than these conditions, and here it disagrees with the rule.",
            );
        }
    }
    Ok(())
}
