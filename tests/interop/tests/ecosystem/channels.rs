//! Channels and locks that need no particular runtime.

use super::*;

#[test]
fn a_oneshot_delivers_or_says_that_its_sender_is_gone() {
    run_async(|| async {
        let (sender, receiver) = futures::channel::oneshot::channel();
        phaseloop::set_immediate(|| sender.send(Rc::new(7)).unwrap());
        assert_eq!(*receiver.await.unwrap(), 7);
        let (sender, receiver) = futures::channel::oneshot::channel::<()>();
        phaseloop::set_immediate(|| drop(sender));
        assert!(receiver.await.is_err());
    });
}

#[test]
fn a_bounded_channel_holds_its_sender_back_and_an_unbounded_one_does_not() {
    run_async(|| async {
        for ((sender, receiver), queued) in
            [(async_channel::bounded(2), 2), (async_channel::unbounded(), 1000)]
        {
            spawn(async move {
                for number in 0..1000 {
                    sender.send(number).await.unwrap();
                }
            });
            yield_now().await;
            assert_eq!(receiver.len(), queued);
            assert_eq!(receiver.collect::<Vec<_>>().await, (0..1000).collect::<Vec<_>>());
        }
    });
}

#[test]
fn two_tasks_that_talk_without_end_starve_no_timer() {
    run_async(|| async {
        let (sender, receiver) = async_channel::bounded(1);
        spawn(async move { while sender.send(()).await.is_ok() {} });
        spawn(async move { while receiver.recv().await.is_ok() {} });
        time::sleep(ms(5)).await;
    });
}

#[test]
fn a_semaphore_lets_so_many_in_at_a_time() {
    let finished_at = virtual_runtime(Profile::Node).block_on(async {
        let permits = Rc::new(async_lock::Semaphore::new(2));
        let work = |_| {
            spawn(with!(permits => async move {
                let _permit = permits.acquire().await;
                time::sleep(ms(10)).await;
                time::elapsed()
            }))
        };
        futures::future::try_join_all((0..5).map(work)).await.unwrap()
    });
    // It does not promise which waiter is next.
    let mut finished_at = finished_at.unwrap();
    finished_at.sort();
    assert_eq!(finished_at, [10, 10, 20, 20, 30].map(ms));
}

#[test]
fn a_notify_wakes_as_many_as_it_is_told_to() {
    run_async(|| async {
        let event = event_listener::Event::new();
        let waiters = [(); 3].map(|()| spawn(event.listen()));
        event.notify(2);
        yield_now().await;
        assert_eq!(waiters.each_ref().map(|waiter| waiter.is_finished()), [true, true, false]);
    });
}

#[test]
fn tokios_channels_work_across_threads() {
    run_async(|| async {
        let (requests, mut inbox) =
            tokio::sync::mpsc::channel::<(u32, tokio::sync::oneshot::Sender<u32>)>(1);
        let other_loop = std::thread::spawn(move || {
            phaseloop::block_on(async {
                while let Some((number, reply)) = inbox.recv().await {
                    reply.send(number * 2).unwrap();
                }
            })
        });
        for number in 0..500 {
            let (reply, answer) = tokio::sync::oneshot::channel();
            requests.send((number, reply)).await.unwrap();
            assert_eq!(answer.await.unwrap(), number * 2);
        }
        drop(requests);
        other_loop.join().unwrap().unwrap();
    });
}

#[test]
fn a_task_that_waits_on_a_foreign_waker_keeps_run_alive() {
    each_profile(|mut runtime, log| {
        let (sender, receiver) = async_channel::bounded(1);
        let hear = with!(log => async move { log.push(receiver.recv().await.unwrap()) });
        assert!(runtime.enter(|| spawn(hear)).unwrap().has_ref());
        std::thread::spawn(move || (std::thread::sleep(ms(20)), sender.send_blocking("heard")));
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["heard"]);
    });
}
