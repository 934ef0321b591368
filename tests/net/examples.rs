//! The examples, run as a user runs them.

use super::*;
use std::process::Command;

fn start(name: &str, more: &[String]) -> ServerProcess {
    ServerProcess::start(Command::new(example(name)).arg("127.0.0.1:0").args(more))
}

fn assert_echoes(address: SocketAddr) {
    let stream = StdStream::connect(address).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            (&stream).write_all(&big_message()).unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
        });
        assert!(read_all(&stream) == big_message());
    });
}

#[test]
fn both_echo_servers_echo_also_behind_the_proxy() {
    bounded(|| {
        for name in ["echo", "echo_async"] {
            let echo = start(name, &[]);
            assert_echoes(echo.address);
            assert_echoes(start("proxy", &[echo.address.to_string()]).address);
        }
    });
}

#[test]
fn with_its_target_down_the_proxy_closes_clients_and_lives() {
    bounded(|| {
        let (_bound, target) = refusing_address();
        let proxy = start("proxy", &[target.to_string()]);
        for _ in 0..3 {
            assert!(read_all(&StdStream::connect(proxy.address).unwrap()).is_empty());
        }
    });
}

#[test]
fn a_bad_or_busy_address_gets_one_line_and_a_failure() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for address in ["nonsense".into(), taken.local_addr().unwrap().to_string()] {
        for (name, more) in [("echo", None), ("echo_async", None), ("proxy", Some("127.0.0.1:1"))] {
            let output = Command::new(example(name)).arg(&address).args(more).output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(
                !output.status.success() && said.lines().count() == 1 && said.contains(&address),
                "{said}"
            );
        }
    }
}

#[test]
fn the_phases_example_shows_every_phase_under_every_profile() {
    let output = Command::new(example("phases")).output().unwrap();
    let table = String::from_utf8(output.stdout).unwrap();
    let heading: Vec<_> = table.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(heading, ["Profile::PhaseBoundary", "Profile::Node", "Profile::Browser"]);
    for phase in ["timers ", "pending ", "poll ", "check ", "close "] {
        assert!(table.lines().any(|line| line.matches(phase).count() == 3), "{phase}\n{table}");
    }
}
