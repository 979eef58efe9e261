//! Plain rules from a tree that is fitted to a model's answers.

use temper_data::dataset::Meaning;
use temper_models::{Bound, PlainRule, PlainRules};
use temper_train::{Batch, shuffled};

use crate::Result;
use crate::predictions::{finite, likeliest};
use crate::table::TableModel;
use crate::table::stacking::Folded;
use crate::table::tree::{Cut, Leaf, Limits, Ordered, Rows};

/// So many rules of so many conditions fit a screen.
const MAX_RULES: usize = 12;
const MAX_CONDITIONS: usize = 4;
/// A further rule must explain this share of the answers' variance.
const LEAST_GAIN: f64 = 0.003;
/// More rows would hardly change so few rules.
const MAX_ROWS: usize = 20_000;

/// The model's answers for the table's rows, each `[rows, outputs]`.
struct Answers {
    /// A 1 for its class among zeros, or its value.
    given: Vec<f32>,
    /// What the tree fits. Probabilities count too, so that rules show where a rare class is likelier.
    fitted: Vec<f32>,
}

impl Answers {
    /// Of the `rows` alone; the others' are 0.
    fn new(folded: &Folded<'_>, model: &TableModel, rows: &[usize]) -> Result<Self> {
        let width = folded.outputs();
        let (answers, _) = model.stored.predict(&Batch { samples: rows, seed: 0 }.of(&folded.inputs))?;
        let mut given = vec![0.0; folded.rows() * width];
        let mut fitted = given.clone();
        for (row, answer) in rows.iter().zip(finite(answers)?.chunks(width)) {
            let class = likeliest(answer);
            for (output, value) in answer.iter().enumerate() {
                let place = row * width + output;
                given[place] = if width > 1 { f32::from(output == class) } else { *value as f32 };
                fitted[place] = given[place] + *value as f32;
            }
        }
        Ok(Self { given, fitted })
    }
}

/// Rules that imitate `model` on the rows of `folded`, and how well such rules do on rows that they have not seen.
pub(in crate::table) fn distil(folded: &Folded<'_>, model: &TableModel) -> Result<PlainRules> {
    let inputs = folded.input_rows();
    let meanings = folded.encoder.meanings();
    let usable = Vec::from_iter((0..inputs.width).filter(|input| meanings[*input] != Meaning::Phase));
    let order = shuffled(folded.rows(), folded.seed);
    let ordered = Ordered::new(inputs, &order[..order.len().min(MAX_ROWS)], &usable);
    let answers = Answers::new(folded, model, ordered.rows())?;
    let targets = folded.truths.dense();
    let [given, fitted, targets] =
        [&answers.given, &answers.fitted, &targets].map(|values| Rows { values, width: folded.outputs() });

    let rules_of = |ordered: &Ordered<'_>| {
        let leaf_rows = (ordered.rows().len() / 200).max(2);
        let limits = Limits { leaves: MAX_RULES, depth: MAX_CONDITIONS, leaf_rows, gain_share: LEAST_GAIN };
        let rule = |Leaf { path, rows }| PlainRule {
            bounds: path.iter().map(|(cut, is_above)| bound(cut, *is_above, &meanings[cut.input])).collect(),
            share: rows.len() as f64 / ordered.rows().len() as f64,
            answer: given.mean(&rows),
            observed: targets.mean(&rows),
        };
        Vec::from_iter(ordered.grow(fitted, limits).leaves.into_iter().map(rule))
    };

    let mut misses = 0.0;
    for fold in 0..folded.folds.count() {
        let is_held = |row: usize| folded.folds.held(fold).binary_search(&row).is_ok();
        let is_kept = Vec::from_iter((0..folded.rows()).map(|row| !is_held(row)));
        let rules = rules_of(&ordered.only(|row| is_kept[row]));
        for row in ordered.rows().iter().copied().filter(|row| !is_kept[*row]) {
            let rule = rules.iter().find(|rule| rule.is_met_by(inputs.row(row)));
            misses += miss(&rule.expect("a tree's leaves cover all rows").answer, given.row(row));
        }
    }
    let whole = match given.mean(ordered.rows())[..] {
        [mean] => ordered.rows().iter().map(|row| miss(&[mean], given.row(*row))).sum(),
        _ => ordered.rows().len() as f64,
    };
    let mut rules = rules_of(&ordered);
    rules.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(PlainRules { rules, agreement: if whole > 0.0 { 1.0 - misses / whole } else { 1.0 } })
}

/// The squared difference of two values, or 1 for another class.
fn miss(rule: &[f64], given: &[f32]) -> f64 {
    match (rule, given) {
        ([rule], [given]) => (rule - f64::from(*given)).powi(2),
        _ => 1.0 - f64::from(given[likeliest(rule)]),
    }
}

/// One side of `cut`. A number's threshold is the shortest decimal in its gap, so what is printed is what is tested.
fn bound(cut: &Cut, is_above: bool, meaning: &Meaning) -> Bound {
    let [below, above] = [cut.below, cut.above].map(f64::from);
    let threshold = match meaning {
        Meaning::Amount { centre, unit, .. } => {
            let middle = centre + unit * f64::midpoint(below, above);
            // Clear of both neighbours, whose inputs are rounded.
            let leeway = 0.4 * unit * (above - below);
            let rounded =
                (0..f64::DIGITS as usize).filter_map(|digits| format!("{middle:.digits$e}").parse().ok());
            let shortest = rounded.into_iter().find(|value: &f64| (value - middle).abs() <= leeway);
            (shortest.unwrap_or(middle) - centre) / unit
        }
        _ => f64::midpoint(below, above),
    };
    Bound { input: cut.input, threshold, is_above }
}
