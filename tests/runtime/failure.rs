//! Panics, unhandled rejections and misuse.

use super::*;

#[test]
fn a_callback_panic_leaves_run_and_frees_the_thread_for_another_loop() {
    bounded(|| {
        let panic = catch_unwind(|| {
            let _ = run(|| {
                set_timeout(ms(1), || panic!("boom"));
            });
        });
        assert_eq!(panic_text(panic.unwrap_err()), "boom");
        let log = Log::default();
        run(|| next_tick(log.says("again"))).unwrap();
        assert_eq!(log.take(), ["again"]);
    })
}

#[test]
fn on_panic_gets_each_panic_and_nothing_else_is_lost() {
    each_profile(|mut runtime, log| {
        let seen = Rc::new(Cell::new(0));
        runtime.run(|| {
            phaseloop::on_panic(with!(seen => move |r| seen.set(seen.get() + r.to_string().contains("boom") as u32)));
            next_tick(|| panic!("boom"));
            next_tick(log.says("tick"));
            queue_microtask(|| panic!("boom"));
            queue_microtask(log.says("microtask"));
            set_immediate(|| panic!("boom"));
            set_immediate(log.says("immediate"));
            set_timeout(ms(2), || panic!("boom {}", 2));
            set_timeout(ms(2), log.says("timeout"));
            spawn_blocking(|| ()).on_done(|_| panic!("boom"));
            spawn_blocking(|| ()).on_done(with!(log => move |_| log.push("job")));
            let mut runs = 0;
            set_interval(ms(1), move |timer| {
                runs += 1;
                if runs == 3 {
                    timer.clear();
                }
                panic!("boom")
            });
        })
        .unwrap();
        assert_eq!(log.sorted(), ["immediate", "job", "microtask", "tick", "timeout"]);
        assert_eq!(seen.get(), 5 + 3);
    })
}

#[test]
fn a_promise_handler_panic_rejects_its_promise() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let caught =
                    || with!(log => move |r: Reason| log.push(r.to_string().contains("boom")));
                Promise::resolve(1).then(|_| -> () { panic!("boom") }).catch(caught());
                Promise::resolve(()).finally(|| panic!("boom")).catch(caught());
                Promise::<()>::reject(Reason::msg("no")).catch(|_| panic!("boom")).catch(caught());
            })
            .unwrap();
        assert_eq!(log.take(), ["true"; 3]);
    })
}

#[test]
fn a_pool_job_panic_reaches_its_request_and_the_worker_lives() {
    bounded(|| {
        let log = Log::default();
        let mut runtime = Runtime::builder().pool_threads(1).build().unwrap();
        runtime
            .run(|| {
                spawn_blocking(|| -> i32 { panic!("boom") })
                    .on_done(with!(log => move |r| log.push(r.is_err())));
                spawn_blocking(|| 2 + 2)
                    .on_done(with!(log => move |r: io::Result<i32>| log.push(r.unwrap())));
            })
            .unwrap();
        assert_eq!(log.sorted(), ["4", "true"]);
    })
}

#[test]
fn an_unhandled_rejection_fails_the_run_and_is_named() {
    each_profile(|mut runtime, log| {
        let result = runtime.run(|| {
            Promise::<()>::reject(Reason::msg("nobody listens")).then(|()| ());
            set_immediate(log.says("too late"));
        });
        assert!(result.unwrap_err().to_string().contains("nobody listens"));
        assert!(log.take().is_empty());
    })
}

#[test]
fn the_rejection_hook_hears_only_what_is_unhandled_when_the_drain_ends() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                phaseloop::on_unhandled_rejection(with!(log => move |reason| log.push(reason)));
                let in_time = Promise::<()>::reject(Reason::msg("in time"));
                queue_microtask(|| next_tick(|| drop(in_time.catch(|_| ()))));
                let late = Promise::<()>::reject(Reason::msg("late"));
                set_immediate(with!(log => move || drop(late.catch(move |_| log.push("caught")))));
            })
            .unwrap();
        assert_eq!(log.take(), ["late", "caught"]);
    })
}

#[test]
fn a_free_function_without_a_loop_says_how_to_start_one() {
    bounded(|| {
        run(|| ()).unwrap();
        let message = panic_text(catch_unwind(|| next_tick(|| ())).unwrap_err());
        assert!(message.contains("run") || message.contains("block_on"), "{message}");
    })
}

#[test]
fn a_nested_run_is_an_error_and_the_outer_loop_goes_on() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                set_immediate(with!(log => move || {
                    log.push(run(log.says("inner")).is_err());
                    next_tick(log.says("outer"));
                }));
            })
            .unwrap();
        assert_eq!(log.take(), ["true", "outer"]);
    })
}

