//! Each side uses the other's API, on one thread.

use super::*;
use phaseloop::cluster::Cluster;
use phaseloop::observe::{Event, Now, Observer};

#[test]
fn tokios_tasks_run_in_the_poll_phase_of_the_loops_thread_and_may_use_its_api() {
    run_with_tokio(|| async {
        let (address, thread) = (echo_server(), std::thread::current().id());
        let task = tokio::spawn(async move {
            let mut client = tokio::net::TcpStream::connect(address).await.unwrap();
            for byte in 0..=255 {
                client.write_u8(byte).await.unwrap();
                assert_eq!(client.read_u8().await.unwrap(), byte);
            }
            time::sleep(ms(2)).await;
            phaseloop::yield_now().await;
            let sum = phaseloop::spawn_blocking(|| 1).await.unwrap();
            let local = spawn(async { *Rc::new(2) }).into_send();
            (sum + local.await.unwrap(), current_phase(), std::thread::current().id())
        });
        assert_eq!(task.await.unwrap(), (3, Phase::Poll, thread));
    });
}

#[test]
fn a_callback_that_a_tokio_task_queues_ends_the_sleep() {
    run_with_tokio(|| async {
        let queue: [fn(oneshot::Sender<()>); 3] = [
            |done| drop(set_immediate(move || done.send(()).unwrap())),
            |done| drop(set_timeout(ms(1), move || done.send(()).unwrap())),
            |done| phaseloop::next_tick(move || done.send(()).unwrap()),
        ];
        for queue in queue {
            let (done, heard) = oneshot::channel();
            tokio::spawn(async move { queue(done) });
            heard.await.unwrap();
        }
    });
}

#[test]
fn more_sockets_than_one_poll_can_report_are_all_served() {
    run_with_tokio(|| async {
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let sockets = (0..1100).map_while(|_| net::UdpSocket::bind("127.0.0.1:0").ok());
        let receive = |socket: net::UdpSocket| {
            sender.send_to(b"x", socket.local_addr().unwrap()).unwrap();
            spawn(async move { socket.recv(&mut [0]).await.unwrap() })
        };
        for task in sockets.map(receive).collect::<Vec<_>>() {
            assert_eq!(task.await.unwrap(), 1);
        }
    });
}

/// Logs the sleeps, and counts the turns.
struct Watch(Log, Rc<Cell<usize>>);

impl Observer for Watch {
    fn observe(&self, event: Event, _: Now<'_>) {
        match event {
            Event::Sleeping => self.0.push("asleep"),
            Event::Woke => self.0.push("awake"),
            Event::TurnBegan => self.1.set(self.1.get() + 1),
            _ => {}
        }
    }
}

#[test]
fn tokios_tasks_are_awake_time_and_an_idle_loop_does_not_turn() {
    thread_local!(static LOG: Log = Log::default());
    bounded(|| {
        let (log, turns) = (LOG.with(Log::clone), Rc::new(Cell::new(0)));
        let builder = Runtime::builder().tokio().observer(Watch(log.clone(), turns.clone()));
        let task = async {
            tokio::time::sleep(ms(150)).await;
            LOG.with(|log| log.push("task"));
            time::sleep(ms(150)).await;
        };
        builder.build().unwrap().block_on(async { tokio::spawn(task).await }).unwrap().unwrap();
        let lines = log.take();
        let (before, _) = lines.split_at(lines.iter().position(|line| line == "task").unwrap());
        assert!(before.len() >= 2 && before.chunks(2).all(|pair| pair == ["asleep", "awake"]));
        assert!(turns.get() < 20, "{} turns", turns.get());
    });
}

#[test]
fn each_worker_of_a_cluster_has_a_tokio_of_its_own() {
    run_with_tokio(|| async {
        let (report, mut reports) = mpsc::unbounded_channel();
        let builder = Cluster::builder().workers(3).runtime(|| Runtime::builder().tokio());
        let cluster = builder.listen("127.0.0.1:0", move |worker| {
            let (report, thread) = (report.clone(), std::thread::current().id());
            let ran_on = tokio::spawn(async { std::thread::current().id() });
            spawn(async move { report.send((worker.index, ran_on.await.unwrap() == thread)) });
            Ok(())
        });
        let mut all = Vec::new();
        while all.len() < 3 {
            all.push(reports.recv().await.unwrap());
        }
        all.sort_unstable();
        assert_eq!(all, [(0, true), (1, true), (2, true)]);
        cluster.unwrap().closed().await.unwrap();
    });
}
