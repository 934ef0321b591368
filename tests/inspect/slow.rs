//! Reports of slow callbacks.

use crate::observed_by;
use phaseloop::inspect::SlowCallbacks;
use phaseloop::{Promise, set_immediate, set_interval, time};
use support::{Log, ms, with};

fn reports_of(main: impl FnOnce()) -> Vec<String> {
    let log = Log::default();
    let slow = SlowCallbacks::new(ms(10), with!(log => move |slow| log.push(slow)));
    observed_by(slow).run(main).unwrap();
    log.take()
}

#[test]
fn only_a_callback_past_the_threshold_is_reported() {
    let line = line!() + 3;
    let reports = reports_of(|| {
        set_immediate(|| time::busy(ms(10)));
        set_immediate(|| time::busy(ms(11)));
    });
    let place = format!("{}:{line}:9", file!());
    let expected = format!("set_immediate at {place} held the loop for 11.0 ms in the check phase");
    assert_eq!(reports, [expected]);
}

#[test]
fn a_timer_that_clears_itself_is_still_named() {
    let reports = reports_of(|| {
        set_interval(ms(500), |timer| {
            timer.clear();
            time::busy(ms(20));
        });
    });
    assert!(matches!(&reports[..], [only] if only.starts_with("set_interval at")), "{reports:?}");
}

#[test]
fn a_slow_task_is_blamed_and_not_the_job_that_polls_it() {
    let reports = reports_of(|| {
        Promise::from_async(async {
            Promise::resolve(()).await?;
            time::busy(ms(20));
            Ok(())
        });
    });
    let is_task = |report: &String| report.starts_with("Promise::from_async at");
    assert!(matches!(&reports[..], [only] if is_task(only)), "{reports:?}");
}
