//! Makes divan report one operation, where the loop can only run a batch of them.
//!
//! A benchmark's `sample_size` is the size of its batch. The first iteration of a sample runs the
//! whole batch and the others do nothing, so divan's figures per iteration, both time and
//! allocations, are per operation. A row without `alloc` lines allocates nothing.

mod operations;

use divan::{AllocProfiler, Bencher};
pub use operations::{count, count_in, runtime};
use operations::{expect_operations, rehearse};
use phaseloop::Runtime;
use std::cell::RefCell;

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

/// Times `batch`, which must count exactly `size` operations. `set_up` runs before each, untimed.
pub fn per_operation(
    bencher: Bencher,
    size: u32,
    runtime: Runtime,
    set_up: impl Fn(&mut Runtime),
    batch: impl Fn(&mut Runtime),
) {
    let runtime = RefCell::new(runtime);
    let run_batch = || expect_operations(size, || batch(&mut runtime.borrow_mut()));
    rehearse(|| {
        set_up(&mut runtime.borrow_mut());
        run_batch();
    });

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
