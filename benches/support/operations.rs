//! Counts operations, so that a benchmark cannot look fast by doing less than it says.

use phaseloop::{Clock, Phase, Profile, Runtime, current_phase};
use std::cell::Cell;

thread_local! {
    static OPERATIONS: Cell<u32> = const { Cell::new(0) };
    static REHEARSING: Cell<bool> = const { Cell::new(false) };
}

pub fn runtime(profile: Profile, clock: Clock) -> Runtime {
    Runtime::builder().profile(profile).clock(clock).build().unwrap()
}

/// Counts one operation.
#[inline]
pub fn count() {
    OPERATIONS.set(OPERATIONS.get() + 1);
}

/// Counts one callback. Its phase is checked in the rehearsal, where that costs the figure nothing.
#[inline]
pub fn count_in(phase: Phase) {
    if REHEARSING.get() {
        assert_eq!(current_phase(), phase);
    }
    count();
}

/// Runs `batch`, which must count exactly `size` operations.
pub fn expect_operations(size: u32, batch: impl FnOnce()) {
    batch();
    assert_eq!(OPERATIONS.take(), size, "operations in a batch");
}

/// An untimed run, which checks the phases and leaves the loop's queues warm.
pub fn rehearse(run: impl FnOnce()) {
    REHEARSING.set(true);
    run();
    REHEARSING.set(false);
}
