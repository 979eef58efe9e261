//! Which class each output of foreign weights stands for. The file does not say.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use temper_data::photos::Photos;
use temper_data::table::listed;

use super::{ClassName, ImageModel, set_up};
use crate::predictions::likeliest;
use crate::settings::Invalid;
use crate::{Result, Split};

/// For each of the data's classes, its output.
type Order = Vec<usize>;

/// For each of the data's classes its output, if the model has one for it.
pub(super) type Outputs = Vec<Option<usize>>;

/// The names that the key `classes` gives, which must be one for each of the `outputs`.
fn given_names(given: &[ClassName], outputs: usize) -> Result<Vec<String>> {
    let classes = Vec::from_iter(given.iter().map(String::from));
    let different = HashSet::<_>::from_iter(&classes).len();
    let problem = format_args!("lists {different} different classes, but the weights have {outputs} outputs");
    Invalid::unless(classes.len() == outputs && different == outputs, "classes", problem)?;
    Ok(classes)
}

/// Each way in which the classes of `photos` may belong to `model`'s outputs.
pub(super) fn candidates(given: &[ClassName], photos: &Photos, model: &ImageModel) -> Result<Vec<Outputs>> {
    let outputs = model.stored.classes().len();
    let classes = &photos.split.classes;
    Ok(if photos.labels_are_outputs {
        vec![(0..classes.len()).map(|label| (label < outputs).then_some(label)).collect()]
    } else if given.is_empty() {
        orders_of(photos, outputs).into_iter().map(|order| order.into_iter().map(Some).collect()).collect()
    } else {
        let names = given_names(given, outputs)?;
        vec![classes.iter().map(|class| names.iter().position(|name| name == class)).collect()]
    })
}

/// The usual orders that differ for the classes of `photos`.
fn orders_of(photos: &Photos, outputs: usize) -> Vec<Order> {
    let Photos { split, empty_classes, .. } = photos;
    // A class's folder may be empty, and still hold its place among the others.
    let mut folders = split.classes.clone();
    if !empty_classes.is_empty() && folders.len() + empty_classes.len() == outputs {
        folders.extend_from_slice(empty_classes);
        folders.sort();
    }
    let of_classes = |order: Order| {
        let places = order.into_iter().zip(&folders).filter(|(_, folder)| !empty_classes.contains(folder));
        places.map(|(output, _)| output).collect()
    };
    let mut orders = Vec::from_iter(usual_orders(&folders, outputs).into_iter().map(of_classes));
    orders.sort();
    orders.dedup();
    orders
}

/// The name of each of `model`'s outputs: as the key `classes` says, or in the one usual order that fits.
pub(super) fn find(given: &[ClassName], photos: &Photos, model: &ImageModel) -> Result<Vec<String>> {
    let outputs = model.stored.classes().len();
    if !given.is_empty() {
        return given_names(given, outputs);
    }
    if photos.labels_are_outputs {
        return Ok(model.stored.classes().to_vec());
    }
    let split = &photos.split;
    let orders = orders_of(photos, outputs);
    let answers = answers(split, model)?;
    let order = orders
        .iter()
        .find(|order| orders.iter().all(|other| other == *order || beats(order, other, &answers, 4)));
    let refusal = |reason: String| Invalid {
        key: "classes",
        problem: format!("must list the folders in the order of the {outputs} outputs, since {reason}"),
    };
    let order = order.ok_or_else(|| {
        refusal(format!(
            "the {} names ({}) do not tell that order",
            split.classes.len(),
            listed(split.classes.iter().cloned())
        ))
    })?;
    // Any order can be made to fit a few images, so this one is only ever a reason to ask.
    let fitted = best_fitting(&answers, order, outputs);
    if beats(&fitted, order, &answers, 10) {
        let names = listed(names_in(&fitted, split, outputs));
        return Err(refusal(format!(
            "the model's answers do not fit the folders' order, but would fit {names}"
        ))
        .into());
    }
    Ok(names_in(order, split, outputs))
}

/// The name of each of the `outputs`.
fn names_in(order: &Order, split: &Split, outputs: usize) -> Vec<String> {
    let mut names = Vec::from_iter((0..outputs).map(|output| format!("output {output}")));
    order.iter().zip(&split.classes).for_each(|(output, name)| names[*output].clone_from(name));
    names
}

/// The orders that training scripts give: the folder's own number, from 0 or 1; as text, like `ImageFolder`;
/// and with the numbers in the names counted.
fn usual_orders(names: &[String], outputs: usize) -> Vec<Order> {
    let numbered_from = |first: usize| {
        let numbers = names
            .iter()
            .map(|name| name.parse::<usize>().ok()?.checked_sub(first).filter(|number| *number < outputs));
        numbers.collect::<Option<Order>>().filter(|order| HashSet::<_>::from_iter(order).len() == names.len())
    };
    let mut orders = Vec::from_iter([0, 1].into_iter().filter_map(numbered_from));
    if names.len() == outputs {
        let counted = |place: &usize| {
            let pieces = names[*place].as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
            Vec::from_iter(
                pieces.map(|piece| (if piece[0].is_ascii_digit() { piece.len() } else { 0 }, piece)),
            )
        };
        let mut places = Vec::from_iter(0..outputs);
        let in_given_order = places.clone();
        places.sort_by_key(counted);
        let mut natural = vec![0; outputs];
        places.iter().enumerate().for_each(|(output, place)| natural[*place] = output);
        orders.push(in_given_order);
        // Only names with numbers are sorted otherwise.
        orders.extend(
            names.iter().all(|name| name.contains(|letter: char| letter.is_ascii_digit())).then_some(natural),
        );
    }
    orders
}

/// Some images' classes, each with the output that the model gives it.
fn answers(split: &Split, model: &ImageModel) -> Result<Vec<[usize; 2]>> {
    let set = set_up::sample(split.scored());
    let predictions = model.predict(&set)?;
    let outputs = predictions.values.chunks(predictions.classes.len()).map(likeliest);
    Ok(set.labels().iter().zip(outputs).map(|(class, output)| [*class as usize, output]).collect())
}

/// Whether `order`, where it differs from `other`, is right for most images, for `least` of them, and four times as often.
fn beats(order: &Order, other: &Order, answers: &[[usize; 2]], least: usize) -> bool {
    let telling = Vec::from_iter(answers.iter().filter(|[class, _]| order[*class] != other[*class]));
    let right = |order: &Order| telling.iter().filter(|[class, output]| order[*class] == *output).count();
    2 * right(order) > telling.len() && right(order) >= least.max(4 * right(other))
}

/// `order`, with outputs exchanged so that the most common pairs of a class and an output are right.
fn best_fitting(answers: &[[usize; 2]], order: &Order, outputs: usize) -> Order {
    let mut counts = BTreeMap::<[usize; 2], usize>::new();
    answers.iter().for_each(|pair| *counts.entry(*pair).or_default() += 1);
    let mut pairs = Vec::from_iter(counts);
    pairs.sort_by_key(|(_, count)| Reverse(*count));
    let mut order = order.clone();
    let mut is_settled = vec![false; outputs];
    for ([class, output], _) in pairs {
        if !is_settled[output] && !is_settled[order[class]] {
            if let Some(holder) = order.iter().position(|held| *held == output) {
                order.swap(class, holder);
            }
            order[class] = output;
            is_settled[output] = true;
        }
    }
    order
}
