//! Nothing grows without bound or starves the rest. These count bytes, wakers and polls.

use super::*;
use futures_lite::AsyncRead;
use phaseloop::net::{Server, Socket, TcpListener, TcpStream, UdpSocket};
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicUsize;
use std::task::Wake;
use support::allocator::live_bytes;

/// A waker of its own, as `FuturesUnordered` gives each future. Each holds a share of the token.
struct OwnWaker(#[expect(dead_code)] Arc<()>);

#[allow(unknown_lints, clippy::manual_noop_waker, reason = "the wakers must differ")]
impl Wake for OwnWaker {
    fn wake(self: Arc<Self>) {}
}

fn poll_with_own_waker(token: &Arc<()>, poll: impl FnOnce(&mut Context<'_>) -> bool) {
    let waker = Waker::from(Arc::new(OwnWaker(token.clone())));
    assert!(poll(&mut Context::from_waker(&waker)), "it should be pending");
}

fn counting<F: Future>(
    polls: &Rc<Cell<usize>>,
    future: F,
) -> impl Future<Output = F::Output> + use<F> {
    let (polls, mut future) = (polls.clone(), Box::pin(future));
    poll_fn(move |cx| {
        polls.set(polls.get() + 1);
        future.as_mut().poll(cx)
    })
}

async fn quiet_stream() -> (TcpStream, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (TcpStream::connect(listener.local_addr().unwrap()).await.unwrap(), listener)
}

#[test]
fn a_cancelled_wait_takes_its_waker_back() {
    run_async(|| async {
        let (token, (stream, _peer)) = (Arc::new(()), quiet_stream().await);
        let (listener, udp) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        for _ in 0..1000 {
            poll_with_own_waker(&token, |cx| pin!(stream.read_chunk()).poll(cx).is_pending());
            poll_with_own_waker(&token, |cx| pin!(listener.accept()).poll(cx).is_pending());
            poll_with_own_waker(&token, |cx| pin!(udp.recv(&mut [0])).poll(cx).is_pending());
        }
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn the_wakers_of_abandoned_poll_reads_are_bounded() {
    run_async(|| async {
        let (token, (mut stream, _peer)) = (Arc::new(()), quiet_stream().await);
        for round in 0..20_000 {
            poll_with_own_waker(&token, |cx| {
                Pin::new(&mut stream).poll_read(cx, &mut [0]).is_pending()
            });
            assert!(Arc::strong_count(&token) <= 257);
            if round % 10 == 0 {
                yield_now().await;
            }
        }
    });
}

#[test]
fn many_real_poll_reads_settle_down_and_all_hear_the_end() {
    run_async(|| async {
        let ((stream, listener), polls) = (quiet_stream().await, Rc::default());
        let stream = Rc::new(stream);
        let read = |_| {
            let stream = stream.clone();
            spawn(counting(
                &polls,
                poll_fn(move |cx| Pin::new(&mut &*stream).poll_read(cx, &mut [0])),
            ))
        };
        let readers: Vec<_> = (0..5000).map(read).collect();
        for _ in 0..100 {
            yield_now().await;
        }
        drop(listener.accept().await);
        for reader in readers {
            assert_eq!(reader.await.unwrap().unwrap(), 0);
        }
        assert!(polls.get() < 5000 * 12, "{} polls", polls.get());
    });
}

#[test]
fn tasks_that_share_a_socket_are_each_polled_twice_at_most() {
    run_async(|| async {
        let (socket, polls) = (Rc::new(UdpSocket::bind("127.0.0.1:0").unwrap()), Rc::default());
        let to = socket.local_addr().unwrap();
        let send = |_| {
            spawn(counting(&polls, with!(socket => async move { socket.send_to(b"x", to).await })))
        };
        for task in (0..10_000).map(send).collect::<Vec<_>>() {
            task.await.unwrap().unwrap();
        }
        assert!(polls.get() <= 20_000, "{} polls", polls.get());
    });
}

#[test]
fn a_long_lived_socket_keeps_nothing_of_closed_pipes_in_either_direction() {
    run_async(|| async {
        let upstream = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (hub, closed) =
            (Socket::connect(upstream.local_addr().unwrap()), Rc::new(Cell::new(0)));
        let server = Server::listen(
            "127.0.0.1:0",
            with!(closed => move |member| {
                hub.pipe(&member);
                member.pipe(&hub);
                member.on_close(with!(closed => move |_| closed.set(closed.get() + 1)));
                member.end();
            }),
        );
        let (address, before) = (server.unwrap().local_addr().unwrap(), live_bytes());
        for round in 0..1000 {
            drop(std::net::TcpStream::connect(address).unwrap());
            while closed.get() == round {
                yield_now().await;
            }
        }
        // The loop's read buffer is 64 KiB of this.
        assert!(live_bytes() - before < 80 << 10, "{} bytes", live_bytes() - before);
    });
}

#[test]
fn wakes_and_clones_on_another_thread_merge_into_one_poll() {
    run_async(|| async {
        let (polls, (give, take)) = (Rc::default(), mpsc::channel());
        spawn(counting(
            &polls,
            poll_fn(move |cx| (give.send(cx.waker().clone()), Poll::<()>::Pending).1),
        ));
        yield_now().await;
        let waker = take.recv().unwrap();
        let flood = thread::spawn(move || {
            std::iter::repeat_n(waker, 100_000).for_each(Waker::wake);
            live_bytes()
        });
        assert!(flood.join().unwrap() < 16 << 10);
        time::sleep(ms(2)).await;
        assert_eq!(polls.get(), 2);
    });
}

#[test]
fn a_finished_tasks_waker_neither_wakes_nor_counts_for_the_next_task() {
    bounded(|| {
        let polls = Rc::default();
        let stuck = block_on(async {
            let stale = spawn(poll_fn(|cx| Poll::Ready(cx.waker().clone()))).await.unwrap();
            let next = spawn(counting(&polls, pending::<()>()));
            yield_now().await;
            stale.wake_by_ref();
            next.await
        });
        assert!(matches!(stuck, Err(Error::Stuck(_))));
        assert_eq!(polls.get(), 1);
    });
}

#[test]
fn a_result_overtakes_a_backlog_of_posts_which_keep_their_order() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    let mut runtime = virtual_runtime(Profile::Node);
    let remote = runtime.remote();
    for number in 0..50_000 {
        remote.post(move || assert_eq!(RAN.fetch_add(1, SeqCst), number)).unwrap();
    }
    runtime.block_on(async { spawn_blocking(|| ()).await.unwrap() }).unwrap();
    assert_eq!((RAN.load(SeqCst), remote.backlog()), (1024, 50_000 - 1024));
    drop(remote);
    runtime.run(|| ()).unwrap();
    assert_eq!(RAN.load(SeqCst), 50_000);
}

#[test]
fn an_interval_that_is_always_late_lets_the_loop_turn() {
    let lines = logged(|log| {
        set_timeout(ms(10), log.says("timer"));
        spawn(with!(log => async move {
            let mut beat = time::interval(ms(1));
            for _ in 0..100 {
                time::busy(ms(2));
                beat.tick().await;
            }
            log.push("last tick");
        }));
    });
    assert_eq!(lines, ["timer", "last tick"]);
}

#[test]
fn memory_comes_back_after_a_burst_though_some_of_it_lives_on() {
    let burst = async {
        let (before, mut survivors, mut tasks) = (live_bytes(), Vec::new(), Vec::new());
        for number in 0..200_000 {
            tasks.push(spawn(time::sleep(ms(1 + number % 50_000))));
            set_timeout(HOURS + ms(number), || ()).clear();
            next_tick(|| ());
            set_immediate(|| ());
            if number % 1000 == 0 {
                survivors.push(spawn(time::sleep(HOURS)));
            }
        }
        let peak = live_bytes() - before;
        for task in tasks {
            task.await.unwrap();
        }
        time::sleep(ms(1)).await;
        (peak, live_bytes() - before)
    };
    const HOURS: Duration = Duration::from_secs(7200);
    let (peak, kept) = virtual_runtime(Profile::Node).block_on(burst).unwrap();
    assert!(peak > 40 << 20 && kept < 2 << 20, "{kept} bytes of {peak} are kept");
}

#[test]
fn every_abort_listener_runs_and_every_panic_is_heard() {
    let lines = logged(|log| {
        phaseloop::on_panic(with!(log => move |reason| log.push(reason)));
        let controller = AbortController::new();
        controller.signal().on_abort(|| panic!("first"));
        controller.signal().on_abort(|| panic!("second"));
        controller.signal().on_abort(log.says("third"));
        set_immediate(move || controller.abort());
    });
    assert_eq!(lines, ["third", "first", "second"]);
}

#[test]
fn a_close_listener_that_comes_late_still_runs() {
    run_async(|| async {
        let (socket, log) = (Socket::connect("not an address"), Log::default());
        let (closed, resolver) = Promise::with_resolvers();
        socket.on_close(with!(socket, log => move |_| {
            socket.on_close(move |error| { log.push(error.is_some()); resolver.resolve(()); });
        }));
        closed.await.unwrap();
        socket.on_close(with!(log => move |error| log.push(error.is_some())));
        time::sleep(ms(5)).await;
        assert_eq!(log.take(), ["true"; 2]);
    });
}

#[test]
fn a_socket_and_a_sleep_of_a_parked_loop_move_to_the_loop_that_awaits_them() {
    bounded(|| {
        let (mut parked, log) = (Runtime::builder().build().unwrap(), Log::default());
        let script = || {
            let socket = Rc::new(UdpSocket::bind("127.0.0.1:0").unwrap());
            spawn(
                with!(socket, log => async move { log.push(socket.recv(&mut [0; 8]).await.unwrap()) }),
            );
            (socket, time::sleep(ms(5)))
        };
        let (socket, sleep) = parked.enter(script).unwrap();
        let elsewhere = async {
            sleep.await;
            for bytes in ["1", "22"] {
                socket.send_to(bytes.as_bytes(), socket.local_addr().unwrap()).await.unwrap();
            }
            socket.recv(&mut [0; 8]).await.unwrap()
        };
        assert_eq!(block_on(elsewhere).unwrap(), 1);
        drop(socket);
        parked.run(|| ()).unwrap();
        assert_eq!(log.take(), ["2"]);
    });
}

#[test]
fn a_loop_that_goes_idle_after_a_burst_wakes_to_give_the_memory_back() {
    use phaseloop::observe::{Event, Now, Observer};
    static IS_FREED: AtomicBool = AtomicBool::new(false);
    struct Weigh(isize);
    impl Observer for Weigh {
        fn observe(&self, event: Event, _: Now<'_>) {
            if let Event::Sleeping = event {
                IS_FREED.store(live_bytes() - self.0 < 1 << 20, SeqCst);
            }
        }
    }
    bounded(|| {
        let burst = async {
            (0..100_000).for_each(|_| next_tick(|| ()));
            spawn_blocking(|| wait_until("it is freed", || IS_FREED.load(SeqCst))).await
        };
        let mut runtime = Runtime::builder().observer(Weigh(live_bytes())).build().unwrap();
        runtime.block_on(burst).unwrap().unwrap();
    });
}
