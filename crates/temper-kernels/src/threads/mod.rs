//! Fork-join on threads that stay awake between the kernels of a step.
//!
//! Waking a sleeping thread takes tens of microseconds, as long as a small network's whole pass.
//! So the helpers here spin briefly before they sleep, and the caller works too. Each call uses
//! as many threads as the caller's rayon pool has, as Burn's CPU backends do.

mod pool;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Work of fewer multiply-adds than this (a few microseconds) is not worth a thread.
const MIN_WORK_PER_THREAD: usize = 200_000;

/// The number of threads that kernels use, the caller included: that of the caller's rayon pool.
pub fn count() -> usize {
    // Asking from a helper would start rayon's global pool.
    if pool::is_helper() { 1 } else { rayon::current_num_threads() }
}

/// How many threads are worth using on `work` multiply-adds, or their equal in time.
pub fn worth(work: usize) -> usize {
    (work / MIN_WORK_PER_THREAD).clamp(1, count())
}

/// Calls `task` on every item, in parallel, and returns when all calls have.
///
/// Each thread starts on its own share of the items, the same from call to call so that it finds
/// its data in its cache, and then helps the others. A nested or concurrent call runs on its
/// caller's thread. A task's panic is passed on to the caller.
pub fn for_each<T: Send>(items: impl IntoIterator<Item = T>, task: impl Fn(T) + Sync) {
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    let threads = if items.len() < 2 { 1 } else { items.len().min(count()) };
    pool::run(items.len(), threads, &|index| {
        let item = lock(&items[index]).take();
        task(item.expect("each index is claimed once"));
    });
}

/// [`for_each`] with a result per item, in the items' order.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, task: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut slots: Vec<_> = items.into_iter().map(|item| (Some(item), None)).collect();
    for_each(&mut slots, |(item, result)| *result = item.take().map(&task));
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

/// The chunk length that shares a streaming pass over `len` floats among the threads worth using.
pub fn stream_chunk(len: usize) -> usize {
    // Streaming a float that another core has just written takes as long as 32 multiply-adds.
    len.div_ceil(worth(32 * len)).next_multiple_of(16).max(16)
}

/// As [`stream_chunk`], but in whole rows of `row_len` floats.
pub fn row_chunk(len: usize, row_len: usize) -> usize {
    stream_chunk(len).next_multiple_of(row_len)
}

/// `0..len` as `parts` ranges whose lengths differ by at most 1, or as `len` ranges if that is fewer.
pub fn even_ranges(len: usize, parts: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let parts = parts.min(len);
    (0..parts).map(move |part| len * part / parts..len * (part + 1) / parts)
}

/// Cuts `values` into consecutive pieces of the given lengths, for tasks to write to.
///
/// # Panics
/// If `values` is too short.
pub fn pieces<T>(
    mut values: &mut [T],
    lens: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lens.into_iter().map(move |len| values.split_off_mut(..len).expect("the pieces fit"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
