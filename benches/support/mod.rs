//! Makes divan report one operation, where the loop can only run a batch of them.
//!
//! A benchmark's `sample_size` is the size of its batch. The first iteration of a sample runs the
//! whole batch and the others do nothing, so divan's figures per iteration, both time and
//! allocations, are per operation. A row without `alloc` lines allocates nothing.

use divan::{AllocProfiler, Bencher};
use phaseloop::{Clock, Phase, Profile, Runtime, current_phase};
use std::cell::{Cell, RefCell};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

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

/// Times `batch`, which must count exactly `size` operations. `set_up` runs before each, untimed.
///
/// An untimed rehearsal comes first, so the loop's queues and free lists are warm.
pub fn per_operation(
    bencher: Bencher,
    size: u32,
    runtime: Runtime,
    set_up: impl Fn(&mut Runtime),
    batch: impl Fn(&mut Runtime),
) {
    let runtime = RefCell::new(runtime);
    let run_batch = || {
        batch(&mut runtime.borrow_mut());
        assert_eq!(OPERATIONS.take(), size, "operations in a batch");
    };
    REHEARSING.set(true);
    set_up(&mut runtime.borrow_mut());
    run_batch();
    REHEARSING.set(false);

    let mut left = 0;
    let starts_batch = || {
        let starts = left == 0;
        if starts {
            set_up(&mut runtime.borrow_mut());
            left = size;
        }
        left -= 1;
        starts
    };
    bencher.with_inputs(starts_batch).bench_local_values(|starts| {
        if starts {
            run_batch()
        }
    });
    // Under `--test`, divan runs a single iteration.
    assert!(left == 0 || left == size - 1, "the sample size must be {size}, the size of a batch");
}

/// Times `script` and the run that follows it.
pub fn per_operation_of_run(bencher: Bencher, size: u32, runtime: Runtime, script: impl Fn()) {
    per_operation(bencher, size, runtime, |_| (), |runtime| runtime.run(&script).unwrap());
}
