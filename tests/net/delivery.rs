//! Nothing is lost to a close, a timeout or a full backlog.

use super::*;
#[cfg(unix)]
use phaseloop::net::UnixListener;
use phaseloop::{Promise, spawn_blocking};
use socket2::SockRef;
use std::time::Instant;

/// Serves one connection, and fulfils with how it closed.
fn serve_and_watch(on_socket: impl FnOnce(&Socket) + 'static) -> (SocketAddr, Promise<String>) {
    let (closed, resolver) = Promise::with_resolvers();
    let address = serve_one(move |socket| {
        socket.on_close(move |error| resolver.resolve(format!("{:?}", error.map(io::Error::kind))));
        on_socket(&socket);
    });
    (address, closed)
}

/// Takes too little for the kernel to ask for more, for `duration`, and then all the rest.
fn read_slowly(mut stream: &StdStream, duration: std::time::Duration) -> usize {
    let (began, mut got) = (Instant::now(), 0);
    while began.elapsed() < duration {
        got += stream.read(&mut [0; 16 << 10]).unwrap();
        thread::sleep(ms(40));
    }
    got + read_all(stream).len()
}

#[test]
fn destroy_soon_delivers_to_a_peer_that_keeps_sending() {
    const SIZE: usize = 6 << 20;
    run_async(async || {
        let (address, closed) = serve_and_watch(|socket| {
            socket.write(vec![7; SIZE]);
            socket.destroy_soon();
        });
        let got = spawn_blocking(move || {
            let (mut peer, mut got) = (StdStream::connect(address).unwrap(), 0);
            while let Ok(count @ 1..) = peer.read(&mut [0; 1 << 16]) {
                got += count;
                let _ = peer.write(b"thanks");
                thread::sleep(ms(1));
            }
            got
        });
        assert_eq!((got.await.unwrap(), closed.await.unwrap()), (SIZE, "None".into()));
    });
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not tell whether the peer takes anything")]
fn destroy_soon_gives_up_on_a_peer_that_takes_nothing() {
    let mut runtime = virtual_runtime(Profile::Node);
    let (socket, peer) = connected_pair(&mut runtime);
    SockRef::from(&peer).set_recv_buffer_size(4096).unwrap();
    let log = Log::default();
    let script = || {
        socket.write(vec![7; 512 << 10]);
        assert_eq!(socket.queued_bytes(), 0);
        socket
            .on_close(with!(log => move |error| log.push(format!("{:?}", error.unwrap().kind()))));
        socket.destroy_soon();
    };
    runtime.run(script).unwrap();
    assert_eq!(log.take(), ["TimedOut"]);
}

#[test]
#[cfg_attr(wine, ignore = "Wine hides a slow reader behind megabytes of send queue")]
#[cfg_attr(unix, ignore = "slow: it waits out real timeouts")]
fn a_slow_reader_is_not_idle_and_nor_is_the_source_that_waits_for_it() {
    let limit = ms(1500);
    run_async(async move || {
        let (source, source_closed) = serve_and_watch(move |source| {
            source.set_idle_timeout(Some(limit));
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let destination = Socket::connect(listener.local_addr().unwrap());
            destination.set_idle_timeout(Some(limit));
            source.pipe(&destination);
            destination.pipe(source);
            thread::spawn(move || {
                let (mut reader, _) = listener.accept().unwrap();
                let got = read_slowly(&reader, limit * 2);
                reader.write_all(got.to_string().as_bytes()).unwrap();
            });
        });
        let answer = spawn_blocking(move || {
            let mut sender = StdStream::connect(source).unwrap();
            sender.write_all(&big_message()).unwrap();
            sender.shutdown(Shutdown::Write).unwrap();
            read_all(&sender)
        });
        assert_eq!(answer.await.unwrap(), big_message().len().to_string().as_bytes());
        assert_eq!(source_closed.await.unwrap(), "None");
    });
}

#[test]
fn an_echo_whose_peer_only_sends_is_idle() {
    run_async(async || {
        let (address, closed) = serve_and_watch(|socket| {
            socket.set_idle_timeout(Some(ms(100)));
            socket.pipe(socket);
        });
        let peer = TcpStream::connect(address).await.unwrap();
        while peer.write_all(&[0; 1 << 16]).await.is_ok() {}
        assert_eq!(closed.await.unwrap(), "Some(TimedOut)");
    });
}

#[test]
fn bytes_that_came_while_the_loop_was_busy_beat_the_idle_timeout() {
    let mut runtime = virtual_runtime(Profile::Node);
    let ((socket, mut peer), log) = (connected_pair(&mut runtime), Log::default());
    let script = || {
        socket.set_idle_timeout(Some(ms(100)));
        socket.on_data(with!(log => move |_, _| log.push("data")));
        log_close(&socket, &log);
        set_immediate(move || {
            peer.write_all(b"in time").unwrap();
            time::busy(ms(200));
            set_timeout(ms(1000), move || drop(peer));
        });
    };
    runtime.run(script).unwrap();
    assert_eq!(log.take(), ["data", "error"]);
}

#[test]
#[cfg_attr(windows, ignore = "Windows may drop a client that has reset before the accept")]
fn the_peers_address_outlives_a_reset_in_both_styles() {
    let connect_and_reset = |address| {
        let peer = StdStream::connect(address).unwrap();
        (peer.local_addr().unwrap(), reset(peer)).0
    };
    run_async(async move || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = connect_and_reset(listener.local_addr().unwrap());
        assert_eq!(listener.accept().await.unwrap().0.peer_addr().unwrap(), peer);

        let (seen, resolver) = Promise::with_resolvers();
        let peer =
            connect_and_reset(serve_one(move |socket| resolver.resolve(socket.peer_addr().ok())));
        assert_eq!(seen.await.unwrap(), Some(peer));
    });
}

