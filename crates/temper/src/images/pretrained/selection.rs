//! Choosing a head by cross-validation.

use std::collections::HashMap;

use temper_train::shuffled;

use super::calibration::{Calibrated, HeldOut};
use super::features::Features;
use super::head::{Heads, Recipe};
use crate::Result;
use crate::evaluation::Estimate;

const FOLDS: usize = 5;
/// They are tried in this order, for as long as each is better than the last.
const DECAYS: [f64; 5] = [3e-2, 3e-3, 3e-4, 3e-5, 3e-6];
/// Where no class has two images.
const UNTESTED_DECAY: f64 = 3e-3;

/// How the heads do on training images that they did not see.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HeadScores {
    /// The number of those images. It leaves out the only image of a class.
    pub images: usize,
    /// The number of folds.
    pub folds: usize,
    /// The accuracy of the head that is kept.
    pub accuracy: Estimate,
    /// The calibrated log loss without the cascade.
    pub plain_loss: f64,
    /// That with it, if it was tried. The head with the lower loss is kept.
    pub cascade_loss: Option<f64>,
}

/// The head to train on all images.
#[derive(Clone)]
pub(super) struct Choice {
    pub recipe: Recipe,
    /// The factor on its logits.
    pub sharpness: f64,
    pub scores: Option<HeadScores>,
}

/// Each fold's images, sorted. Every class is spread evenly, and copies of an image stay together, or each would
/// vouch for the others. A class with only one image is in no fold, since no head could learn it without that.
pub(super) fn folds(features: &Features, labels: &[u32], seed: u64) -> Vec<Vec<usize>> {
    let mut copies = Vec::<Vec<usize>>::new();
    let mut places = HashMap::new();
    for (image, row) in features.rows().enumerate() {
        let bytes = Vec::from_iter(row.iter().flat_map(|value| value.to_le_bytes()));
        let place = *places.entry(temper_data::sha256([&bytes[..]])).or_insert(copies.len());
        copies.resize(copies.len().max(place + 1), Vec::new());
        copies[place].push(image);
    }
    let mut order = shuffled(copies.len(), seed);
    let class_of = |place: &usize| labels[copies[*place][0]];
    order.sort_by_key(class_of);
    let classes = order.chunk_by(|a, b| class_of(a) == class_of(b)).filter(|class| class.len() > 1);
    let mut folds = vec![Vec::new(); FOLDS];
    for (turn, place) in classes.flatten().enumerate() {
        folds[turn % FOLDS].extend(&copies[*place]);
    }
    folds.retain(|fold| !fold.is_empty());
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}

pub(super) fn cross_validate(
    heads: &Heads<'_>,
    recipe: Recipe,
    folds: &[impl AsRef<[usize]>],
) -> Result<Calibrated> {
    let mut held_out = HeldOut { logits: Vec::new(), labels: Vec::new(), offsets: heads.offsets() };
    for fold in folds.iter().map(AsRef::as_ref) {
        held_out.logits.extend(heads.held_out_logits(recipe, fold)?);
        held_out.labels.extend(fold.iter().map(|image| heads.labels[*image]));
    }
    Ok(held_out.calibrate())
}

pub(super) fn choose(heads: &Heads<'_>, folds: &[Vec<usize>]) -> Result<Choice> {
    if folds.is_empty() {
        return Ok(Choice {
            recipe: Recipe { decay: UNTESTED_DECAY, start_k: 1 },
            sharpness: 1.0,
            scores: None,
        });
    }
    let mut recipe = Recipe { decay: DECAYS[0], start_k: 1 };
    let mut best = cross_validate(heads, recipe, folds)?;
    for decay in &DECAYS[1..] {
        let weaker = Recipe { decay: *decay, ..recipe };
        let found = cross_validate(heads, weaker, folds)?;
        if found.loss >= best.loss {
            break;
        }
        recipe = weaker;
        best = found;
    }
    let plain_loss = best.loss;
    let cascade = Recipe { start_k: heads.start_k, ..recipe };
    let with_cascade = (cascade.start_k > 1).then(|| cross_validate(heads, cascade, folds)).transpose()?;
    if let Some(found) = with_cascade.filter(|found| found.loss < plain_loss) {
        recipe = cascade;
        best = found;
    }
    let scores = HeadScores {
        images: folds.iter().map(Vec::len).sum(),
        folds: folds.len(),
        accuracy: best.accuracy,
        plain_loss,
        cascade_loss: with_cascade.map(|found| found.loss),
    };
    Ok(Choice { recipe, sharpness: best.sharpness, scores: Some(scores) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_share_a_fold_and_a_lone_image_is_in_none() {
        let values = vec![0.0, 1.0, 2.0, 0.0, 3.0, 4.0, 5.0, 5.0];
        let mut found = folds(&Features { values, views: 1, width: 1 }, &[0, 0, 0, 0, 1, 1, 2, 2], 3);
        found.sort();
        assert_eq!(found, [vec![0, 3], vec![1], vec![2], vec![4], vec![5]]);
    }
}
