//! What a runtime holds, and lets go of.

use super::*;

#[test]
fn dropping_the_runtime_drops_every_callback_even_if_handles_remain() {
    each_profile(|mut runtime, _| {
        let token = Rc::new(());
        let held = || holding(token.clone());
        let _handles = runtime
            .enter(|| {
                let (interval, job, rejection, panic) = (held(), held(), held(), held());
                set_interval(ms(1), move |_| interval());
                spawn_blocking(|| ()).on_done(move |_| job());
                phaseloop::on_unhandled_rejection(move |_| rejection());
                phaseloop::on_panic(move |_| panic());
                phaseloop::on_before_exit(held());
                (set_timeout(ms(1), held()), set_immediate(held()))
            })
            .unwrap();
        assert_eq!(Rc::strong_count(&token), 8);
        drop(runtime);
        assert_eq!(Rc::strong_count(&token), 1);
    })
}

#[test]
#[cfg(target_os = "linux")]
fn dropped_runtimes_leave_no_descriptors_or_threads() {
    in_own_process(|| {
        let count = || {
            ["/proc/self/fd", "/proc/self/task"].map(|dir| std::fs::read_dir(dir).unwrap().count())
        };
        let before = count();
        for _ in 0..300 {
            run(|| spawn_blocking(|| ()).on_done(|_| ())).unwrap();
        }
        // Workers may take a moment to leave.
        let start = Instant::now();
        while count().iter().zip(before).any(|(&now, before)| now > before) {
            assert!(
                start.elapsed() < PATIENCE / 2,
                "descriptors and threads: {before:?}, then {:?}",
                count()
            );
            std::thread::sleep(ms(10));
        }
    })
}

#[test]
#[cfg(target_os = "linux")]
fn a_handle_that_outlives_its_runtime_keeps_no_descriptor_open() {
    in_own_process(|| {
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let before = descriptors();
        let mut runtime = Runtime::builder().build().unwrap();
        let _handles = runtime.enter(|| (set_timeout(ms(1), || ()), Promise::resolve(1))).unwrap();
        drop(runtime);
        assert_eq!(descriptors(), before);
    })
}

#[test]
fn two_runtimes_on_two_threads_run_at_once_and_stay_apart() {
    bounded(|| {
        let meet = Arc::new(Barrier::new(2));
        let threads = [1, 2].map(|id| {
            std::thread::spawn(with!(meet => move || {
                let sum = Rc::new(Cell::new(0));
                run(|| {
                    set_timeout(ms(1), with!(sum => move || {
                        meet.wait();
                        for _ in 0..500 {
                            spawn_blocking(move || id).on_done(with!(sum => move |r| sum.set(sum.get() + r.unwrap())));
                        }
                    }));
                })
                .unwrap();
                sum.get()
            }))
        });
        assert_eq!(threads.map(|t| t.join().unwrap()), [500, 1000]);
    })
}

/// When dropped, uses every queue; each use logs a line if it gets to run.
fn busy_guard(log: &Log) -> OnDrop {
    let victim = set_timeout(ms(60_000), log.says("victim"));
    on_drop(with!(log => move || {
        victim.clear();
        set_timeout(ms(1), log.says("ran"));
        set_immediate(log.says("ran"));
        next_tick(log.says("ran"));
        Promise::resolve(()).finally(log.says("ran"));
        spawn_blocking(|| ()).on_done(move |_| log.push("ran"));
    }))
}

#[test]
fn drop_may_call_anything_while_a_callback_is_cleared_or_released() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                set_timeout(ms(1), holding(busy_guard(&log))).clear();
                set_immediate(holding(busy_guard(&log))).clear();
                let guard = busy_guard(&log);
                set_interval(ms(1), move |timer| {
                    let _owned = &guard;
                    timer.clear();
                });
                drop(Promise::resolve(busy_guard(&log)));
                let (promise, resolver) = Promise::<()>::with_resolvers();
                promise.finally(holding(busy_guard(&log)));
                drop(resolver);
            })
            .unwrap();
        assert_eq!(log.take(), ["ran"; 25]);
    })
}

