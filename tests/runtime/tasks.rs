//! Tasks, `block_on`, wakers and other threads.

use super::*;

/// A flag that only a timer followed by a pool job can raise.
fn raised_later() -> Rc<Cell<bool>> {
    let flag = Rc::new(Cell::new(false));
    set_timeout(
        ms(5),
        with!(flag => move || spawn_blocking(|| ()).on_done(move |_| flag.set(true))),
    );
    flag
}

fn spin_until(flag: Rc<Cell<bool>>) -> impl Future<Output = ()> {
    poll_fn(move |cx| {
        if flag.get() {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// A third-party future: a plain thread wakes it after `delay`, and the loop knows nothing of that thread.
fn woken_by_a_thread(delay: Duration) -> impl Future<Output = ()> {
    let (done, mut started) = (Arc::new(AtomicBool::new(false)), false);
    poll_fn(move |cx| {
        if !std::mem::replace(&mut started, true) {
            let (done, waker) = (done.clone(), cx.waker().clone());
            thread::spawn(move || {
                thread::sleep(delay);
                done.store(true, SeqCst);
                waker.wake();
            });
        }
        if done.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }
    })
}

#[test]
fn a_task_panic_reaches_its_handle_and_nothing_else() {
    each_profile(|mut runtime, _| {
        let results = runtime.block_on(async {
            let bad = spawn(async {
                yield_now().await;
                panic!("boom")
            });
            let good = spawn(async { Rc::new(4) });
            let rejected = Promise::<()>::from_async(async { panic!("boom") }).await;
            (bad.await.is_err(), *good.await.unwrap(), rejected.is_err())
        });
        assert_eq!(results.unwrap(), (true, 4, true));
    })
}

#[test]
fn block_on_fails_when_nothing_can_wake_it() {
    bounded(|| {
        assert!(block_on(pending::<()>()).is_err());
        assert!(block_on(async { spawn(pending::<()>()).await }).is_err());
        let with_the_resolver_in_hand = block_on(async {
            time::sleep(ms(2)).await;
            let (promise, _resolver) = Promise::<()>::with_resolvers();
            promise.await
        });
        assert!(with_the_resolver_in_hand.is_err());
    })
}

#[test]
fn block_on_waits_for_a_waker_on_another_thread() {
    each_profile(|mut runtime, _| {
        runtime.block_on(woken_by_a_thread(ms(30))).unwrap();
        runtime.block_on(async { spawn(woken_by_a_thread(ms(30))).await.unwrap() }).unwrap();
        // No wake is lost in the race with going to sleep.
        runtime
            .block_on(async {
                for _ in 0..500 {
                    woken_by_a_thread(Duration::ZERO).await;
                }
            })
            .unwrap();
    })
}

#[test]
fn block_on_fails_once_the_last_waker_is_dropped() {
    bounded(|| {
        let mut started = false;
        let result = block_on(poll_fn(|cx| {
            if !std::mem::replace(&mut started, true) {
                let waker = cx.waker().clone();
                thread::spawn(move || {
                    thread::sleep(ms(30));
                    drop(waker);
                });
            }
            Poll::<()>::Pending
        }));
        assert!(result.is_err());
    })
}

#[test]
fn block_on_borrows_and_returns_while_other_work_is_alive() {
    each_profile(|mut runtime, log| {
        let mut count = 0;
        runtime
            .block_on(async {
                set_timeout(ms(60_000), log.says("far"));
                time::sleep(ms(2)).await;
                count += 1;
            })
            .unwrap();
        assert_eq!((count, log.take().len()), (1, 0));
    })
}

#[test]
fn a_self_waking_task_starves_nothing() {
    each_profile(|mut runtime, _| {
        runtime.block_on(async { spawn(spin_until(raised_later())).await.unwrap() }).unwrap();
        runtime.block_on(async { spin_until(raised_later()).await }).unwrap();
    })
}

#[test]
fn two_tasks_that_wake_each_other_starve_nothing() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let (flag, parked) = (raised_later(), Rc::new(Cell::new(None::<Waker>)));
                for _ in 0..2 {
                    spawn(with!(flag, parked, log => poll_fn(move |cx| {
                        if let Some(other) = parked.replace(Some(cx.waker().clone())) {
                            other.wake();
                        }
                        if !flag.get() {
                            return Poll::Pending;
                        }
                        log.push("done");
                        Poll::Ready(())
                    })));
                }
            })
            .unwrap();
        assert_eq!(log.take(), ["done"; 2]);
    })
}

#[test]
fn spawning_and_joining_forever_starves_nothing() {
    each_profile(|mut runtime, _| {
        runtime
            .block_on(async {
                let flag = raised_later();
                while !flag.get() {
                    spawn(async {}).await.unwrap();
                }
            })
            .unwrap();
    })
}

