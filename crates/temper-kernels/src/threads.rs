//! Fork-join on threads that stay awake between the kernels of a step.
//!
//! Waking a sleeping thread takes tens of microseconds, as long as a small network's whole pass.
//! So the helpers here spin briefly before they sleep, and the caller works too. Each call uses
//! as many threads as the caller's rayon pool has, as Burn's CPU backends do.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long an idle helper stays awake: longer than the gaps within a step.
const STAY_AWAKE: Duration = Duration::from_micros(300);

/// Work of fewer multiply-adds than this (a few microseconds) is not worth a thread.
const MIN_WORK_PER_THREAD: usize = 200_000;

/// The number of threads that kernels use, the caller included: that of the caller's rayon pool.
pub fn count() -> usize {
    // Asking from a helper would start rayon's global pool.
    if IS_HELPER.get() { 1 } else { rayon::current_num_threads() }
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
    run(items.len(), &|index| {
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

type Task<'a> = dyn Fn(usize) + Sync + 'a;

struct Job {
    /// Valid while `unfinished` is above zero.
    task: *const Task<'static>,
    shares: Vec<Share>,
    unfinished: AtomicUsize,
    /// All are kept until the job is over, since dropping one may panic too.
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
}

// SAFETY: the only field that is not `Send` points to a `Sync` closure.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

/// A range of task indices, on a cache line of its own.
#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Job {
    fn work(&self, thread: usize) {
        let (others, own_onwards) = self.shares.split_at(thread);
        let mut finished = 0;
        for share in own_onwards.iter().chain(others) {
            loop {
                let index = share.next.fetch_add(1, Ordering::Relaxed);
                if index >= share.end {
                    break;
                }
                // SAFETY: this index is claimed and not yet counted as finished, so `run`
                // is still waiting and the closure it borrowed is alive.
                let task = unsafe { &*self.task };
                if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| task(index))) {
                    lock(&self.panics).push(payload);
                }
                finished += 1;
            }
        }
        self.unfinished.fetch_sub(finished, Ordering::Release);
    }
}

/// The helpers that calls have needed so far. Whoever holds the lock has them all.
static HELPERS: Mutex<Vec<Thread>> = Mutex::new(Vec::new());
static LATEST_JOB: Mutex<Option<Arc<Job>>> = Mutex::new(None);
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_HELPER: Cell<bool> = const { Cell::new(false) });

fn run(tasks: usize, task: &Task<'_>) {
    let threads = if tasks < 2 { 1 } else { tasks.min(count()) };
    let Some(mut helpers) = (threads > 1).then(|| HELPERS.try_lock().ok()).flatten() else {
        return (0..tasks).for_each(task);
    };
    // If the system refuses a thread, the others take its share.
    let spawn =
        |thread| thread::Builder::new().name("temper-kernels".into()).spawn(move || help(thread)).ok();
    let missing = helpers.len() + 1..threads;
    helpers.extend(missing.map_while(spawn).map(|handle| handle.thread().clone()));

    let share = |thread| Share {
        next: AtomicUsize::new(tasks * thread / threads),
        end: tasks * (thread + 1) / threads,
    };
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes. The pointer is followed only while this call waits, and nothing
        // between posting the job and the end of the wait can unwind.
        task: unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) },
        shares: (0..threads).map(share).collect(),
        unfinished: AtomicUsize::new(tasks),
        panics: Mutex::new(Vec::new()),
    });
    *lock(&LATEST_JOB) = Some(job.clone());
    JOBS_POSTED.fetch_add(1, Ordering::Release);
    helpers.iter().take(threads - 1).for_each(Thread::unpark);

    job.work(0);
    while !spin_until(|| job.unfinished.load(Ordering::Acquire) == 0) {}
    drop(helpers);
    let mut panics = std::mem::take(&mut *lock(&job.panics)).into_iter();
    if let Some(first) = panics.next() {
        // Dropping the others could panic during the unwinding, which aborts.
        panics.for_each(std::mem::forget);
        panic::resume_unwind(first);
    }
}

fn help(thread: usize) {
    IS_HELPER.set(true);
    let mut seen = 0;
    loop {
        let idle_since = Instant::now();
        while !spin_until(|| JOBS_POSTED.load(Ordering::Acquire) != seen) {
            if idle_since.elapsed() > STAY_AWAKE {
                thread::park();
            }
        }
        seen = JOBS_POSTED.load(Ordering::Acquire);
        let job = lock(&LATEST_JOB).clone();
        if let Some(job) = job.filter(|job| thread < job.shares.len()) {
            job.work(thread);
        }
    }
}

/// Spins for some microseconds, then offers the core to others in case the machine is oversubscribed.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    for _ in 0..512 {
        if ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    false
}
