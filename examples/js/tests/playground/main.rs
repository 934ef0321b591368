//! `--serve`, end to end.

mod editor;
mod page;
mod server;

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

fn command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_phaseloop-js"))
}

/// A running playground, which is killed when this is dropped.
struct Playground {
    child: Child,
    url: String,
    address: SocketAddr,
    secret: String,
    /// Where it makes the folders of its runs.
    temporary: TempDir,
}

impl Playground {
    fn start() -> Self {
        Self::at("127.0.0.1:0")
    }

    /// The same address then has a new secret.
    fn restart(self) -> Self {
        let address = self.address.to_string();
        drop(self);
        Self::at(&address)
    }

    fn at(address: &str) -> Self {
        let (mut command, temporary) = (command(), tempfile::tempdir().unwrap());
        command.args(["--serve", address]).stdout(Stdio::piped());
        let mut child =
            command.envs(["TMPDIR", "TMP"].map(|it| (it, temporary.path()))).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.split_whitespace().last().unwrap().to_owned();
        let (address, secret) = url["http://".len()..].split_once("/?secret=").unwrap();
        Playground {
            child,
            address: address.parse().unwrap(),
            secret: secret.into(),
            url,
            temporary,
        }
    }

    fn runs_under_way(&self) -> usize {
        self.temporary.path().read_dir().unwrap().count()
    }
}

impl Drop for Playground {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