#[test]
fn awaiting_a_promise_takes_one_hop_and_no_budget() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                set_immediate(log.says("immediate"));
                Promise::from_async(with!(log => async move {
                    log.push("a0");
                    Promise::resolve(()).await?;
                    log.push("a1");
                    Promise::resolve(()).then(|()| ()).await?;
                    log.push("a3");
                    for _ in 0..20_000 {
                        Promise::resolve(()).await?;
                    }
                    log.push("last");
                    Ok(())
                }));
                ["p1", "p2", "p3"].into_iter().fold(Promise::resolve(()), |p, name| {
                    p.then(with!(log => move |()| log.push(name)))
                });
                log.push("script");
            })
            .unwrap();
        assert_eq!(log.take(), ["a0", "script", "a1", "p1", "p2", "a3", "p3", "last", "immediate"]);
    })
}

#[test]
fn abort_drops_the_future_and_its_timer_even_from_inside_the_task() {
    each_profile(|mut runtime, log| {
        runtime
            .run(|| {
                let sleeper = spawn(with!(log => async move {
                    let _guard = on_drop(log.says("sleeper dropped"));
                    time::sleep(ms(60_000)).await;
                }));
                spawn(with!(log => async move {
                    yield_now().await;
                    sleeper.abort();
                    log.push(sleeper.await.is_err());
                }));
                let own = Rc::new(RefCell::new(None::<phaseloop::JoinHandle<()>>));
                *own.borrow_mut() = Some(spawn(with!(own, log => async move {
                    let _guard = on_drop(log.says("self dropped"));
                    own.take().unwrap().abort();
                    time::sleep(ms(60_000)).await;
                })));
            })
            .unwrap();
        assert_eq!(log.sorted(), ["self dropped", "sleeper dropped", "true"]);
    })
}

#[test]
fn sleep_is_never_early_and_timeout_takes_futures_promises_and_requests() {
    bounded(|| {
        let start = Instant::now();
        block_on(time::sleep(ms(10))).unwrap(); // Made before there is a loop.
        assert!(start.elapsed() >= ms(10));
        block_on(async {
            assert!(time::timeout(ms(5), time::sleep(Duration::MAX)).await.is_err());
            assert_eq!(
                time::timeout(Duration::MAX, Promise::resolve(1)).await.unwrap().unwrap(),
                1
            );
            assert_eq!(time::timeout(PATIENCE, spawn_blocking(|| 2)).await.unwrap().unwrap(), 2);
            assert!(fs::metadata(env!("CARGO_MANIFEST_DIR")).await.unwrap().is_dir());
        })
        .unwrap();
    })
}

#[test]
fn a_queued_job_can_be_cancelled_after_on_done() {
    bounded(|| {
        let (log, ran) = (Log::default(), Arc::new(AtomicBool::new(false)));
        let mut runtime = Runtime::builder().pool_threads(1).build().unwrap();
        runtime
            .run(|| {
                let ((release, gate), (started, running)) =
                    (mpsc::channel::<()>(), mpsc::channel());
                drop(spawn_blocking(move || (started.send(()), gate.recv())));
                running.recv().unwrap();
                let request = spawn_blocking(with!(ran => move || ran.store(true, SeqCst)));
                let canceller = request.canceller();
                request.on_done(with!(log => move |result| log.push(result.is_err())));
                canceller.cancel();
                drop(release);
            })
            .unwrap();
        assert_eq!(log.take(), ["true"]);
        assert!(!ran.load(SeqCst));
    })
}

#[test]
fn a_remote_keeps_the_loop_alive_until_dropped_and_posts_in_order() {
    each_profile(|mut runtime, _| {
        let (remote, (tx, rx)) = (runtime.remote(), mpsc::channel());
        let weak = remote.weak();
        let poster = thread::spawn(move || {
            thread::sleep(ms(20));
            for i in 0..1000 {
                remote
                    .post(with!(tx => move || tx.send((i, thread::current().id())).unwrap()))
                    .unwrap();
            }
            thread::sleep(ms(20)); // The loop is asleep again when the remote goes.
        });
        runtime.run(|| ()).unwrap();
        assert!(rx.try_iter().eq((0..1000).map(|i| (i, thread::current().id()))));
        poster.join().unwrap();
        drop(runtime);
        assert!(weak.post(|| ()).is_err());
    })
}

#[test]
fn an_unreferenced_task_neither_keeps_run_alive_nor_outlives_the_runtime() {
    each_profile(|mut runtime, log| {
        let kept = Rc::new(Cell::new(None::<Waker>));
        runtime
            .run(|| {
                spawn(with!(kept, log => async move {
                    let _guard = on_drop(move || {
                        spawn(with!(log => async move { log.push("must not run") }));
                        log.push("dropped");
                    });
                    poll_fn(|cx| {
                        kept.set(Some(cx.waker().clone()));
                        Poll::<()>::Pending
                    })
                    .await
                }))
                .set_ref(false);
            })
            .unwrap();
        assert!(log.take().is_empty());
        drop(runtime);
        assert_eq!(log.take(), ["dropped"]);
        let waker = kept.take().unwrap();
        waker.wake_by_ref();
        thread::spawn(move || waker.wake()).join().unwrap();
    })
}

