//! Sleeps and intervals to await.

use super::*;
use futures_lite::StreamExt;

fn virtually<T>(future: impl Future<Output = T>) -> T {
    virtual_runtime(Profile::PhaseBoundary).block_on(future).unwrap()
}

#[test]
fn a_sleep_counts_from_its_creation_and_resumes_in_the_timers_phase() {
    virtually(async {
        let sleep = time::sleep(ms(10));
        time::busy(ms(4));
        sleep.await;
        assert_eq!((now_ms(), current_phase()), (10, phaseloop::Phase::Timers));
    });
}

#[test]
fn sleep_until_follows_the_loops_clock() {
    virtually(async {
        let start = time::now();
        time::sleep(ms(1000)).await;
        time::sleep_until(start + ms(1500)).await;
        assert_eq!(now_ms(), 1500);
        time::sleep_until(start).await;
        assert_eq!(now_ms(), 1501);
    });
}

#[test]
fn an_interval_keeps_to_its_grid_and_skips_missed_ticks() {
    virtually(async {
        let (mut beat, mut seen) = (time::interval(ms(10)), Vec::new());
        for work in [3, 35, 0, 0] {
            beat.next().await;
            seen.push(now_ms());
            time::busy(ms(work));
        }
        assert_eq!(seen, [10, 20, 55, 60]);
    });
}

#[test]
fn the_longest_interval_never_ticks_and_the_shortest_is_a_millisecond() {
    virtually(async {
        time::interval(ms(0)).tick().await;
        assert_eq!(now_ms(), 1);
        assert!(time::timeout(ms(1 << 40), time::interval(Duration::MAX).tick()).await.is_err());
    });
}

#[test]
fn yield_now_is_not_ended_by_another_wake() {
    virtually(async {
        let mut yielding = yield_now();
        for _ in 0..3 {
            assert!(futures_lite::future::poll_once(&mut yielding).await.is_none());
            Promise::resolve(()).await.unwrap();
        }
        yielding.await;
        assert_eq!(current_phase(), phaseloop::Phase::Check);
    });
}

#[test]
fn a_sleep_polled_on_another_thread_says_what_to_do() {
    run_async(|| async {
        let sleep = time::sleep(PATIENCE);
        let panic = thread::spawn(|| block_on(sleep)).join().unwrap_err();
        assert!(panic.downcast_ref::<String>().unwrap().contains("loop of another thread"));
    });
}

#[test]
fn a_sleep_tells_its_deadline_and_can_be_reset_before_or_after_it_fires() {
    virtually(async {
        let (start, mut sleep) = (time::now(), time::sleep(ms(10)));
        assert_eq!(sleep.deadline(), start + ms(10));
        // It is not polled again after the reset, and must still wake its task.
        let mut is_reset = false;
        poll_fn(|cx| {
            let polled = std::pin::Pin::new(&mut sleep).poll(cx);
            if !std::mem::replace(&mut is_reset, true) {
                sleep.reset(start + ms(30));
            }
            polled
        })
        .await;
        assert_eq!(now_ms(), 30);
        sleep.reset(start + ms(35));
        (&mut sleep).await;
        assert_eq!((now_ms(), sleep.deadline()), (35, start + ms(35)));
        assert!(time::sleep(Duration::MAX).deadline() > start + ms(1 << 40));
    });
}

#[test]
fn what_came_in_time_beats_a_limit_that_passed_while_the_loop_was_busy() {
    virtually(async {
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let socket = phaseloop::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let to = socket.local_addr().unwrap();
        set_immediate(move || (sender.send_to(b"x", to), time::busy(ms(50))).1);
        let in_another_task = spawn(async move { socket.recv(&mut [0]).await });
        assert!(time::timeout(ms(10), in_another_task).await.is_ok());

        // With nothing to catch up on, the limit is as prompt as any timer.
        assert!(time::timeout(ms(10), pending::<()>()).await.is_err());
        assert_eq!((now_ms(), current_phase()), (60, phaseloop::Phase::Timers));
    });
}

#[test]
fn a_limit_counts_from_the_call_though_it_is_first_polled_later() {
    virtually(async {
        let (partly_spent, spent) =
            (time::timeout(ms(10), pending::<()>()), time::timeout(ms(5), pending::<()>()));
        time::sleep(ms(4)).await;
        let _later_with_the_same_delay = time::sleep(ms(10));
        assert!(partly_spent.await.is_err());
        assert!(spent.await.is_err());
        assert_eq!(now_ms(), 10);
    });
}

#[test]
fn a_flood_of_posts_does_not_hold_up_a_limit_that_has_passed() {
    let mut runtime = virtual_runtime(Profile::PhaseBoundary);
    let (remote, posts_run) = (runtime.remote(), Arc::new(std::sync::atomic::AtomicUsize::new(0)));
    let program = async {
        let limited = time::timeout(ms(10), pending::<()>());
        for posts_run in vec![posts_run.clone(); 100_000] {
            remote.post(move || _ = posts_run.fetch_add(1, SeqCst)).unwrap();
        }
        time::busy(ms(20));
        limited.await.unwrap_err();
    };
    runtime.block_on(program).unwrap();
    assert!(posts_run.load(SeqCst) <= 3 * 1024, "{posts_run:?}");
}

#[test]
fn a_sleep_as_a_promise_keeps_its_deadline() {
    let log = Log::default();
    let main = || {
        let earlier = time::sleep(ms(30));
        time::busy(ms(10));
        for sleep in [earlier, time::sleep(ms(5))] {
            sleep.promise().then(with!(log => move |()| log.push(time::elapsed().as_millis())));
        }
    };
    virtual_runtime(Profile::Node).run(main).unwrap();
    assert_eq!(log.take(), ["15", "30"]);
}