#[test]
fn drop_may_call_anything_while_the_runtime_is_dropped() {
    each_profile(|mut runtime, log| {
        let token = Rc::new(());
        runtime
            .enter(|| {
                set_timeout(ms(1), holding(busy_guard(&log)));
                set_immediate(holding(on_drop(
                    with!(token => move || drop(set_timeout(ms(1), holding(token)))),
                )));
            })
            .unwrap();
        catch_unwind(AssertUnwindSafe(|| drop(runtime))).unwrap();
        assert!(log.take().is_empty());
        assert_eq!(Rc::strong_count(&token), 1);
    })
}

#[test]
fn a_drop_that_panics_keeps_nothing_else_from_being_dropped() {
    let (mut runtime, token) = (virtual_runtime(Profile::Node), Rc::new(()));
    let main = || {
        for _ in 0..2 {
            set_timeout(ms(1), holding((Bomb, token.clone())));
            set_immediate(holding((Bomb, token.clone())));
            let owned = (Bomb, token.clone());
            spawn(async move {
                pending::<()>().await;
                drop(owned)
            });
        }
    };
    runtime.enter(main).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| drop(runtime))).is_err());
    assert_eq!(Rc::strong_count(&token), 1);
    run(|| ()).unwrap();
}

#[test]
fn a_runtime_kept_in_a_thread_local_is_dropped_with_its_thread() {
    thread_local! {
        static KEPT: RefCell<Option<Runtime>> = const { RefCell::new(None) };
    }
    let (sender, dropped) = mpsc::channel();
    let thread = thread::spawn(move || {
        KEPT.set(Some(Runtime::builder().build().unwrap()));
        let main = || {
            let (promise, resolver) = Promise::<()>::with_resolvers();
            promise.finally(holding(on_drop(move || {
                next_tick(|| ());
                sender.send(()).unwrap();
            })));
            set_immediate(holding(resolver));
        };
        KEPT.with_borrow_mut(|runtime| runtime.as_mut().unwrap().enter(main)).unwrap();
    });
    thread.join().unwrap();
    dropped.try_recv().unwrap();
}

#[test]
fn one_runtime_may_be_dropped_inside_anothers_callback() {
    let lines = logged(|log| {
        let inner = Runtime::builder().build().unwrap();
        set_immediate(with!(log => move || {
            drop(inner);
            next_tick(log.says("the outer goes on"));
        }));
    });
    assert_eq!(lines, ["the outer goes on"]);
}

#[test]
fn a_promise_held_past_its_loop_drops_its_handlers_unrun() {
    let (mut runtime, token) = (virtual_runtime(Profile::Node), Rc::new(()));
    let (promise, resolver) = runtime.enter(Promise::<()>::with_resolvers).unwrap();
    let _next = promise.finally(holding(token.clone()));
    drop(runtime);
    resolver.resolve(());
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn drops_that_each_queue_a_tick_are_taken_apart_without_recursion() {
    fn link(left: u32, token: Rc<()>) -> OnDrop {
        on_drop(
            move || {
                if left > 0 { next_tick(holding(link(left - 1, token))) } else { drop(token) }
            },
        )
    }
    bounded(|| {
        let (mut runtime, token) = (virtual_runtime(Profile::Node), Rc::new(()));
        runtime.enter(|| set_immediate(holding(link(20_000, token.clone())))).unwrap();
        drop(runtime);
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

#[test]
fn a_callback_that_is_cleared_between_runs_may_schedule_work_as_it_drops() {
    let (mut runtime, log) = (virtual_runtime(Profile::Node), Log::default());
    let guard = on_drop(with!(log => move || next_tick(log.says("ran"))));
    runtime.enter(|| set_timeout(ms(1), holding(guard))).unwrap().clear();
    runtime.run(|| ()).unwrap();
    assert_eq!(log.take(), ["ran"]);
}

#[test]
fn a_ports_handler_and_a_queued_job_go_with_the_runtime_though_their_handles_remain() {
    let (mut runtime, token) = (virtual_runtime(Profile::Node), Arc::new(()));
    let main = || {
        let (_, port) = phaseloop::browser::message_channel::<()>();
        let never = holding((port.clone(), token.clone()));
        port.on_message(move |()| never());
        spawn_blocking(with!(token => move || drop(token)))
    };
    let _request = runtime.enter(main).unwrap();
    drop(runtime);
    assert_eq!(Arc::strong_count(&token), 1);
}