#[test]
fn what_an_axum_handler_awaits_is_send() {
    fn send<F: Future + Send>(future: F) -> F {
        future
    }
    each_profile(|mut runtime, _| {
        let handler = send(async {
            yield_now().await;
            time::sleep(ms(1)).await;
            fs::metadata(env!("CARGO_MANIFEST_DIR")).await.unwrap();
            time::timeout(PATIENCE, spawn_blocking(|| 2)).await.unwrap().unwrap()
        });
        assert_eq!(runtime.block_on(handler).unwrap(), 2);
        // Dropped on another thread, a sleep no longer keeps the loop alive.
        runtime
            .run(|| {
                let mut sleep = Box::pin(time::sleep(ms(60_000)));
                assert!(sleep.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
                thread::spawn(move || drop(sleep)).join().unwrap();
            })
            .unwrap();
    })
}

#[test]
fn tasks_past_the_budget_keep_their_order() {
    let lines = logged(|log| {
        for index in 0..1000 {
            spawn(with!(log => async move { log.push(index) }));
        }
    });
    assert_eq!(lines, (0..1000).map(|index| index.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_future_whose_drop_panics_fails_only_its_own_task() {
    run_async(|| async {
        let bomb = Bomb;
        let task = spawn(poll_fn(move |_| Poll::Ready(size_of_val(&bomb))));
        assert!(task.await.unwrap_err().is_panic());
        let aborted = spawn(pending::<()>());
        aborted.abort();
        assert!(!aborted.is_finished());
        assert!(aborted.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_self_referential_and_over_aligned_future_stays_in_place() {
    #[repr(align(256))]
    struct Aligned(u8);
    run_async(|| async {
        let task = spawn(async {
            let value = Aligned(7);
            let (reference, address) = (&value, (&raw const value).addr());
            yield_now().await;
            (reference.0, address == (&raw const value).addr(), address % 256)
        });
        assert_eq!(task.await.unwrap(), (7, true, 0));
    });
}

#[test]
fn wakers_may_be_cloned_woken_and_dropped_on_many_threads_at_once() {
    bounded(|| {
        let mut threads = Vec::new();
        let stuck = block_on(poll_fn(|cx| {
            while threads.len() < 4 {
                let waker = cx.waker().clone();
                let clones = move || std::iter::repeat_n(waker, 500).for_each(Waker::wake);
                threads.push(thread::spawn(clones));
            }
            Poll::<()>::Pending
        }));
        // The count came back to zero, and no sooner than the last waker went.
        assert!(matches!(stuck, Err(Error::Stuck(_))));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_backlog_of_posts_does_not_hold_up_a_timer() {
    let (mut runtime, ran) = (virtual_runtime(Profile::Node), Arc::new(std::sync::Mutex::new(0)));
    let remote = runtime.remote();
    for _ in 0..5000 {
        remote
            .post(with!(ran => move || (*ran.lock().unwrap() += 1, time::busy(ms(1))).0))
            .unwrap();
    }
    drop(remote);
    let check = with!(ran => move || assert_eq!(*ran.lock().unwrap(), 1024));
    runtime.run(|| drop(set_timeout(ms(1), check))).unwrap();
    assert_eq!(*ran.lock().unwrap(), 5000);
}

#[test]
fn a_wake_that_has_arrived_is_run_though_nothing_is_alive() {
    each_profile(|mut runtime, log| {
        let mut waking = None;
        let task = with!(log => poll_fn(move |cx| {
            log.push("polled");
            let waker = cx.waker().clone();
            waking.get_or_insert_with(|| thread::spawn(|| waker.wake()).join().unwrap());
            Poll::<()>::Pending
        }));
        runtime.run(|| drop(spawn(task))).unwrap();
        assert_eq!(log.take(), ["polled"; 2]);
    });
}

#[test]
fn a_referenced_task_keeps_run_alive_until_it_ends() {
    each_profile(|mut runtime, log| {
        let task = with!(log => async move {
            woken_by_a_thread(ms(20)).await;
            log.push("done");
        });
        let task = runtime.enter(|| spawn(task)).unwrap();
        task.set_ref(false);
        assert!(!task.has_ref());
        task.set_ref(true);
        assert!(task.has_ref());
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["done"]);
        assert!(!task.has_ref());
    });
}

#[test]
fn a_send_handle_gives_the_result_or_aborts_on_any_thread() {
    run_async(|| async {
        let (value, endless) =
            (spawn(async { *Rc::new(7) }).into_send(), spawn(pending::<()>()).into_send());
        let elsewhere = spawn_blocking(|| {
            endless.abort();
            block_on(async { (value.await.unwrap(), endless.await.unwrap_err().is_cancelled()) })
        });
        assert_eq!(elsewhere.await.unwrap().unwrap(), (7, true));
    });
}

#[test]
fn a_panic_behind_a_dropped_send_handle_reaches_the_hook() {
    let lines = logged(|log| {
        phaseloop::on_panic(with!(log => move |reason| log.push(reason)));
        drop(spawn(async { panic!("boom") }).into_send());
    });
    assert_eq!(lines, ["boom"]);
}
