//! `examples/hub.rs`, with good clients and bad.

use super::*;
use std::process::Command;
use support::client::Client;
use tempfile::TempDir;

const BIG: usize = 24 << 20;

fn start() -> (ServerProcess, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("note"), "hello\n").unwrap();
    std::fs::write(folder.path().join("big"), vec![b'a'; BIG]).unwrap();
    let mut command = Command::new(example("hub"));
    (ServerProcess::start(command.arg("127.0.0.1:0").current_dir(&folder)), folder)
}

/// A new client for each, since the hub dismisses one that is idle for a second.
fn ask(hub: &ServerProcess, line: &str) -> String {
    Client::connect(hub.address).send(format!("{line}\r\n")).line().trim_end().into()
}

#[test]
fn it_answers_each_command_and_quits() {
    bounded(|| {
        let (mut hub, _folder) = start();
        assert_eq!(ask(&hub, "say hi there"), "hi there");
        assert_eq!(ask(&hub, "later note"), "6 bytes");
        assert_eq!(Client::connect(hub.address).send("get note\n").rest(), b"HELLO\nsent\nidle\n");
        assert!(ask(&hub, "get missing").starts_with("error cannot"));
        assert_eq!(ask(&hub, "quit"), "bye after 1");
        assert!(hub.child.wait().unwrap().success());
    });
}

#[test]
fn it_reads_only_plain_names() {
    bounded(|| {
        let (hub, folder) = start();
        std::fs::create_dir(folder.path().join("folder")).unwrap();
        let whole = folder.path().join("note").display().to_string();
        let mut names = vec!["", "..", "./note", "folder/../note", "folder", &whole];
        #[cfg(unix)]
        std::os::unix::fs::symlink("note", folder.path().join("link")).unwrap();
        names.extend(cfg!(unix).then_some("link"));
        for (command, name) in
            ["get", "later"].iter().flat_map(|it| names.iter().map(move |name| (it, name)))
        {
            assert_eq!(ask(&hub, &format!("{command} {name}")), "error not a plain file name");
        }
    });
}

#[test]
fn a_slow_reader_gets_the_whole_file() {
    bounded(|| {
        let (hub, _folder) = start();
        let mut slow = Client::connect(hub.address);
        assert_eq!(slow.send("get big\n").take(1), b"A");
        thread::sleep(ms(1500));
        assert_eq!(ask(&hub, "later note"), "6 bytes");
        assert!(slow.take(BIG - 1).iter().all(|&byte| byte == b'A'));
        assert_eq!(slow.take(5), b"sent\n");
    });
}

#[test]
fn an_endless_line_and_a_client_that_vanishes_cost_only_their_own_connections() {
    bounded(|| {
        let (mut hub, _folder) = start();
        let mut endless = StdStream::connect(hub.address).unwrap();
        assert!((0..1000).any(|_| endless.write_all(&[b'x'; 65_536]).is_err()));
        let mut vanishing = StdStream::connect(hub.address).unwrap();
        vanishing.write_all(b"get big\n").unwrap();
        vanishing.read_exact(&mut [0; 100]).unwrap();
        reset(vanishing);
        assert_eq!(ask(&hub, "quit"), "bye after 0");
        assert!(hub.child.wait().unwrap().success());
    });
}
