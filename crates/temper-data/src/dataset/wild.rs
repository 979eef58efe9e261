//! Values that lie so far from all others that they are taken for errors.

/// A gap of this many times the width of all that lies within it sets a value apart.
pub(super) const WILD_WIDTHS: f64 = 3.0;
/// Fewer values than this do not show what is usual.
const MIN_VALUES: usize = 20;
/// On either side, one value in so many may be wild, and at least two.
const VALUES_PER_WILD: usize = 500;

/// The finite ones of `values`, in ascending order.
pub(super) fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values.into_iter().filter(|value| value.is_finite()));
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// `sorted` without its wild ends. A long tail stays, since each of its values has another near it.
pub(super) fn tame(sorted: &[f64]) -> &[f64] {
    if sorted.len() < MIN_VALUES {
        return sorted;
    }
    let suspects = (sorted.len() / VALUES_PER_WILD).max(2);
    let mut first = suspects;
    let mut last = sorted.len() - 1 - suspects;
    loop {
        let width = sorted[last] - sorted[first];
        // Among equal values, the first that differs is a rare flag rather than an error.
        let is_near = |gap: f64| width == 0.0 || gap <= WILD_WIDTHS * width;
        let below = first.checked_sub(1).map(|next| sorted[first] - sorted[next]);
        let above = sorted.get(last + 1).map(|next| next - sorted[last]);
        match (below.filter(|gap| is_near(*gap)), above.filter(|gap| is_near(*gap))) {
            (None, None) => return &sorted[first..=last],
            (Some(below), above) if above.is_none_or(|above| below <= above) => first -= 1,
            _ => last += 1,
        }
    }
}
