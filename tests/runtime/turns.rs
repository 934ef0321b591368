//! The phases of a turn, liveness, `stop` and beforeExit.

use super::*;

#[test]
fn a_turn_runs_its_phases_in_order_and_each_knows_its_name() {
    let lines = logged(|log| {
        let phase = with!(log => move || log.push(current_phase()));
        let once = with!(phase => move |hook: &phaseloop::Hook| {
            phase();
            hook.clear();
        });
        phaseloop::on_before_exit(phase.clone());
        phaseloop::on_check(once.clone());
        phaseloop::on_prepare(once.clone());
        phaseloop::on_idle(once);
        let socket = phaseloop::net::DatagramSocket::bind("127.0.0.1:0").unwrap();
        socket.send_to_then("", socket.local_addr().unwrap(), with!(phase => move |_| phase()));
        socket.on_close(phase.clone());
        socket.close();
        spawn_blocking(|| ()).on_done(with!(phase => move |_| phase()));
        set_timeout(ms(1), phase.clone());
        next_tick(phase);
        time::busy(ms(1));
    });
    let expected = ["script", "timers", "pending", "idle", "prepare", "poll", "check", "close"];
    assert_eq!(lines, [&expected[..], &["beforeExit"]].concat());
}

#[test]
fn a_lone_unreferenced_timer_never_fires_even_when_due() {
    let lines = logged(|log| {
        let timer = set_timeout(ms(1), log.says("fired"));
        timer.set_ref(false);
        log.push(timer.has_ref());
        time::busy(ms(5));
    });
    assert_eq!(lines, ["false"]);
}

#[test]
fn stop_lets_the_turn_finish_and_the_loop_can_run_again() {
    let (mut runtime, log) = (virtual_runtime(Profile::Node), Log::default());
    let main = || {
        phaseloop::on_before_exit(log.says("before exit"));
        set_timeout(ms(50), log.says("later"));
        set_immediate(phaseloop::stop);
        set_immediate(log.says("same turn"));
    };
    runtime.run(main).unwrap();
    assert_eq!(log.take(), ["same turn"]);
    assert_eq!(runtime.enter(time::elapsed).unwrap(), ms(0));
    runtime.run(|| ()).unwrap();
    assert_eq!(log.take(), ["later", "before exit"]);
}

#[test]
fn a_stop_asked_for_beforehand_makes_the_next_run_return_with_no_callback() {
    let (mut runtime, log) = (virtual_runtime(Profile::Node), Log::default());
    runtime.enter(|| (set_immediate(log.says("ran")), phaseloop::stop())).unwrap();
    runtime.run(|| ()).unwrap();
    assert!(log.take().is_empty());
    runtime.run(|| ()).unwrap();
    assert_eq!(log.take(), ["ran"]);
}

#[test]
fn stop_ends_block_on_with_an_error() {
    let stopped = block_on(async {
        set_immediate(phaseloop::stop);
        time::sleep(PATIENCE).await;
    });
    assert!(matches!(stopped, Err(Error::Stopped)));
}

#[test]
fn a_handle_used_between_runs_acts_on_its_own_loop() {
    let (mut own, log) = (virtual_runtime(Profile::Node), Log::default());
    let ((promise, resolver), request) =
        own.enter(|| (Promise::with_resolvers(), spawn_blocking(|| "job"))).unwrap();
    promise.then(with!(log => move |word: &str| log.push(word)));
    request.on_done(with!(log => move |word| log.push(word.unwrap())));
    run(|| resolver.resolve("promise")).unwrap();
    assert!(log.take().is_empty());
    assert!(!own.turn(Wait::No).unwrap());
    assert_eq!(log.take(), ["promise", "job"]);
}

#[test]
fn a_zero_delay_timer_that_sets_itself_again_does_not_lock_out_the_other_phases() {
    fn again(left: u32, log: Log) {
        log.push("timer");
        if left > 0 {
            // Set from a microtask, so HTML's nesting clamp never applies.
            queue_microtask(move || drop(set_timeout(ms(0), move || again(left - 1, log))));
        }
    }
    let log = Log::default();
    let main = || {
        set_timeout(ms(0), with!(log => move || again(2, log)));
        set_immediate(log.says("immediate"));
    };
    virtual_runtime(Profile::Browser).run(main).unwrap();
    assert_eq!(log.take(), ["timer", "immediate", "timer", "timer"]);
}

#[test]
fn a_pool_of_no_threads_is_refused() {
    let error = Runtime::builder().pool_threads(0).build().unwrap_err();
    assert!(error.to_string().contains("pool_threads"), "{error}");
}
