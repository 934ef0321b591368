use crate::{Peer, chat, check_burst, wait_for_members};
use async_tungstenite::tungstenite::Message;
use std::io::Write;
use support::ServerProcess;
use support::client::{ask, complaint, get, terminate};

fn close_code(peer: &mut Peer) -> u16 {
    match peer.next() {
        Message::Close(Some(frame)) => frame.code.into(),
        other => panic!("expected a close, and got {other:?}"),
    }
}

#[test]
fn it_serves_the_page_and_refuses_what_is_no_handshake() {
    let server = ServerProcess::start(&mut chat());
    assert!(ask(server.address, get("/")).text().starts_with("<!doctype html>"));
    assert_eq!(ask(server.address, get("/ws")).status, 400);
    assert_eq!(ask(server.address, get("/other")).status, 404);
    wait_for_members(&server, 0);
}

#[test]
fn everyone_hears_a_message_unchanged() {
    let server = ServerProcess::start(&mut chat());
    let (mut speaker, mut other) = (Peer::join(&server), Peer::join(&server));
    for text in ["<b>é</b> & \r\n\0 ", "", &"x".repeat(1 << 20)] {
        speaker.say(text);
        assert!(speaker.hear() == text && other.hear() == text);
    }
    speaker.0.send(Message::Ping("there?".into())).unwrap();
    assert_eq!(speaker.0.read().unwrap(), Message::Pong("there?".into()));
}

#[test]
fn a_burst_drops_nobody() {
    let server = ServerProcess::start(&mut chat());
    check_burst((0..4).map(|_| Peer::join(&server)).collect());
}

#[test]
fn a_closed_socket_leaves_the_list_and_its_last_words_arrive() {
    let server = ServerProcess::start(&mut chat());
    let [mut polite, abrupt, mut staying] = [(); 3].map(|()| Peer::join(&server));
    wait_for_members(&server, 3);
    drop(abrupt);
    polite.say("bye");
    polite.0.close(None).unwrap();
    while !polite.0.read().unwrap().is_close() {}
    wait_for_members(&server, 1);
    assert_eq!(staying.hear(), "bye");
}

#[test]
fn a_client_that_does_not_read_is_dropped_and_the_others_stay() {
    let server = ServerProcess::start(&mut chat());
    let (_deaf, mut speaker, text) =
        (Peer::join(&server), Peer::join(&server), "x".repeat(1 << 19));
    for _ in 0..64 {
        speaker.say(&text);
        assert!(speaker.hear() == text);
    }
    wait_for_members(&server, 1);
}

#[test]
fn a_client_is_told_why_it_is_dropped() {
    let server = ServerProcess::start(&mut chat());
    let [mut binary, mut large, mut innocent] = [(); 3].map(|()| Peer::join(&server));
    binary.0.send(Message::binary(vec![0])).unwrap();
    assert_eq!(close_code(&mut binary), 1003);
    let head_of_2_mib = [0x81, 0xff, 0, 0, 0, 0, 0, 0x20, 0, 0, 1, 2, 3, 4];
    large.0.get_mut().write_all(&head_of_2_mib).unwrap();
    assert_eq!(close_code(&mut large), 1009);
    innocent.say("first");
    assert_eq!(innocent.hear(), "first");
}

#[test]
fn a_client_that_resumes_gets_the_history_and_its_repeats_are_skipped() {
    let server = ServerProcess::start(&mut chat());
    let line = |id: u64, text: &str| format!("{id:016x} {text}");
    let (mut plain, mut first) = (Peer::join(&server), Peer::resume(&server));
    [line(1, "a"), line(2, "b")].iter().for_each(|line| first.say(line));
    assert_eq!([plain.hear(), plain.hear()], ["a", "b"]);

    let (mut second, longest) = (Peer::resume(&server), "é".repeat(1 << 19));
    [line(2, "b"), line(3, "b"), line(4, &longest)].iter().for_each(|line| second.say(line));
    assert!([plain.hear(), plain.hear()] == ["b", &longest]);
    let all = [line(1, "a"), line(2, "b"), line(3, "b"), line(4, &longest)];
    assert!([(); 4].map(|()| second.hear()) == all);

    second.say("ééééééééé has no id");
    assert_eq!(close_code(&mut second), 1007);
}

#[test]
fn a_wrong_version_is_told_the_right_one() {
    let server = ServerProcess::start(&mut chat());
    let handshake = "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 8\r\n\r\n";
    let reply = ask(server.address, handshake);
    assert_eq!(reply.summary(), (400, "Sec-WebSocket-Version must be 13\n"));
    assert_eq!(reply.header("sec-websocket-version"), Some("13"));
}

#[test]
#[cfg_attr(windows, ignore = "Windows cannot ask another process to shut down")]
fn sigterm_says_goodbye_and_exits_with_0() {
    let mut server = ServerProcess::start(&mut chat());
    let mut peer = Peer::join(&server);
    terminate(&server.child);
    assert_eq!(close_code(&mut peer), 1001);
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn bad_arguments_and_an_absent_redis_get_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let absent = format!("redis+unix://{}/absent", folder.path().display());
    assert!(complaint(chat().arg("--redis")).starts_with("usage"));
    for url in ["nonsense", &absent] {
        assert!(complaint(chat().args(["--redis", url])).contains("Redis: "));
    }
}
