//! Aligned, reused memory for the kernels' outputs and scratch space.
//!
//! A training step asks for the same sizes again and again. Fresh pages from the system cost more
//! than the arithmetic that fills them, so freed blocks wait in a bounded pool.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::tensor::{DType, Shape, TensorData};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

use crate::threads;

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// The pool may hold this much beyond the most that was ever in use at once.
const SPARE_BYTES: usize = 256 << 20;
const MAX_IDLE_BLOCKS: usize = 1024;

/// An owned allocation whose every byte is initialised.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its memory, as a `Box<[u8]>` does.
unsafe impl Send for Block {}
// SAFETY: as above; nothing is written through a shared reference.
unsafe impl Sync for Block {}

impl Block {
    /// Rounds up to one of four sizes per power of two, so that similar requests share blocks.
    fn layout_for(floats: usize) -> Layout {
        let layout = || {
            let bytes = floats.checked_mul(size_of::<f32>())?.max(4 * CACHE_LINE);
            let size = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 2))?;
            let align = if size >= HUGE_PAGE / 2 { HUGE_PAGE } else { CACHE_LINE };
            Layout::from_size_align(size.checked_next_multiple_of(align)?, align).ok()
        };
        layout().expect("a buffer larger than the address space")
    }

    fn new(layout: Layout) -> Self {
        // SAFETY: `layout_for` never gives a size of zero.
        let start = unsafe { alloc::alloc(layout) };
        let start = NonNull::new(start).unwrap_or_else(|| alloc::handle_alloc_error(layout));
        #[cfg(all(target_os = "linux", not(miri)))]
        if layout.align() == HUGE_PAGE {
            // SAFETY: the range is ours, and the advice (strided kernels miss the TLB less often
            // on huge pages) changes no contents. A refusal is harmless.
            unsafe { libc::madvise(start.as_ptr().cast(), layout.size(), libc::MADV_HUGEPAGE) };
        }
        // SAFETY: the allocation is `layout.size()` bytes long.
        unsafe { start.write_bytes(0, layout.size()) };
        Self { start, layout }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated `start` with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

/// Idle blocks, the most recently used last.
struct Pool {
    blocks: VecDeque<Block>,
    idle_bytes: usize,
    used_bytes: usize,
    peak_bytes: usize,
}

impl Pool {
    fn lock() -> MutexGuard<'static, Pool> {
        static POOL: Mutex<Pool> =
            Mutex::new(Pool { blocks: VecDeque::new(), idle_bytes: 0, used_bytes: 0, peak_bytes: 0 });
        POOL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An idle block, or `None` and room for a new one.
    fn take(&mut self, layout: Layout) -> Option<Block> {
        let idle = self.blocks.iter().rposition(|block| block.layout == layout);
        let block = idle.and_then(|index| self.blocks.remove(index));
        self.idle_bytes -= block.as_ref().map_or(0, |_| layout.size());
        self.used_bytes += layout.size();
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        while self.idle_bytes + self.used_bytes > self.peak_bytes + SPARE_BYTES
            || self.blocks.len() > MAX_IDLE_BLOCKS
        {
            self.idle_bytes -= self.blocks.pop_front().map_or(0, |oldest| oldest.layout.size());
        }
        block
    }

    fn give(&mut self, block: Block) {
        self.used_bytes -= block.layout.size();
        self.idle_bytes += block.layout.size();
        self.blocks.push_back(block);
    }
}

/// Gives the memory that the kernels keep for reuse back to the system, and returns its size in bytes. Each
/// thread that has run a kernel keeps its own scratch space, usually under a megabyte.
pub fn trim_buffers() -> usize {
    let mut pool = Pool::lock();
    pool.blocks.clear();
    pool.peak_bytes = pool.used_bytes;
    std::mem::take(&mut pool.idle_bytes)
}

/// A slice of `f32` that starts on a cache line and returns to a pool when dropped.
pub struct Buffer {
    block: ManuallyDrop<Block>,
    len: usize,
}

impl Buffer {
    /// `len` floats of arbitrary value: whatever the block's last user left there.
    ///
    /// # Panics
    /// If no address space could hold them.
    pub fn dirty(len: usize) -> Self {
        let layout = Block::layout_for(len);
        let idle = Pool::lock().take(layout);
        let block = idle.unwrap_or_else(|| Block::new(layout));
        Self { block: ManuallyDrop::new(block), len }
    }

    /// `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        let mut buffer = Self::dirty(len);
        buffer.fill(0.0);
        buffer
    }

    /// Hands the memory to Burn without a copy. It returns to the pool with the last tensor that
    /// uses it.
    ///
    /// # Panics
    /// If `shape` does not have this buffer's number of elements.
    pub fn into_data(self, shape: impl Into<Shape>) -> TensorData {
        let len = size_of_val(&*self);
        // SAFETY: the whole block, and so its first `len` bytes, is initialised.
        let bytes = unsafe { Bytes::from_controller(Box::new(Lent(Arc::new(self))), len) };
        TensorData::from_bytes(bytes, shape, DType::F32)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the field is not used after this.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        Pool::lock().give(block);
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        // SAFETY: the block is aligned, initialised and holds at least `len` floats.
        unsafe { std::slice::from_raw_parts(self.block.start.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: as in `deref`, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.block.start.as_ptr().cast(), self.len) }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::dirty(self.len);
        copy.copy_from_slice(self);
        copy
    }
}

