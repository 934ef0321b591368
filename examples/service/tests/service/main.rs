//! The service as a process, from outside, and under the explorer.
#![cfg(unix)] // These tests send signals, and start PostgreSQL as another user.

mod client;
mod durability;
mod isolation;
mod postgres;
mod routes;
mod searches;
mod webhook;

use client::{Client, Reply, ask, get, post};
use postgres::Postgres;
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Far above what any test needs, so that only a hang reaches it, even on a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(90);

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Runs a program that must fail, and returns its one line of complaint.
fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), said.lines().count()), (Some(1), 1), "{said}");
    assert_eq!(output.stdout, b"");
    said
}

fn command(database: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-service"));
    // reqwest would obey a proxy in the environment, and sqlx the PG variables.
    command.env_clear().args(["127.0.0.1:0", "--workers", "4", "--database", database]);
    command
}

/// It is killed when this is dropped.
struct Service {
    child: Child,
    address: SocketAddr,
    log: NamedTempFile,
}

impl Service {
    fn start(postgres: &Postgres, flags: &[&str]) -> Self {
        let (mut command, log) = (command(&postgres.url()), NamedTempFile::new().unwrap());
        command.args(flags).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let (child, mut line) = (command.spawn().unwrap(), String::new());
        let mut service = Service { child, address: ([127, 0, 0, 1], 0).into(), log };
        BufReader::new(service.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("listening on ");
        service.address = address.unwrap_or_else(|| panic!("it printed {line:?}")).parse().unwrap();
        service
    }

    /// Waits for the first line of the log that has `text`.
    fn logged(&self, text: &str) -> String {
        let mut found = None;
        wait_until(&format!("the log says {text}"), || {
            let log = std::fs::read_to_string(&self.log).unwrap();
            let mut whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            found = whole_lines.find(|line| line.contains(text)).map(str::to_owned);
            found.is_some()
        });
        found.unwrap()
    }

    fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.logged("shutting down");
    }

    fn assert_exits_cleanly(mut self) {
        wait_until("it exits", || self.child.try_wait().unwrap().is_some());
        let log = std::fs::read_to_string(&self.log).unwrap();
        assert!(self.child.wait().unwrap().success(), "{log}");
        assert!(!log.contains("panicked") && !log.contains("did not say goodbye"), "{log}");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn id_of(created: &Reply) -> i64 {
    assert_eq!(created.status, 201, "{}", created.text());
    serde_json::from_str::<Value>(created.text()).unwrap()["id"].as_i64().unwrap()
}

#[test]
fn a_bad_url_or_a_silent_database_is_one_line_without_the_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://user:secret@{}/name", silent.local_addr().unwrap());
    for url in [&url, "secret"] {
        let said = complaint(&mut command(url));
        assert!(said.contains("cannot open the database") && !said.contains("secret"), "{said}");
    }
}

#[test]
fn a_missing_folder_of_files_is_one_line() {
    let said = complaint(command("unused").args(["--public", "no-such-folder"]));
    assert!(said.contains("no-such-folder is not a folder"), "{said}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_is_down_is_one_line_that_names_the_cause() {
    let postgres = Postgres::new();
    postgres.stop("fast");
    let said = complaint(&mut command(&postgres.url()));
    assert!(said.contains("database") && said.contains("refused"), "{said}");
}