#[test]
fn a_client_that_resets_in_the_backlog_does_not_fail_the_listener() {
    run_async(async || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = || StdStream::connect(listener.local_addr().unwrap()).unwrap();
        reset(connect());
        let next = connect();
        while listener.accept().await.unwrap().1 != next.local_addr().unwrap() {}
    });
}

#[test]
#[cfg_attr(wine, ignore = "Wine reports no end behind unread bytes")]
fn clones_share_a_connection_and_see_its_queues_and_its_end_behind_unread_bytes() {
    run_async(async || {
        let (near, far) = stream_pair().await;
        let clone = near.clone();
        near.write_all(b"unread").await.unwrap();
        drop(near);
        if cfg!(windows) {
            assert_eq!(kind(&clone.send_queue_size()), "Unsupported");
        } else {
            // macOS counts these bytes as the peer's already.
            assert!(clone.send_queue_size().unwrap() >= 6 || cfg!(target_vendor = "apple"));
        }
        let mut hang_up = std::future::poll_fn(|cx| far.poll_hang_up(cx));
        assert!(time::timeout(ms(20), &mut hang_up).await.is_err());
        drop(clone);
        hang_up.await.unwrap();
        assert_eq!(far.receive_queue_size().unwrap(), 6);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_silent_address_is_not_waited_for() {
    run_async(async || {
        // A listener whose backlog is full ignores further attempts.
        let silent = TcpListener::bind_with("127.0.0.1:0", &Options::new().backlog(0)).unwrap();
        let (quiet, working) =
            (silent.local_addr().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let _filler = StdStream::connect(quiet).unwrap();
        let ((_kept, refusing), good) = (refusing_address(), working.local_addr().unwrap());
        let stream = TcpStream::connect(&[quiet, refusing, good][..]).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), good);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn connecting_waits_for_room_in_a_unix_backlog() {
    use phaseloop::net::UnixStream;
    use socket2::{Domain, SockAddr, Type};
    run_async(async || {
        let folder = tempfile::tempdir().unwrap();
        let (path, log) = (folder.path().join("socket"), Log::default());
        let raw = socket2::Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
        raw.bind(&SockAddr::unix(&path).unwrap()).and_then(|()| raw.listen(0)).unwrap();
        let listener = UnixListener::from_std(raw.into()).unwrap();
        let awaited: Vec<_> = (0..3).map(|_| spawn(UnixStream::connect(path.clone()))).collect();
        log_close(&Socket::connect_unix(&path), &log);
        time::sleep(ms(20)).await;
        let mut accepted = Vec::new();
        while accepted.len() < 4 {
            assert_eq!(log.take(), [""; 0]);
            accepted.push(listener.accept().await.unwrap());
        }
        for connecting in awaited {
            connecting.await.unwrap().unwrap();
        }
    });
}

#[test]
#[cfg(unix)] // It needs Unix sockets.
fn closing_a_unix_listener_spares_its_successors_file() {
    run_async(async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let first = Server::listen_unix(&path, drop).unwrap();
        std::fs::remove_file(&path).unwrap();
        let second = UnixListener::bind(&path).unwrap();
        std::fs::remove_file(&path).unwrap();
        let third = UnixListener::bind(&path).unwrap();
        first.close();
        drop(second);
        assert!(path.exists());
        drop(third);
        assert!(!path.exists());
    });
}

#[test]
#[cfg(unix)] // socket2 cannot read the time back on Windows.
fn the_keepalive_time_is_clamped_at_both_ends() {
    for (asked, seconds) in [(ms(1), 1), (std::time::Duration::MAX, 32_767)] {
        let listener =
            TcpListener::bind_with("127.0.0.1:0", &Options::new().keepalive(asked)).unwrap();
        assert_eq!(SockRef::from(&listener).tcp_keepalive_time().unwrap().as_secs(), seconds);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn reading_goes_on_past_an_urgent_mark_in_both_styles() {
    let connect_and_send = |address| {
        let mut peer = StdStream::connect(address).unwrap();
        peer.set_nodelay(true).unwrap();
        peer.write_all(b"abc").unwrap();
        SockRef::from(&peer).send_out_of_band(b"!").unwrap();
        peer.write_all(b"def").unwrap();
        peer
    };
    run_async(async move || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (_peer, mut got) = (connect_and_send(listener.local_addr().unwrap()), [0; 100]);
        let (mut stream, _) = listener.accept().await.unwrap();
        let first = stream.read(&mut got).await.unwrap();
        stream.read_exact(&mut got[first..6]).await.unwrap();
        assert_eq!(&got[..6], b"abcdef");

        let (address, closed) = serve_and_watch(|socket| {
            socket.on_data(|socket, bytes| _ = bytes.ends_with(b"def").then(|| socket.destroy()));
        });
        let _peer = connect_and_send(address);
        assert_eq!(closed.await.unwrap(), "None");
    });
}

/// A stream that has written `sent`, most of which its peer's kernel has not taken, and has unread input.
#[cfg(unix)]
async fn stream_with_a_backlog(sent: &[u8]) -> (TcpStream, StdStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    peer.set_recv_buffer_size(4096).unwrap();
    peer.connect(&listener.local_addr().unwrap().into()).unwrap();
    peer.send(b"never read").unwrap();
    let (stream, _) = listener.accept().await.unwrap();
    socket2::SockRef::from(&stream).set_send_buffer_size(200_000).unwrap();
    stream.write_all(sent).await.unwrap();
    (stream, peer.into())
}

#[test]
#[cfg(unix)] // Windows does not tell what the kernel still holds.
fn a_dropped_stream_delivers_what_was_written_though_its_peer_goes_on_sending() {
    each_profile(|mut runtime, _| {
        let sent = noise(60_000);
        let mut peer = runtime.block_on(async { stream_with_a_backlog(&sent).await.1 }).unwrap();
        let client = thread::spawn(move || (peer.write_all(b"more").unwrap(), read_all(&peer)).1);
        runtime.run(|| ()).unwrap();
        assert!(client.join().unwrap() == sent);
    });
}

#[test]
#[cfg(unix)]
fn a_stream_that_was_cut_or_given_up_or_handed_on_does_not_linger() {
    run_async(|| async {
        let (cut, _peer) = stream_with_a_backlog(&noise(60_000)).await;
        socket2::SockRef::from(&cut).set_linger(Some(ms(0))).unwrap();
        let (stalled, _peer) = stream_with_a_backlog(&noise(60_000)).await;
        time::timeout(ms(20), stalled.write_all(&big_message())).await.unwrap_err();
        let (shared, _peer) = stream_with_a_backlog(&noise(60_000)).await;
        let mut handed_on = shared.clone().into_std().unwrap();
        drop((cut, stalled, shared));
        handed_on.write_all(b"still open").unwrap();
        assert_eq!(phaseloop::observe::references(), Vec::<String>::new());
    });
}