/// `values` times `factor`: the backward pass of a kernel that gives one number and has saved its slopes.
pub fn scaled(values: &[f32], factor: f32) -> Buffer {
    let mut products = Buffer::dirty(values.len());
    let chunk = threads::stream_chunk(values.len());
    threads::for_each(products.chunks_mut(chunk).zip(values.chunks(chunk)), |(products, values)| {
        products.iter_mut().zip(values).for_each(|(product, value)| *product = value * factor);
    });
    products
}

/// A buffer in Burn's hands. It is copied on write, because ndarray clones a tensor's `Bytes`
/// whenever it clones the tensor.
struct Lent(Arc<Buffer>);

impl AllocationController for Lent {
    fn alloc_align(&self) -> usize {
        align_of::<u128>()
    }

    // With `Native`, ndarray would copy the bytes into a `Vec`; with anything else it borrows them.
    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    fn duplicate(&self) -> Option<Box<dyn AllocationController>> {
        Some(Box::new(Self(self.0.clone())))
    }

    unsafe fn memory_mut(&mut self, policy: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        if !policy.copy_allowed() && Arc::get_mut(&mut self.0).is_none() {
            return Err(AccessError::WouldCopy);
        }
        let floats: &mut [f32] = &mut Arc::make_mut(&mut self.0)[..];
        // SAFETY: the range is this buffer's, and the caller promises to keep it initialised.
        Ok(unsafe { std::slice::from_raw_parts_mut(floats.as_mut_ptr().cast(), size_of_val(floats)) })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        let floats: &[f32] = &self.0;
        // SAFETY: the range is this buffer's, and any byte is a valid `MaybeUninit<u8>`.
        Ok(unsafe { std::slice::from_raw_parts(floats.as_ptr().cast(), size_of_val(floats)) })
    }
}

/// Lends `len` floats of arbitrary value that stay with this thread, and so in its cache.
#[inline(always)]
pub fn with_scratch<R>(len: usize, work: impl FnOnce(&mut [f32]) -> R) -> R {
    thread_local!(static IDLE: Cell<Option<Buffer>> = const { Cell::new(None) });
    let mut buffer = IDLE.take().filter(|buffer| buffer.len() >= len).unwrap_or_else(|| Buffer::dirty(len));
    let result = work(&mut buffer[..len]);
    IDLE.set(Some(buffer));
    result
}
