//! The helpers, and how a job reaches them.
//!
//! Each helper has a mailbox and each thread a share of the tasks, all on cache lines of their own. No line is written by
//! every thread, so a hand-off does not grow slower as threads are added.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::lock;

/// How long an idle helper stays awake: longer than the gaps within a step.
const STAY_AWAKE: Duration = Duration::from_micros(300);

/// A helper gives up on a job after this many shares in a row that had nothing left.
const EMPTY_SHARES: usize = 3;

/// The helpers that calls have needed so far. Whoever holds the lock has them all.
static HELPERS: Mutex<Vec<Helper>> = Mutex::new(Vec::new());
thread_local!(static IS_HELPER: Cell<bool> = const { Cell::new(false) });

pub(super) fn is_helper() -> bool {
    IS_HELPER.get()
}

/// Calls `task` with every index below `tasks`, on at most `threads` threads.
pub(super) fn run(tasks: usize, threads: usize, task: &(dyn Fn(usize) + Sync)) {
    let Some(mut helpers) = (threads > 1).then(|| HELPERS.try_lock().ok()).flatten() else {
        return (0..tasks).for_each(task);
    };
    // If the system refuses a thread, the others take its share.
    let missing = helpers.len() + 1..threads;
    helpers.extend(missing.map_while(Helper::spawn));

    let share = |thread| Share {
        next: AtomicUsize::new(tasks * thread / threads),
        end: tasks * (thread + 1) / threads,
    };
    let job = Job { task, shares: (0..threads).map(share).collect(), panics: Mutex::new(Vec::new()) };
    let address = ptr::from_ref(&job).cast_mut().cast();
    // Nothing between posting and withdrawing can unwind, so no helper is left with the address of a dead job.
    for helper in helpers.iter().take(threads - 1) {
        helper.mailbox.0.store(address, Ordering::Release);
        helper.thread.unpark();
    }
    job.work(0, threads);
    for helper in helpers.iter().take(threads - 1) {
        helper.mailbox.withdraw(address);
    }
    drop(helpers);

    let mut panics = std::mem::take(&mut *lock(&job.panics)).into_iter();
    if let Some(first) = panics.next() {
        // Dropping the others could panic during the unwinding, which aborts.
        panics.for_each(std::mem::forget);
        panic::resume_unwind(first);
    }
}

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    shares: Vec<Share>,
    /// All are kept until the job is over, since dropping one may panic too.
    panics: Mutex<Vec<Box<dyn Any + Send>>>,
}

/// A range of task indices. Some processors fetch cache lines in pairs.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn claim(&self) -> Option<usize> {
        // Looking first leaves the line of a finished share in its owner's cache.
        let is_open = self.next.load(Ordering::Relaxed) < self.end;
        is_open.then(|| self.next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < self.end)
    }
}

impl Job<'_> {
    /// Does the tasks of `thread` and then those of the next threads, until `patience` shares in a row were empty.
    fn work(&self, thread: usize, patience: usize) {
        let (others, own_onwards) = self.shares.split_at(thread);
        let mut empty = 0;
        for share in own_onwards.iter().chain(others) {
            empty += 1;
            while let Some(index) = share.claim() {
                empty = 0;
                if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| (self.task)(index))) {
                    lock(&self.panics).push(payload);
                }
            }
            if empty == patience {
                return;
            }
        }
    }
}

/// Null, the address of a posted job, or [`TAKEN`] while the helper works on it.
#[derive(Default)]
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const TAKEN: *mut () = ptr::without_provenance_mut(1);

impl Mailbox {
    /// The address of a posted job, which the caller now waits for this helper to be done with.
    fn take(&self) -> Option<*mut ()> {
        let address = Some(self.0.load(Ordering::Relaxed)).filter(|address| !address.is_null())?;
        self.0.compare_exchange(address, TAKEN, Ordering::Acquire, Ordering::Relaxed).ok()
    }

    /// Takes the job at `address` back if the helper has not seen it, and otherwise waits until it is done with it.
    fn withdraw(&self, address: *mut ()) {
        if self.0.compare_exchange(address, ptr::null_mut(), Ordering::Relaxed, Ordering::Relaxed).is_err() {
            while spin_for(|| self.0.load(Ordering::Acquire).is_null().then_some(())).is_none() {}
        }
    }
}

struct Helper {
    thread: Thread,
    mailbox: Arc<Mailbox>,
}

impl Helper {
    fn spawn(number: usize) -> Option<Self> {
        let mailbox = Arc::new(Mailbox::default());
        let own = mailbox.clone();
        let handle = thread::Builder::new().name("temper-kernels".into()).spawn(move || help(number, &own));
        Some(Self { thread: handle.ok()?.thread().clone(), mailbox })
    }
}

fn help(number: usize, mailbox: &Mailbox) {
    IS_HELPER.set(true);
    let mut idle_since = Instant::now();
    loop {
        if let Some(address) = spin_for(|| mailbox.take()) {
            // SAFETY: only `run` posts, and it posts its job, which all threads may share. It does not return while
            // this mailbox is `TAKEN`.
            unsafe { &*address.cast::<Job<'_>>() }.work(number, EMPTY_SHARES);
            mailbox.0.store(ptr::null_mut(), Ordering::Release);
            idle_since = Instant::now();
        } else if idle_since.elapsed() > STAY_AWAKE {
            thread::park();
            // The job that woke it may be over already, but the next is near.
            idle_since = Instant::now();
        }
    }
}

/// Spins for some microseconds, then offers the core to others in case the machine is oversubscribed.
fn spin_for<T>(found: impl Fn() -> Option<T>) -> Option<T> {
    for _ in 0..512 {
        if let Some(found) = found() {
            return Some(found);
        }
        std::hint::spin_loop();
    }
    thread::yield_now();
    None
}
