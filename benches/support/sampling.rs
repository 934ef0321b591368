//! Times batches of operations, and counts their allocations.

use super::operations::{expect_operations, rehearse};
use ::support::allocator::{Counting, allocations};
use phaseloop::Runtime;
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const TIME_PER_FIGURE: Duration = Duration::from_millis(200);

/// Of one operation.
pub struct Cost {
    pub nanoseconds: f64,
    pub allocations: f64,
}

/// The median cost over many runs of `batch`, which must count exactly `size` operations.
/// `set_up` runs before each, untimed.
pub fn per_operation(
    size: u32,
    mut runtime: Runtime,
    set_up: impl Fn(&mut Runtime),
    batch: impl Fn(&mut Runtime),
) -> Cost {
    let mut sample = || {
        set_up(&mut runtime);
        let (before, start) = (allocations(), Instant::now());
        expect_operations(size, || batch(&mut runtime));
        (start.elapsed().as_nanos() as u64, (allocations() - before) as u64)
    };
    rehearse(|| _ = sample());

    // `cargo test --benches` passes no `--bench`, and only needs to see that the batch works.
    let is_test = !std::env::args().any(|argument| argument == "--bench");
    let (start, mut samples) = (Instant::now(), vec![sample()]);
    while !is_test && start.elapsed() < TIME_PER_FIGURE {
        samples.push(sample());
    }
    let median = |mut values: Vec<u64>| {
        values.sort_unstable();
        values[values.len() / 2] as f64 / f64::from(size)
    };
    let (times, allocations) = samples.into_iter().unzip();
    Cost { nanoseconds: median(times), allocations: median(allocations) }
}
