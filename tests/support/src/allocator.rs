//! A global allocator that counts for each thread. A test binary names it as its `#[global_allocator]`.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// How many allocations this thread has made.
pub fn allocations() -> usize {
    assert_installed();
    ALLOCATIONS.get()
}

/// What this thread has allocated, less what it has freed.
pub fn live_bytes() -> isize {
    assert_installed();
    LIVE_BYTES.get()
}

/// Without the allocator both counts stay at zero, and no bound on them could fail.
fn assert_installed() {
    assert!(IS_INSTALLED.load(Relaxed), "`Counting` is not this binary's global allocator");
}

pub struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ALLOCATIONS.get() == 0 {
            IS_INSTALLED.store(true, Relaxed);
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: the caller's promises pass through.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: the caller's promises pass through.
        unsafe { System.dealloc(block, layout) }
    }
}
