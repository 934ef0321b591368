//! Streams and listeners to await.

use super::*;
#[cfg(unix)]
use phaseloop::net::{UnixListener, UnixStream};

async fn tcp_pair(host: &str) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind((host, 0)).unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (server, peer) = listener.accept().await.unwrap();
    assert_eq!((peer, peer), (client.local_addr().unwrap(), server.peer_addr().unwrap()));
    (client, server)
}

#[test]
fn one_task_writes_while_another_reads_over_ipv4_and_ipv6() {
    run_async(|| async {
        for host in ["127.0.0.1", "::1"] {
            let (client, server) = tcp_pair(host).await;
            spawn(async move { futures_lite::io::copy(&server, &server).await });
            let client = Rc::new(client);
            spawn(with!(client => async move {
                client.write_all(&big_message()).await?;
                (&*client).close().await
            }));
            let mut echoed = Vec::new();
            while let Some(chunk) = client.read_chunk().await.unwrap() {
                echoed.extend(chunk);
            }
            assert!(echoed == big_message());
        }
    });
}

#[test]
fn data_and_end_that_share_one_event_both_arrive() {
    run_async(|| async {
        let (client, server) = tcp_pair("127.0.0.1").await;
        client.write_all(b"last").await.unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(server.read_chunk().await.unwrap().unwrap(), b"last");
        assert_eq!(server.read_chunk().await.unwrap(), None);
        server.write_all(b"still writable").await.unwrap();
        assert_eq!(kind(&client.write_all(b"x").await), "BrokenPipe");
    });
}

#[test]
fn a_reset_is_an_error_and_not_an_end() {
    run_async(|| async {
        let (client, server) = tcp_pair("127.0.0.1").await;
        reset(client.into_std().unwrap());
        assert_eq!(kind(&server.read_chunk().await), "ConnectionReset");
        assert_eq!(kind(&TcpStream::connect(refusing_address().1).await), "ConnectionRefused");
    });
}

#[test]
fn a_vectored_write_takes_more_buffers_than_one_system_call_does() {
    run_async(|| async {
        let (mut one, mut other) = stream_pair().await;
        let slices = vec![io::IoSlice::new(b"ab"); 3000];
        let written = one.write_vectored(&slices).await.unwrap();
        drop(one);
        let mut text = String::new();
        other.read_to_string(&mut text).await.unwrap();
        assert!(written > 2 && text == "ab".repeat(written / 2));
    });
}

#[test]
fn a_stream_that_is_always_ready_gets_32_reads_a_turn() {
    run_async(|| async {
        let (one, mut other) = stream_pair().await;
        one.write_all(&[0; 100]).await.unwrap();
        let turns = Rc::new(Cell::new(0));
        phaseloop::on_prepare(with!(turns => move |_| turns.set(turns.get() + 1)));
        let mut turn_of_each_read = Vec::new();
        for _ in 0..100 {
            other.read_exact(&mut [0]).await.unwrap();
            turn_of_each_read.push(turns.get());
        }
        let per_turn: Vec<_> = turn_of_each_read.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
        assert_eq!(per_turn, [32, 32, 32, 4]);
    });
}

#[test]
#[cfg(unix)] // It needs Unix sockets.
fn several_tasks_may_accept_on_one_unix_listener() {
    run_async(|| async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shared.sock");
        let listener = Rc::new(UnixListener::bind(&path).unwrap());
        let acceptors =
            [(); 3].map(|()| spawn(with!(listener => async move { listener.accept().await })));
        phaseloop::yield_now().await;
        for _ in 0..3 {
            UnixStream::connect(&path).await.unwrap();
        }
        for acceptor in acceptors {
            acceptor.await.unwrap().unwrap();
        }
        drop(listener);
        assert!(!path.exists());
    });
}

#[test]
fn sockets_pass_to_and_from_std_and_outlive_a_loop() {
    bounded(|| {
        let listener =
            TcpListener::from_std(std::net::TcpListener::bind("127.0.0.1:0").unwrap()).unwrap();
        let client =
            TcpStream::from_std(StdStream::connect(listener.local_addr().unwrap()).unwrap())
                .unwrap();
        let (server, _) = phaseloop::block_on(listener.accept()).unwrap().unwrap();
        thread::spawn(move || phaseloop::block_on(server.write_all(b"moved")))
            .join()
            .unwrap()
            .unwrap()
            .unwrap();
        assert_eq!(read_all(&client.into_std().unwrap()), b"moved");
        listener.into_std().unwrap().local_addr().unwrap();
    });
}

#[test]
fn an_open_socket_keeps_the_loop_alive_until_it_is_dropped_on_any_thread() {
    each_profile(|mut runtime, _| {
        let listener = runtime.enter(|| TcpListener::bind("127.0.0.1:0")).unwrap().unwrap();
        assert!(runtime.turn(Wait::No).unwrap());
        thread::spawn(move || drop(listener));
        runtime.run(|| ()).unwrap();
    });
}

#[test]
fn set_ref_needs_no_loop_and_holds_on_the_one_that_is_joined() {
    each_profile(|mut runtime, _| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_ref(false);
        assert!(runtime.block_on(listener.accept()).is_err());
    });
}

#[test]
fn try_accept_takes_what_the_loop_has_not_seen_and_a_reset_breaks_it() {
    support::run_async(async || {
        let listener = phaseloop::net::TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(listener.try_accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let mut accepted = None;
        support::wait_until("it is in the backlog", || {
            accepted = listener.try_accept().ok();
            accepted.is_some()
        });
        let (stream, peer) = accepted.unwrap();
        assert_eq!((peer, stream.is_broken()), (client.local_addr().unwrap(), false));
        socket2::SockRef::from(&client).set_linger(Some(ms(0))).unwrap();
        drop(client);
        support::wait_until("it is broken", || stream.is_broken());
    });
}
