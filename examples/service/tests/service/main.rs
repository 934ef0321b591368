//! The service as a process, from outside.
#![cfg(unix)] // These tests send signals, and start PostgreSQL as another user.

mod durability;
mod postgres;
mod routes;
mod webhook;

use postgres::Postgres;
use serde_json::Value;
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use support::client::{Client, Reply, ask, complaint, get, post, terminate};
use support::{PATIENCE, ServerProcess, wait_until};
use tempfile::NamedTempFile;

fn command(database: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-service"));
    // reqwest would obey a proxy in the environment, and sqlx the PG variables.
    command.env_clear().args(["127.0.0.1:0", "--database", database]);
    command
}

struct Service {
    process: ServerProcess,
    address: SocketAddr,
    log: NamedTempFile,
}

impl Service {
    fn start(postgres: &Postgres, flags: &[&str]) -> Self {
        let (mut command, log) = (command(&postgres.url()), NamedTempFile::new().unwrap());
        let process = ServerProcess::start(command.args(flags).stderr(log.reopen().unwrap()));
        Service { address: process.address, process, log }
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
        terminate(&self.process.child);
        self.logged("shutting down");
    }

    fn assert_exits_cleanly(mut self) {
        wait_until("it exits", || self.process.child.try_wait().unwrap().is_some());
        let log = std::fs::read_to_string(&self.log).unwrap();
        assert!(self.process.child.wait().unwrap().success(), "{log}");
        assert!(!log.contains("panicked") && !log.contains("did not say goodbye"), "{log}");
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
