//! The three operations of a fuzzy network, over all rules at once. Each has a portable form and a CPU kernel.

mod blend;
mod gaussians;
mod mlps;

use std::ops::Range;

pub(crate) use blend::blend;
pub(crate) use gaussians::{gaussian_sums, gaussians};
pub(crate) use mlps::mlps;
use temper_kernels::math::add_rows;
use temper_kernels::{Buffer, threads};

/// Rows whose intermediate values stay in the cache together.
const BLOCK_ROWS: usize = 256;
/// Few groups share out their rows, to make this many tasks.
const MIN_TASKS: usize = 64;

/// Each task's group and rows, in the order of a `[groups, rows]` array. They depend only on the sizes,
/// so no sum depends on the threads.
fn tasks(groups: usize, rows: usize) -> Vec<(usize, Range<usize>)> {
    let parts = threads::even_ranges(rows, MIN_TASKS.div_ceil(groups).min(rows.div_ceil(BLOCK_ROWS)));
    (0..groups).flat_map(|group| parts.clone().map(move |rows| (group, rows))).collect()
}

/// Cuts a `[groups, rows, width]` array into the tasks' parts. If it is empty, so are they.
fn parts<'a>(values: &'a mut [f32], tasks: &[(usize, Range<usize>)]) -> impl Iterator<Item = &'a mut [f32]> {
    let width = values.len() / tasks.iter().map(|(_, rows)| rows.len()).sum::<usize>();
    threads::pieces(values, tasks.iter().map(move |(_, rows)| rows.len() * width))
}

/// `[groups, parts, len]` to `[groups, len]`, by adding the parts.
fn add_parts(partial: Buffer, groups: usize, len: usize) -> Buffer {
    if partial.len() == groups * len {
        return partial;
    }
    let mut sums = Buffer::dirty(groups * len);
    for (sums, parts) in sums.chunks_exact_mut(len).zip(partial.chunks_exact(partial.len() / groups)) {
        sums.copy_from_slice(&parts[..len]);
        add_rows(sums, &parts[len..]);
    }
    sums
}

/// Fills `values` with copies of `row`.
#[inline(always)]
fn repeat_into(values: &mut [f32], row: &[f32]) {
    values[..row.len()].copy_from_slice(row);
    let mut filled = row.len();
    while filled < values.len() {
        let count = filled.min(values.len() - filled);
        values.copy_within(..count, filled);
        filled += count;
    }
}
