//! Dividing rows for validation and testing.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// `rows` in a random order, in one group or with `labels` in one group per class.
fn strata(rows: &[usize], labels: Option<&[u32]>, seed: u64) -> Vec<Vec<usize>> {
    let label = |index: usize| labels.map_or(0, |labels| labels[index] as usize);
    let mut strata = vec![Vec::new(); (0..rows.len()).map(label).max().map_or(0, |last| last + 1)];
    rows.iter().enumerate().for_each(|(index, row)| strata[label(index)].push(*row));
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    strata.iter_mut().for_each(|stratum| stratum.shuffle(&mut generator));
    strata
}

fn sorted(mut rows: Vec<usize>) -> Vec<usize> {
    rows.sort_unstable();
    rows
}

/// The rows that are kept, and a random `share` that is held out, both in ascending order. With
/// `labels`, one for each of `rows`, each class gives that share and keeps at least one row.
pub fn hold_out(rows: &[usize], labels: Option<&[u32]>, share: f64, seed: u64) -> (Vec<usize>, Vec<usize>) {
    let (mut kept, mut held) = (Vec::new(), Vec::new());
    for stratum in strata(rows, labels, seed) {
        // What rounding takes from one class is asked of the next.
        let due = (share * (kept.len() + held.len() + stratum.len()) as f64).round() as usize;
        let count = due.saturating_sub(held.len()).min(stratum.len().saturating_sub(1));
        held.extend(&stratum[..count]);
        kept.extend(&stratum[count..]);
    }
    (sorted(kept), sorted(held))
}

/// As [`hold_out`], but rows with the same number in `groups` stay together. The groups count from 0 in the order
/// of their first rows, which also give their classes.
pub(crate) fn hold_out_groups(
    rows: &[usize],
    labels: Option<&[u32]>,
    groups: &[usize],
    share: f64,
    seed: u64,
) -> (Vec<usize>, Vec<usize>) {
    let firsts = first_rows(groups);
    let labels = labels.map(|labels| Vec::from_iter(firsts.iter().map(|first| labels[*first])));
    let (_, held) = hold_out(&Vec::from_iter(0..firsts.len()), labels.as_deref(), share, seed);
    let side = |is_held: bool| {
        let on_side =
            rows.iter().zip(groups).filter(|(_, group)| held.binary_search(group).is_ok() == is_held);
        sorted(on_side.map(|(row, _)| *row).collect())
    };
    (side(false), side(true))
}

/// Where each group first appears in `groups`.
fn first_rows(groups: &[usize]) -> Vec<usize> {
    let mut firsts = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        if *group == firsts.len() {
            firsts.push(index);
        }
    }
    firsts
}

/// Each row's fold, of at most `folds`. The `groups` are as for [`hold_out_groups`], and are dealt out class by class.
pub(crate) fn deal_groups(labels: Option<&[u32]>, groups: &[usize], folds: usize, seed: u64) -> Vec<usize> {
    let firsts = first_rows(groups);
    let labels = labels.map(|labels| Vec::from_iter(firsts.iter().map(|first| labels[*first])));
    let order = strata(&Vec::from_iter(0..firsts.len()), labels.as_deref(), seed);
    let mut fold_of_group = vec![0; firsts.len()];
    for (turn, group) in order.into_iter().flatten().enumerate() {
        fold_of_group[group] = turn % folds;
    }
    groups.iter().map(|group| fold_of_group[*group]).collect()
}

/// The training and test rows of number `fold`, from 0, of `folds`. With one seed, the folds' test rows
/// are disjoint and cover `rows`. With `labels`, each class is dealt out evenly.
///
/// # Panics
/// If `folds` is 0.
pub fn fold(
    rows: &[usize],
    labels: Option<&[u32]>,
    [fold, folds]: [usize; 2],
    seed: u64,
) -> (Vec<usize>, Vec<usize>) {
    let (mut train, mut test) = (Vec::new(), Vec::new());
    for (turn, row) in strata(rows, labels, seed).into_iter().flatten().enumerate() {
        if turn % folds == fold { &mut test } else { &mut train }.push(row);
    }
    (sorted(train), sorted(test))
}
