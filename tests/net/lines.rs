//! Lines in, and a reader's bytes out.

use super::*;
use phaseloop::Promise;
use phaseloop::net::pipeline;

#[test]
fn lines_are_whole_however_they_arrive() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        socket.on_line(with!(log => move |_, line| log.push(line)));
        for piece in [&b"one\r"[..], b"\n\ntw\xC3", b"\xB6\nbad \xFF\n", b"last"] {
            peer.write_all(piece).unwrap();
            runtime.turn(Wait::Block).unwrap();
        }
        drop(peer);
        runtime.run(|| ()).unwrap();
        assert_eq!(log.take(), ["one", "", "twö", "bad \u{FFFD}", "last"]);
    });
}

#[test]
fn a_line_may_be_as_long_as_the_limit_and_no_longer() {
    each_profile(|mut runtime, log| {
        let (socket, mut peer) = connected_pair(&mut runtime);
        socket.on_line(with!(log => move |_, line| log.push(line.len())));
        socket.on_close(with!(log => move |error| log.push(error.unwrap())));
        let longest = "x".repeat(Socket::MAX_LINE);
        let client =
            thread::spawn(move || write!(peer, "{longest}\r\n{longest}x\n").map(|()| peer));
        runtime.run(|| ()).unwrap();
        drop(client.join());
        assert_eq!(log.take(), ["1048576", "a line is longer than 1048576 bytes"]);
    });
}

fn log_outcome(piped: Promise<()>, log: &Log) {
    piped
        .then(|()| "sent".into())
        .catch(|it| it.to_string())
        .then(with!(log => move |it| log.push(it)));
}

#[test]
fn a_pipeline_reads_no_faster_than_the_peer_and_leaves_the_socket_open() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        let client = thread::spawn(move || (thread::sleep(ms(50)), read_all(&peer)).1);
        let invert = |chunk: &[u8]| chunk.iter().map(|byte| !byte).collect::<Vec<u8>>();
        let checked = with!(socket => move |chunk: &[u8]| {
            assert_eq!(socket.queued_bytes(), 0);
            invert(chunk)
        });
        let source = futures_lite::io::Cursor::new(big_message());
        let finish = with!(socket => move |()| (socket.write("end"), socket.end()).1);
        runtime.run(|| log_outcome(pipeline(source, checked, &socket).then(finish), &log)).unwrap();
        assert_eq!(log.take(), ["sent"]);
        assert!(client.join().unwrap() == [invert(&big_message()), b"end".into()].concat());
    });
}

#[test]
fn a_pipeline_whose_source_is_silent_is_rejected_when_the_socket_closes() {
    each_profile(|mut runtime, log| {
        let (socket, peer) = connected_pair(&mut runtime);
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let source = TcpStream::from_std(StdStream::connect(silent.local_addr().unwrap()).unwrap());
        runtime
            .enter(|| log_outcome(pipeline(source.unwrap(), <[u8]>::to_vec, &socket), &log))
            .unwrap();
        reset(peer);
        runtime.run(|| ()).unwrap();
        assert_ne!(log.take().concat(), "sent");
        let late = || log_outcome(pipeline(&b"late"[..], <[u8]>::to_vec, &socket), &log);
        runtime.run(late).unwrap();
        assert!(log.take().concat().to_lowercase().contains("pipe"));
    });
}