#[test]
fn errors_compose_with_the_question_mark() {
    fn portable<T: Send + Sync + 'static>() {}
    fn program() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Runtime::builder().build()?.run(|| ())?;
        Err(Reason::msg("no"))?
    }
    bounded(|| {
        portable::<phaseloop::Error>();
        portable::<Reason>();
        assert_eq!(program().unwrap_err().to_string(), "no");
        let log = Log::default();
        run(|| {
            let parsed = Promise::resolve("x").try_then(|s| Ok(s.parse::<u8>()?)).then(|_| false);
            let checked =
                parsed.catch(|r| r.clone().downcast_ref::<std::num::ParseIntError>().is_some());
            checked.then(with!(log => move |ok| log.push(ok)));
        })
        .unwrap();
        assert_eq!(log.take(), ["true"]);
    })
}

fn panic_text(panic: Box<dyn std::any::Any + Send>) -> String {
    let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| panic.downcast_ref::<String>().cloned()).expect("a panic with a message")
}

#[test]
fn after_a_panic_has_left_run_the_next_run_picks_up_with_nothing_lost() {
    each_profile(|mut runtime, log| {
        let main = || {
            next_tick(|| panic!("boom"));
            next_tick(log.says("tick"));
            set_immediate(|| panic!("boom"));
            set_immediate(log.says("immediate"));
            set_timeout(ms(1), || panic!("boom"));
            set_timeout(ms(1), log.says("timeout"));
            spawn_blocking(|| ()).on_done(|_| panic!("boom"));
            spawn_blocking(|| ()).on_done(with!(log => move |_| log.push("job")));
        };
        assert!(catch_unwind(AssertUnwindSafe(|| runtime.run(main))).is_err());
        for _ in 0..3 {
            assert!(catch_unwind(AssertUnwindSafe(|| runtime.run(|| ()))).is_err());
        }
        runtime.run(|| ()).unwrap();
        assert_eq!(log.sorted(), ["immediate", "job", "tick", "timeout"]);
    });
}

#[test]
fn on_panic_hears_a_task_or_job_only_if_nobody_else_can() {
    each_profile(|mut runtime, log| {
        let main = || {
            phaseloop::on_panic(with!(log => move |reason| log.push(reason)));
            spawn(async { panic!("orphaned task") });
            spawn_blocking(|| panic!("orphaned job"));
            spawn(async { spawn(async { panic!("joined task") }).await.unwrap_err() });
            spawn_blocking(|| panic!("awaited job")).on_done(drop);
        };
        runtime.run(main).unwrap();
        assert_eq!(log.sorted(), ["orphaned job", "orphaned task"]);
    });
}

#[test]
fn a_panic_of_the_hook_or_of_block_ons_own_future_is_not_swallowed() {
    let in_hook = catch_unwind(|| {
        run(|| {
            phaseloop::on_panic(|_| panic!("the hook"));
            next_tick(|| panic!("boom"));
        })
    });
    assert_eq!(panic_text(in_hook.unwrap_err()), "the hook");
    let in_future = catch_unwind(|| {
        block_on(async {
            phaseloop::on_panic(|_| ());
            yield_now().await;
            panic!("the future")
        })
    });
    assert_eq!(panic_text(in_future.unwrap_err()), "the future");
}

#[test]
fn errors_point_to_the_line_that_caused_them() {
    let (rejected, line) = (run(|| drop(Promise::<()>::reject(Reason::msg("no")))), line!());
    assert!(rejected.unwrap_err().to_string().contains(&format!("{}:{line}", file!())));
    let (stuck, line) = (block_on(pending::<()>()), line!());
    assert!(stuck.unwrap_err().to_string().contains(&format!("{}:{line}", file!())));
}

#[test]
fn a_reason_keeps_the_kind_of_an_io_error() {
    // `ENOENT`, and `ERROR_FILE_NOT_FOUND` on Windows.
    const NOT_FOUND: i32 = 2;
    let reason = Reason::from(io::Error::from_raw_os_error(NOT_FOUND));
    assert_eq!(io::Error::from(reason.clone()).kind(), io::ErrorKind::NotFound);
    assert_eq!(io::Error::from(reason).raw_os_error(), Some(NOT_FOUND));
}

#[test]
fn a_panic_whose_payload_panics_too_still_only_fails_its_job() {
    run_async(|| async { assert!(spawn_blocking(|| std::panic::panic_any(Bomb)).await.is_err()) });
}

#[test]
fn a_future_that_panics_as_block_on_drops_it_leaves_no_stale_error() {
    let (mut runtime, bomb) = (virtual_runtime(Profile::Node), Bomb);
    let stuck = async move { (pending::<()>().await, drop(bomb)) };
    assert!(catch_unwind(AssertUnwindSafe(|| runtime.block_on(stuck))).is_err());
    assert_eq!(
        runtime
            .block_on(async {
                yield_now().await;
                7
            })
            .unwrap(),
        7
    );
}

#[test]
fn waiting_for_an_event_that_nothing_can_emit_is_an_error() {
    bounded(|| {
        let guarded = AbortController::new().signal().guard(pending::<()>());
        assert!(matches!(block_on(guarded), Err(Error::Stuck(_))));
    });
}

#[test]
fn the_error_of_a_run_has_its_cause_as_its_source() {
    let error = phaseloop::try_run(|| Err(std::fmt::Error.into())).unwrap_err();
    assert!(std::error::Error::source(&error).unwrap().is::<std::fmt::Error>());
}
