//! A PostgreSQL cluster of the test's own, on loopback and in a temporary folder.

use phaseloop::Runtime;
use sqlx::{Connection, PgConnection, Row};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// It is stopped and removed when this is dropped.
pub struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root. Its programs run as whoever owns the folder.
        if folder.path().metadata().unwrap().uid() == 0 {
            let id = |flag| output(Command::new("id").args([flag, "postgres"])).parse().unwrap();
            chown(&folder, Some(id("-u")), Some(id("-g"))).unwrap();
        }
        // Below the ports of outgoing connections, one of which could take it during a restart.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();

        let postgres = Postgres { folder, port };
        let init = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync"];
        output(postgres.program("initdb").args(init));
        postgres.start();
        postgres
    }

    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    pub fn url(&self) -> String {
        url(self.address())
    }

    /// Much quicker than `query`, for a search's many runs.
    pub fn session(&self) -> Session {
        let mut runtime = Runtime::builder().tokio().build().unwrap();
        let connection = runtime.block_on(PgConnection::connect(&self.url())).unwrap().unwrap();
        Session { connection, runtime }
    }

    pub fn start(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k '' -c fsync=off", self.port);
        output(self.program("pg_ctl").args(["start", "--log=log", "-o", &options]));
    }

    /// The mode `fast` is an orderly stop, and `immediate` is a crash.
    pub fn stop(&self, mode: &str) {
        output(self.program("pg_ctl").args(["stop", "--mode", mode]));
    }

    /// A line for each row, with `|` between its columns.
    pub fn query(&self, sql: &str) -> String {
        output(self.psql().args(["--command", sql]))
    }

    /// Keeps every other session from `table`, until the result is dropped.
    pub fn lock(&self, table: &str) -> Lock {
        let mut psql = self.psql().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(psql.stdin.as_ref().unwrap(), "BEGIN; LOCK {table}; SELECT 'locked';").unwrap();
        let said = BufReader::new(psql.stdout.as_mut().unwrap()).lines().next();
        let lock = Lock(psql);
        assert_eq!(said.unwrap().unwrap(), "locked");
        lock
    }

    fn psql(&self) -> Command {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", &self.url()]);
        psql
    }

    fn program(&self, name: &str) -> Command {
        // Debian keeps the server's programs off the PATH.
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let folders = versions.map(|version| version.unwrap().path().join("bin"));
        let folder: Option<PathBuf> = folders.filter(|it| it.join("initdb").exists()).max();

        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(folder.unwrap_or_default().join(name));
        command.uid(owner.uid()).gid(owner.gid()).current_dir(&self.folder);
        command.env("PGDATA", "data").env("LC_ALL", "C");
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // The test may have left it stopped.
        let _ = self.program("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }
}

pub fn url(address: SocketAddr) -> String {
    format!("postgres://test@{address}/postgres")
}

/// A connection with a loop of its own, to use between the runs of a search.
pub struct Session {
    connection: PgConnection,
    runtime: Runtime,
}

impl Session {
    /// The first column of each row, which must be text.
    pub fn query(&mut self, sql: &'static str) -> Vec<String> {
        let rows = self.runtime.block_on(sqlx::raw_sql(sql).fetch_all(&mut self.connection));
        rows.unwrap().unwrap().iter().map(|row| row.get(0)).collect()
    }
}

pub struct Lock(Child);

impl Drop for Lock {
    fn drop(&mut self) {
        // Waiting closes psql's input, which ends its session.
        let _ = self.0.wait();
    }
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}
