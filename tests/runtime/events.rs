//! The emitter, and aborting.

use super::*;

#[test]
fn a_listener_may_emit_its_own_event() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let emitter = EventEmitter::<u32>::new();
                let id = emitter.on(with!(emitter, log => move |&n| {
                    log.push(format!("in {n}"));
                    if n > 0 {
                        emitter.emit(&(n - 1));
                    }
                    log.push(format!("out {n}"));
                }));
                emitter.once(with!(log => move |n| log.push(format!("once {n}"))));
                emitter.emit(&1);
                emitter.off(id);
            })
            .unwrap();
        assert_eq!(log.take(), ["in 1", "in 0", "out 0", "once 0", "out 1"]);
    })
}

#[test]
fn emit_calls_the_listeners_present_when_it_starts() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let (emitter, second) = (EventEmitter::<String>::new(), Rc::new(Cell::new(None)));
                emitter.once(with!(emitter, second, log => move |_| {
                    emitter.off(second.take().unwrap());
                    emitter.on(with!(log => move |m| log.push(format!("added {m}"))));
                }));
                second
                    .set(Some(emitter.on(with!(log => move |m| log.push(format!("removed {m}"))))));
                emitter.emit(&"a".to_string());
                emitter.emit(&"b".to_string());
                let guard = on_drop(with!(emitter => move || {
                    emitter.emit(&"from drop".to_string());
                }));
                let never = holding(guard);
                emitter.off(emitter.on(move |_| never()));
            })
            .unwrap();
        assert_eq!(log.take(), ["removed a", "added b", "added from drop"]);
    })
}

#[test]
fn the_next_event_can_be_awaited_and_a_dropped_wait_leaves_no_listener() {
    run_async(|| async {
        let emitter = EventEmitter::<u32>::new();
        drop(emitter.next_event());
        assert_eq!(emitter.listener_count(), 0);
        set_immediate(
            with!(emitter => move || [1, 2].iter().for_each(|n| assert_eq!(emitter.emit(n), *n == 1))),
        );
        assert_eq!(emitter.next_event().await, Some(1));
        let never = emitter.next_event();
        set_immediate(move || drop(emitter));
        assert_eq!(never.await, None);
    });
}

#[test]
fn one_abort_cancels_a_timer_a_future_and_a_queued_job() {
    let lines = logged(|log| {
        let controller = AbortController::new();
        let signal = controller.signal();
        let timer = set_timeout(ms(100), log.says("timer fired"));
        signal.on_abort(move || timer.clear());
        let sleep = signal.guard(time::sleep(ms(100)));
        spawn(with!(log => async move { log.push(sleep.await.unwrap_err()) }));
        signal.off(signal.on_abort(log.says("removed")));
        set_timeout(
            ms(5),
            with!(log => move || {
                let job = spawn_blocking(|| ());
                let canceller = job.canceller();
                signal.on_abort(move || assert!(canceller.cancel()));
                job.on_done(with!(log => move |result| log.push(format!("job ran: {}", result.is_ok()))));
                controller.abort();
                controller.abort();
                signal.on_abort(log.says("late listener"));
            }),
        );
        phaseloop::on_before_exit(with!(log => move || log.push(now_ms())));
    });
    assert_eq!(lines, ["late listener", "the operation was aborted", "job ran: false", "5"]);
}

#[test]
fn a_guard_passes_a_result_through_and_never_starts_after_an_abort() {
    run_async(|| async {
        let controller = AbortController::new();
        assert_eq!(controller.signal().guard(Promise::resolve(1)).await.unwrap().unwrap(), 1);
        controller.abort();
        assert!(controller.signal().guard(async { unreachable!() }).await.is_err());
    });
}
