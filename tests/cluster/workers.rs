use phaseloop::cluster::{Cluster, Worker};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::{Clock, Reason, Runtime, set_immediate, spawn, time};
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::sync::mpsc::channel;
use std::time::Duration;
use support::{PATIENCE, bounded, run_async};

/// Tells each client the worker's number, until the cluster closes.
fn introduce(Worker { index, listener, closing, .. }: Worker) -> Result<(), Reason> {
    spawn(closing.guard(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.write_all(&[index as u8]).await.unwrap();
        }
    }));
    Ok(())
}

#[test]
fn every_worker_serves_the_one_port_until_one_close_ends_them_all() {
    run_async(async || {
        let cluster = Cluster::builder().workers(3).listen("127.0.0.1:0", introduce).unwrap();
        let mut met = BTreeSet::new();
        while met.len() < 3 {
            let stream = TcpStream::connect(cluster.local_addr().unwrap()).await.unwrap();
            met.extend(stream.read_chunk().await.unwrap().unwrap());
        }
        assert_eq!(met, [0, 1, 2].into());
        cluster.close();
        cluster.closed().await.unwrap();
    });
}

#[test]
fn by_default_each_core_has_a_worker_and_an_early_close_reaches_them_all() {
    run_async(async || {
        let (report, started) = channel();
        let script = move |worker: Worker| report.send(worker.index).map(|()| introduce(worker))?;
        let cluster = Cluster::listen("127.0.0.1:0", script).unwrap();
        cluster.close();
        cluster.closed().await.unwrap();
        let cores = std::thread::available_parallelism().unwrap().get();
        assert_eq!((cluster.workers(), started.try_iter().count()), (cores, cores));
    });
}

#[test]
fn a_failure_closes_the_others_and_names_its_worker() {
    type Script = fn(&Worker) -> Result<(), Reason>;
    let failures: [(Script, _); 3] = [
        (|_| Err(Reason::msg("no database")), "worker 1 failed: no database"),
        (|worker| panic!("in {}", worker.index), "worker 1 panicked: in 1"),
        (
            |_| {
                set_immediate(|| panic!("later"));
                Ok(())
            },
            "worker 1 panicked: later",
        ),
    ];
    for (fail, expected) in failures {
        run_async(async move || {
            let script = move |worker: Worker| {
                if worker.index == 1 { fail(&worker) } else { introduce(worker) }
            };
            let cluster = Cluster::builder().workers(3).listen("127.0.0.1:0", script).unwrap();
            assert_eq!(cluster.closed().await.unwrap_err().to_string(), expected);
        });
    }
}

#[test]
fn a_failure_that_nobody_handles_fails_the_run() {
    bounded(|| {
        let run = phaseloop::run(|| {
            Cluster::listen("127.0.0.1:0", |_| Err(Reason::msg("no database"))).unwrap();
        });
        assert!(run.unwrap_err().to_string().contains("failed: no database"));
    });
}

#[test]
fn a_second_cluster_cannot_join_the_port_and_no_workers_is_an_error() {
    run_async(async || {
        let first = Cluster::listen("127.0.0.1:0", introduce).unwrap();
        let address = first.local_addr().unwrap();
        let refusal = Cluster::listen(address, introduce).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::AddrInUse);
        assert_eq!(refusal.to_string(), TcpListener::bind(address).unwrap_err().to_string());
        let empty = Cluster::builder().workers(0).listen("127.0.0.1:0", introduce);
        assert_eq!(empty.unwrap_err().kind(), ErrorKind::InvalidInput);
    });
}

#[test]
fn workers_close_when_the_runtime_that_started_them_is_dropped() {
    let (report, closed) = channel();
    let script = move |worker: Worker| {
        let report = report.clone();
        worker.closing.on_abort(move || report.send(()).unwrap());
        introduce(worker)
    };
    let start = async { Cluster::builder().workers(1).listen("127.0.0.1:0", script).unwrap() };
    let _handle = phaseloop::block_on(start).unwrap();
    closed.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn workers_take_their_runtimes_settings() {
    run_async(async || {
        let builder = Cluster::builder().runtime(|| Runtime::builder().clock(Clock::Virtual));
        let script = |_| {
            time::busy(Duration::from_secs(3600));
            Ok(())
        };
        builder.listen("127.0.0.1:0", script).unwrap().closed().await.unwrap();
    });
}

#[test]
#[cfg(all(target_os = "linux", feature = "http"))]
fn a_successor_listens_before_the_old_cluster_closes_and_no_request_is_lost() {
    use phaseloop::http::{Response, Server};
    use support::client::{Client, get};

    let start = |address, name: &'static str| {
        let builder =
            Cluster::builder().workers(2).options(phaseloop::net::Options::new().reuse_port(true));
        builder.listen(address, move |Worker { listener, closing, .. }| {
            let server =
                Server::builder().serve(listener, async move |_| Ok(Response::new(name.into())))?;
            closing.on_abort(move || server.close());
            Ok(())
        })
    };
    run_async(async move || {
        let old = start(([127, 0, 0, 1], 0).into(), "old").unwrap();
        let address: std::net::SocketAddr = old.local_addr().unwrap();
        let new = start(address, "new").unwrap();
        let mut clients: Vec<_> = (0..100).map(|_| Client::connect(address)).collect();
        clients.iter_mut().for_each(|client| _ = client.send(get("/")));
        old.close();
        old.closed().await.unwrap();
        let names: BTreeSet<_> = clients.iter_mut().map(|client| client.reply().body).collect();
        assert_eq!(names, [b"new".to_vec(), b"old".to_vec()].into());
        assert_eq!(Client::connect(address).send(get("/")).reply().text(), "new");
        new.close();
    });
}

#[test]
fn a_close_that_runs_out_of_time_names_what_holds_each_worker() {
    run_async(async || {
        let (release, gate) = channel::<()>();
        let (gate, (started, has_started)) = (std::sync::Mutex::new(gate), channel());
        let script = move |worker: Worker| {
            started.send(())?;
            match worker.index {
                0 => spawn(std::future::pending::<()>()).set_ref(true),
                1 => drop(spawn(async move { worker.listener.accept().await })),
                _ => drop(gate.lock().unwrap().recv()),
            }
            Ok(())
        };
        let builder = Cluster::builder().workers(3).close_timeout(Duration::from_millis(50));
        let cluster = builder.listen("127.0.0.1:0", script).unwrap();
        has_started.iter().take(3).count();
        cluster.close();
        let error = cluster.closed().await.unwrap_err().to_string();
        for expected in [
            format!("did not close in 50ms: worker 0 is held by the task spawned at {}", file!()),
            "worker 1 is held by a socket".to_owned(),
            "worker 2 is stuck in a callback".to_owned(),
        ] {
            assert!(error.contains(&expected), "{error}");
        }
        drop(release);
    });
}
