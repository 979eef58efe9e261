//! A small regression tree. It finds where a column's thresholds lie, and rules that imitate a network.

/// Rows of equal length, one after the other.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub values: &'a [f32],
    pub width: usize,
}

impl<'a> Rows<'a> {
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.width..][..self.width]
    }

    /// The mean of `rows`, or zeros if there is none.
    pub fn mean(self, rows: &[usize]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width];
        rows.iter().for_each(|row| add(&mut sums, self.row(*row)));
        sums.into_iter().map(|sum| sum / rows.len().max(1) as f64).collect()
    }
}

fn add(sums: &mut [f64], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += f64::from(*value));
}

/// How far a tree may grow.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub leaves: usize,
    pub depth: usize,
    pub leaf_rows: usize,
    /// The least share of the targets' squared error that a cut must remove.
    pub gain_share: f64,
}

/// A place between two neighbouring values of an input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cut {
    pub input: usize,
    pub below: f32,
    pub above: f32,
    /// The squared error that it removes.
    pub gain: f64,
}

pub(super) struct Leaf {
    /// The cuts that lead here, each with whether the leaf is above it.
    pub path: Vec<(Cut, bool)>,
    pub rows: Vec<usize>,
}

pub(super) struct Tree {
    pub cuts: Vec<Cut>,
    pub leaves: Vec<Leaf>,
}

#[derive(Clone, Copy)]
struct Entry {
    value: f32,
    row: u32,
}

/// Some rows, in the order of each input that varies among them.
#[derive(Clone)]
pub(super) struct Ordered<'a> {
    inputs: Rows<'a>,
    rows: Vec<usize>,
    orders: Vec<(usize, Vec<Entry>)>,
}

impl<'a> Ordered<'a> {
    /// At most about this many values are sorted, so that a tree of a large table costs no more than a small one's.
    const MAX_VALUES: usize = 1 << 21;
    const MIN_ROWS: usize = 1000;
    const MAX_ROWS: usize = 50_000;

    /// The first of the `shuffled` rows, by the `usable` inputs.
    pub fn new(inputs: Rows<'a>, shuffled: &[usize], usable: &[usize]) -> Self {
        let count = (Self::MAX_VALUES / usable.len().max(1)).clamp(Self::MIN_ROWS, Self::MAX_ROWS);
        let rows = shuffled[..count.min(shuffled.len())].to_vec();
        let order = |input: &usize| {
            let entries = rows.iter().map(|row| Entry { value: inputs.row(*row)[*input], row: *row as u32 });
            let mut entries = Vec::from_iter(entries);
            entries.sort_by(|a, b| a.value.total_cmp(&b.value));
            (*input, entries)
        };
        let orders = usable.iter().map(order).collect();
        Self { inputs, rows, orders }
    }

    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The rows for which `is_kept` holds.
    pub fn only(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let rows = Vec::from_iter(self.rows.iter().copied().filter(|row| is_kept(*row)));
        let order = |(input, entries): &(usize, Vec<Entry>)| {
            // Without a branch, which would be mispredicted half of the time.
            let mut kept = vec![Entry { value: 0.0, row: 0 }; rows.len() + 1];
            let mut count = 0;
            for entry in entries {
                kept[count] = *entry;
                count += usize::from(is_kept(entry.row as usize));
            }
            kept.truncate(count);
            (kept.first()?.value < kept.last()?.value).then_some((*input, kept))
        };
        let orders = self.orders.iter().filter_map(order).collect();
        Self { inputs: self.inputs, rows, orders }
    }

    /// The least and the greatest value of `input`, if it varies.
    pub fn range(&self, input: usize) -> Option<[f32; 2]> {
        let (_, entries) =
            &self.orders[self.orders.binary_search_by_key(&input, |(input, _)| *input).ok()?];
        Some([entries.first()?.value, entries.last()?.value])
    }

    fn best_cut(&self, targets: Rows<'_>, leaf_rows: usize) -> Option<Cut> {
        let mean = targets.mean(&self.rows);
        let total = self.rows.len();
        let mut best = None::<Cut>;
        let mut sums = vec![0.0; targets.width];
        for (input, entries) in &self.orders {
            sums.fill(0.0);
            for (count, pair) in (1..).zip(entries.windows(2)).take(total.saturating_sub(leaf_rows)) {
                add(&mut sums, targets.row(pair[0].row as usize));
                if pair[0].value == pair[1].value || count < leaf_rows {
                    continue;
                }
                let excess: f64 =
                    sums.iter().zip(&mean).map(|(sum, mean)| (sum - count as f64 * mean).powi(2)).sum();
                let gain = excess * total as f64 / (count * (total - count)) as f64;
                if best.is_none_or(|best| gain > best.gain) {
                    best = Some(Cut { input: *input, below: pair[0].value, above: pair[1].value, gain });
                }
            }
        }
        best
    }

    /// A tree for `targets`, which always makes the best cut of all its leaves next.
    pub fn grow(&self, targets: Rows<'_>, limits: Limits) -> Tree {
        struct Node<'a> {
            ordered: Ordered<'a>,
            path: Vec<(Cut, bool)>,
            cut: Option<Cut>,
        }
        let mean = targets.mean(&self.rows);
        let errors = self.rows.iter().flat_map(|row| targets.row(*row).iter().zip(&mean));
        let error: f64 = errors.map(|(value, mean)| (f64::from(*value) - mean).powi(2)).sum();
        let node = |ordered: Self, path: Vec<(Cut, bool)>| {
            let cut =
                (path.len() < limits.depth).then(|| ordered.best_cut(targets, limits.leaf_rows)).flatten();
            Node { ordered, path, cut: cut.filter(|cut| error > 0.0 && cut.gain > limits.gain_share * error) }
        };

        let mut nodes = vec![node(self.clone(), Vec::new())];
        let mut cuts = Vec::new();
        let mut is_above = vec![false; self.inputs.values.len() / self.inputs.width];
        while nodes.len() < limits.leaves {
            let candidates = nodes.iter().enumerate().filter_map(|(place, node)| Some((place, node.cut?)));
            let Some((place, cut)) = candidates.max_by(|a, b| a.1.gain.total_cmp(&b.1.gain)) else { break };
            let parent = nodes.swap_remove(place);
            for row in &parent.ordered.rows {
                is_above[*row] = self.inputs.row(*row)[cut.input] > cut.below;
            }
            for side in [false, true] {
                let path = [&parent.path[..], &[(cut, side)]].concat();
                nodes.push(node(parent.ordered.only(|row| is_above[row] == side), path));
            }
            cuts.push(cut);
        }
        let leaves = nodes.into_iter().map(|node| Leaf { path: node.path, rows: node.ordered.rows });
        Tree { cuts, leaves: leaves.collect() }
    }
}
