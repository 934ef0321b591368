//! Metrics, on the virtual clock, where each figure has one right value.

use crate::observed_by;
use phaseloop::inspect::{Metrics, Snapshot};
use phaseloop::{Phase, Runtime, Wait, next_tick, set_immediate, set_timeout};
use phaseloop::{spawn_blocking, time};
use std::time::Duration;
use support::{bounded, ms};

/// Awake for 3, 4, 7 and 6 ms, with one sleep between.
fn measured() -> Snapshot {
    let metrics = Metrics::new();
    let main = || {
        set_timeout(ms(94), || time::busy(ms(6)));
        set_timeout(ms(2), || ());
        spawn_blocking(|| ()).on_done(|_| time::busy(ms(4)));
        spawn_blocking(|| ()).canceller().cancel();
        set_immediate(|| next_tick(|| time::busy(ms(7))));
        time::busy(ms(3));
    };
    observed_by(metrics.clone()).run(main).unwrap();
    metrics.snapshot()
}

fn assert_near(found: Duration, exact: Duration) {
    assert!(found.abs_diff(exact) <= exact / 100, "{found:?} is not within 1% of {exact:?}");
}

#[test]
fn time_and_callbacks_go_to_their_phases() {
    let snapshot = measured();
    let row = |phase| (snapshot.phase(phase).callbacks, snapshot.phase(phase).time);
    assert_eq!(row(Phase::Script), (1, ms(3)));
    assert_eq!(row(Phase::Timers), (2, ms(6)));
    assert_eq!(row(Phase::Poll), (2, ms(4)));
    assert_eq!(row(Phase::Check), (2, ms(7)));
    assert_eq!(row(Phase::Close), (0, ms(0)));
    assert_eq!((snapshot.turns, snapshot.asleep, snapshot.utilisation()), (2, ms(80), 0.2));
}

#[test]
fn delays_are_kept_as_histograms() {
    let Snapshot { timer_lateness, loop_delay, pool_wait, .. } = measured();
    assert_eq!((timer_lateness.count(), timer_lateness.percentile(50.0)), (2, ms(0)));
    assert_near(timer_lateness.max(), ms(1));
    assert_eq!(loop_delay.count(), 2);
    assert_near(loop_delay.percentile(50.0), ms(6));
    assert_near(loop_delay.max(), ms(11));
    assert_near(pool_wait.mean(), ms(3));
}

#[test]
fn a_snapshot_prints_as_a_table() {
    let table = measured().to_string();
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split_whitespace())));
    assert!(table.starts_with("turns 2, utilisation 20.0% (busy 20.000 ms, asleep 80.000 ms)"));
    assert!(rows.contains(&vec!["check", "2", "7.000"]), "{table}");
    assert!(rows.contains(&vec!["beforeExit", "0", "0.000"]), "{table}");
    assert!(table.ends_with("pool queue 0 now, 2 at most"), "{table}");
}

#[test]
fn a_reset_starts_the_counts_again() {
    let metrics = Metrics::new();
    let mut runtime = observed_by(metrics.clone());
    runtime.run(|| drop(set_timeout(ms(5), || time::busy(ms(5))))).unwrap();
    metrics.reset();
    assert_eq!((metrics.snapshot().turns, metrics.snapshot().utilisation()), (0, 0.0));
    runtime.run(|| time::busy(ms(1))).unwrap();
    assert_eq!((metrics.snapshot().busy(), metrics.snapshot().utilisation()), (ms(1), 1.0));
}

#[test]
fn a_real_pool_reports_its_queue() {
    bounded(|| {
        let metrics = Metrics::new();
        let builder = Runtime::builder().pool_threads(1).observer(metrics.clone());
        let mut runtime = builder.build().unwrap();
        let (open, gate) = std::sync::mpsc::channel::<()>();
        let jobs = || {
            spawn_blocking(move || gate.recv());
            (0..3).for_each(|_| drop(spawn_blocking(|| ())));
        };
        runtime.enter(jobs).unwrap();
        while metrics.snapshot().pool_queue > 3 {
            runtime.turn(Wait::Block).unwrap();
        }
        let before = metrics.snapshot();
        std::thread::sleep(ms(20));
        assert_eq!(metrics.snapshot().pool_queue, 3);
        drop(open);
        runtime.run(|| ()).unwrap();

        let after = metrics.snapshot();
        assert_eq!((before.pool_wait.count(), after.pool_wait.count()), (1, 4));
        assert_eq!((after.pool_queue, after.pool_queue_peak), (0, 4));
        assert!(after.pool_wait.percentile(50.0) >= ms(20));
    });
}

#[test]
fn time_between_runs_is_not_counted() {
    let metrics = Metrics::new();
    let began = std::time::Instant::now();
    let mut runtime = Runtime::builder().observer(metrics.clone()).build().unwrap();
    runtime.enter(|| set_immediate(|| ())).unwrap();
    std::thread::sleep(ms(50));
    runtime.turn(Wait::No).unwrap();
    assert!(metrics.snapshot().busy() + ms(50) <= began.elapsed());
}
