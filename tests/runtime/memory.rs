//! Allocations, counted per thread: what is inline stays inline, and steady work holds steady memory.

use super::*;
use support::allocator::{Counting, allocations, live_bytes};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Whole allocations per call of `schedule`, once the queues have grown.
fn allocations_of(schedule: fn(u64)) -> usize {
    let mut runtime = virtual_runtime(Profile::PhaseBoundary);
    let mut round = || runtime.run(|| (0..1000).for_each(schedule)).unwrap();
    round();
    let before = allocations();
    round();
    (allocations() - before) / 1000
}

#[test]
fn small_callbacks_need_no_allocation_and_tasks_and_links_one() {
    use std::hint::black_box;
    assert_eq!(allocations_of(|i| next_tick(move || assert!(black_box(i) < 1000))), 0);
    assert_eq!(allocations_of(|i| drop(set_immediate(move || assert!(black_box(i) < 1000)))), 0);
    assert_eq!(
        allocations_of(|i| drop(set_timeout(ms(i), move || assert!(black_box(i) < 1000)))),
        0
    );
    assert_eq!(allocations_of(|i| drop(spawn(async move { [i; 32] }))), 1);
    assert_eq!(allocations_of(|i| drop(Promise::resolve(()).then(move |()| i))), 2);
}

async fn assert_flat(mut step: impl AsyncFnMut(u64)) {
    let mut live = Vec::with_capacity(2);
    for round in 0..2 {
        for i in 0..20_000 {
            step(round * 20_000 + i).await;
        }
        live.push(live_bytes());
    }
    assert!(live[1] - live[0] < 16 << 10, "{} bytes more", live[1] - live[0]);
}

#[test]
fn a_promise_that_never_settles_does_not_collect_the_races_and_awaits_it_lost() {
    run_async(|| async {
        let (never, _resolver) = Promise::<u64>::with_resolvers();
        assert_flat(async |i| {
            assert_eq!(Promise::race([never.clone(), Promise::resolve(i)]).await.unwrap(), i)
        })
        .await;
        assert_flat(async |_| drop(never.clone().into_future())).await;
    });
}

#[test]
fn timers_that_are_set_and_cleared_leave_nothing_behind() {
    run_async(|| async {
        let _stays = time::sleep(PATIENCE);
        assert_flat(async |i| set_timeout(PATIENCE + ms(1 + i), || ()).clear()).await;
    });
}

#[test]
fn a_long_lived_abort_signal_does_not_collect_finished_guards() {
    run_async(|| async {
        let signal = AbortController::new().signal();
        assert_flat(async |i| {
            assert_eq!(signal.guard(Promise::resolve(i)).await.unwrap().unwrap(), i)
        })
        .await;
    });
}
