//! The write queue, write callbacks, failures and the idle timeout of Node-style sockets.

use super::*;

fn logs(log: &Log, name: &'static str) -> impl FnOnce(io::Result<()>) + use<> {
    with!(log => move |outcome| log.push(format!("{name} {}", kind(&outcome))))
}

#[test]
fn a_write_that_is_done_at_once_is_reported_in_the_pending_phase() {
    each_profile(|mut runtime, log| {
        let (socket, _peer) = connected_pair(&mut runtime);
        let done = with!(log, socket => move |_| (log.push(current_phase()), socket.destroy()).0);
        runtime.run(|| log.push(socket.write_then("x", done))).unwrap();
        assert_eq!(log.take(), ["true", "pending"]);
    });
}

#[test]
fn a_small_write_queues_behind_a_stuck_one_and_only_unsent_bytes_count() {
    each_profile(|mut runtime, log| {
        let ((socket, peer), big) = (connected_pair(&mut runtime), big_message());
        assert!(!socket.write_then(&big, logs(&log, "big")));
        let queued = socket.queued_bytes();
        assert!((1..big.len()).contains(&queued));
        socket.set_high_water_mark(queued + 5);
        assert!(socket.write_then("small", logs(&log, "small")));
        assert!(!socket.write("!"));
        assert_eq!(socket.queued_bytes(), queued + 6);
        socket.on_drain(
            with!(log => move |socket| log.push(format!("drain {}", socket.queued_bytes()))),
        );
        socket.end();
        assert!(!socket.write_then("after the end", logs(&log, "late")));
        let reader = thread::spawn(move || read_all(&peer));
        runtime.run(|| ()).unwrap();
        assert!(reader.join().unwrap() == [&big[..], b"small!"].concat());
        assert_eq!(log.take(), ["big ok", "small ok", "late BrokenPipe", "drain 0"]);
    });
}

#[test]
fn a_reader_that_waits_for_a_drain_gets_no_request_after_destroy_soon() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        socket.on_line(with!(log => move |_, line| log.push(line)));
        socket.on_drain(with!(log => move |socket| (log.push("drain"), socket.resume()).1));
        log_close(&socket, &log);
        assert!(!socket.write(big_message()));
        socket.pause();
        socket.destroy_soon();
        peer.write_all(b"delete all\n").unwrap();
        let reader = thread::spawn(move || read_all(&peer));
        runtime.run(|| ()).unwrap();
        assert!(reader.join().unwrap() == big_message());
        assert_eq!(log.take(), ["close"]);
    });
}

#[test]
fn destroying_settles_every_write_in_order_before_the_close() {
    each_profile(|mut runtime, log| {
        let (socket, _peer) = connected_pair(&mut runtime);
        log_close(&socket, &log);
        // From the check phase, the close phase comes before the next pending phase.
        let write_and_destroy = with!(log => move || {
            socket.write_then("x", logs(&log, "first"));
            socket.write_then(big_message(), logs(&log, "second"));
            socket.write_then("y", logs(&log, "third"));
            socket.destroy();
            log.push("returned");
        });
        runtime.run(|| drop(set_immediate(write_and_destroy))).unwrap();
        assert_eq!(
            log.take(),
            ["returned", "first ok", "second cancelled", "third cancelled", "close"]
        );
    });
}

#[test]
fn after_a_reset_each_queued_write_fails_once_in_order() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        log_close(&socket, &log);
        socket.write_then(big_message(), logs(&log, "first"));
        socket.write_then("x", logs(&log, "second"));
        reset(peer);
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["first ConnectionReset", "second ConnectionReset", "error"]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_write_loses_no_readable_input_and_a_reset_is_never_an_end() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        peer.write_all(b"last words").unwrap();
        reset(peer);
        log_close(&socket, &log);
        socket.on_data(with!(log => move |_, bytes| log.push(String::from_utf8_lossy(bytes))));
        socket.on_end(with!(log => move |_| log.push("end")));
        wait_until("a write fails", || !socket.write("x"));
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["last words", "error"]);
    });
}

#[test]
fn write_callbacks_that_each_write_again_starve_nothing() {
    fn again(socket: Socket) {
        socket.clone().write_then("", move |outcome| outcome.map_or((), |()| again(socket)));
    }
    each_profile(|mut runtime, log| {
        let (socket, _peer) = connected_pair(&mut runtime);
        log_close(&socket, &log);
        (0..8).for_each(|_| again(socket.clone()));
        runtime.run(|| drop(set_timeout(ms(20), move || socket.destroy()))).unwrap();
        assert_eq!(log.take(), ["close"]);
    });
}

#[test]
fn reading_goes_on_after_end() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        socket.end();
        socket.end();
        assert!(read_all(&peer).is_empty());
        peer.write_all(b"reply").unwrap();
        drop(peer);
        socket.on_data(with!(log => move |_, bytes| log.push(bytes.len())));
        log_close(&socket, &log);
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["5", "close"]);
    });
}

#[test]
fn destroy_soon_flushes_and_does_not_wait_for_the_peer() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        log_close(&socket, &log);
        socket.write(big_message());
        socket.destroy_soon();
        let reader = thread::spawn(move || (read_all(&peer) == big_message(), peer));
        runtime.run(|| ()).unwrap();
        assert!(reader.join().unwrap().0);
        assert_eq!(log.take(), ["close"]);
    });
}

#[test]
fn the_idle_timeout_counts_from_the_last_activity_and_closes_if_nobody_listens() {
    let (mut runtime, log) = (virtual_runtime(Profile::Node), Log::default());
    let [(heard, _peer), (unheard, _other_peer)] = [(); 2].map(|()| connected_pair(&mut runtime));
    let at = with!(log => move |what: &str| log.push(format!("{what} at {:?}", time::elapsed())));
    heard.set_idle_timeout(Some(ms(100)));
    heard.on_timeout(with!(at => move |socket| (at("timeout"), socket.destroy()).0));
    unheard.set_idle_timeout(Some(ms(500)));
    unheard.on_close(move |error| at(&format!("{:?}", error.unwrap().kind())));
    runtime.run(|| drop(set_timeout(ms(60), move || assert!(heard.write("x"))))).unwrap();
    assert_eq!(log.take(), ["timeout at 160ms", "TimedOut at 500ms"]);
}

#[test]
#[allow(unsafe_code)]
#[cfg(unix)] // Windows has no `SIGPIPE`.
fn writing_to_a_closed_socket_raises_no_sigpipe() {
    in_own_process(|| {
        // SAFETY: restoring a default action has no preconditions.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let mut runtime = phaseloop::Runtime::builder().build().unwrap();
        let (socket, peer) = connected_pair(&mut runtime);
        drop(peer);
        wait_until("a write fails", || !socket.write("x"));
        let (mut stream, _) = phaseloop::net::UnixStream::pair().unwrap();
        let vectored = runtime.block_on(stream.write_vectored(&[io::IoSlice::new(b"x")])).unwrap();
        assert_eq!(kind(&vectored), "BrokenPipe");
    });
}

#[test]
fn an_unreferenced_socket_keeps_the_loop_alive_until_its_queue_is_sent() {
    each_profile(|mut runtime, _| {
        let (socket, peer) = connected_pair(&mut runtime);
        socket.set_ref(false);
        socket.write(big_message());
        socket.end();
        let reader = thread::spawn(move || (read_all(&peer) == big_message(), peer));
        runtime.run(|| ()).unwrap();
        drop(runtime);
        assert!(reader.join().unwrap().0);
    });
}
