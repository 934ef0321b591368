//! Busy work on either side does not starve the other.

use super::*;

/// Needs every way in which the loop can be woken.
async fn use_the_loop() {
    time::sleep(ms(2)).await;
    phaseloop::spawn_blocking(|| ()).await.unwrap();
    let client = net::TcpStream::connect(echo_server()).await.unwrap();
    client.write_all(b"x").await.unwrap();
    assert_eq!(client.read_chunk().await.unwrap().unwrap(), b"x");
    tokio::spawn(async { phaseloop::yield_now().await }).await.unwrap();
}

async fn use_tokio() {
    tokio::time::sleep(ms(2)).await;
    let mut client = tokio::net::TcpStream::connect(echo_server()).await.unwrap();
    tokio::spawn(async move { client.write_u8(7).await.and(client.read_u8().await) })
        .await
        .unwrap()
        .unwrap();
}

async fn spin_on_a_channel() {
    let (sender, mut receiver) = mpsc::channel(1);
    while sender.send(()).await.is_ok() {
        receiver.recv().await;
    }
}

#[test]
fn tokio_tasks_that_never_rest_do_not_starve_the_loop() {
    run_with_tokio(|| async {
        tokio::spawn(spin_on_a_channel());
        tokio::spawn(std::future::poll_fn(|cx| {
            cx.waker().wake_by_ref();
            std::task::Poll::<()>::Pending
        }));
        use_the_loop().await;
    });
}

#[test]
fn a_loop_that_never_sleeps_does_not_starve_tokio() {
    run_with_tokio(|| async {
        phaseloop::on_idle(|_| ());
        use_tokio().await;
    });
}

#[test]
fn a_task_of_ours_on_an_always_ready_tokio_channel_starves_neither() {
    run_with_tokio(|| async {
        spawn(spin_on_a_channel());
        use_tokio().await;
        use_the_loop().await;
    });
}

#[test]
fn a_run_ends_when_a_busy_tokio_task_takes_away_its_last_work() {
    bounded(|| {
        let ended = with_tokio().run(|| {
            let socket = net::UdpSocket::bind("127.0.0.1:0").unwrap();
            tokio::spawn(async {
                tokio::time::sleep(ms(5)).await;
                tokio::spawn(spin_on_a_channel());
                drop(socket);
            });
        });
        assert!(ended.is_ok());
    });
}

#[test]
fn each_side_runs_all_its_ready_tasks_in_a_turn() {
    static THEIRS: AtomicUsize = AtomicUsize::new(0);
    run_with_tokio(|| async {
        let count = || _ = THEIRS.fetch_add(1, SeqCst);
        let tokio = tokio::runtime::Handle::current();
        for round in 1..=4 {
            let spawn_all = || (0..5000).for_each(|_| drop(tokio.spawn(async move { count() })));
            // The tasks that another thread starts wait in a queue of their own.
            if round % 2 == 0 {
                spawn_all()
            } else {
                std::thread::scope(|it| _ = it.spawn(spawn_all))
            }
            phaseloop::yield_now().await;
            assert_eq!(THEIRS.load(SeqCst), round * 5000);
        }
    });
}

#[test]
fn one_tasks_use_of_tokios_budget_costs_no_other_task_or_callback_its_place() {
    let ready_operations = |count| {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        (0..count).for_each(|it| sender.send(it).unwrap());
        async move {
            for _ in 0..count {
                receiver.recv().await;
            }
        }
    };
    run_with_tokio(move || async move {
        let log = Log::default();
        for number in 0..20 {
            spawn(with!(log => async move { (ready_operations(100).await, log.push(number)) }));
            phaseloop::queue_microtask(move || {
                futures::FutureExt::now_or_never(ready_operations(1000)).unwrap();
            });
        }
        phaseloop::Promise::resolve(()).await.unwrap();
        assert_eq!(log.take(), Vec::from_iter((0..20).map(|it| it.to_string())));
    });
}

/// How many of `calls` time out, when each is answered at once and the thread is then held past the
/// limit. Each answer comes by a socket, and passes through `hops` tasks of tokio's.
async fn late_calls<F: Future<Output = bool> + 'static>(
    (calls, hops): (usize, usize),
    is_late: impl Fn(oneshot::Receiver<u8>) -> F,
) -> usize {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (mut peers, mut answers) = (Vec::new(), Vec::new());
    for _ in 0..calls {
        let mut ours =
            tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        peers.push(listener.accept().unwrap().0);
        let (sender, mut answer) = oneshot::channel();
        tokio::spawn(async move { sender.send(ours.read_u8().await.unwrap()) });
        for _ in 1..hops {
            let (sender, next) = oneshot::channel();
            let earlier = std::mem::replace(&mut answer, next);
            tokio::spawn(async move { sender.send(earlier.await.unwrap()) });
        }
        answers.push(answer);
    }
    phaseloop::yield_now().await;
    let callers = Vec::from_iter(answers.into_iter().map(|it| {
        phaseloop::Promise::from_async({
            let is_late = is_late(it);
            async { Ok(is_late.await) }
        })
    }));
    peers.iter_mut().for_each(|peer| std::io::Write::write_all(peer, b"!").unwrap());
    std::thread::sleep(ms(50));
    phaseloop::Promise::all(callers).await.unwrap().into_iter().filter(|&late| late).count()
}

#[test]
fn an_answer_that_came_in_time_wins_through_tokios_tasks() {
    run_with_tokio(|| async {
        let ours = |answer| async { time::timeout(ms(10), answer).await.is_err() };
        let theirs = |answer| async { tokio::time::timeout(ms(10), answer).await.is_err() };
        assert_eq!(late_calls((100, 1), ours).await, 0);
        assert_eq!(late_calls((100, 6), ours).await, 0);
        assert_eq!(late_calls((100, 1), theirs).await, 0);
    });
}
