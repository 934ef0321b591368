//! The HTTPS server and its client, end to end.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use support::ServerProcess;
use support::client::{Client, complaint, get, terminate};
use support::real_clients::{curl, download_across_sigterm, node_http2};

fn https_server() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_example-https"));
    command.arg("127.0.0.1:0");
    command
}

/// Writes a certificate for `name` and its key, as an editor on Windows would save them.
fn identity(folder: &Path, name: &str) -> [PathBuf; 2] {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    [("cert", made.cert.pem()), ("key", made.signing_key.serialize_pem())].map(|(kind, pem)| {
        let path = folder.join(format!("{name}-{kind}.pem"));
        std::fs::write(&path, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
        path
    })
}

/// Starts the server with no files, and returns the certificate that it names.
fn self_signed(folder: &Path) -> (ServerProcess, PathBuf) {
    let mut server =
        ServerProcess::start(https_server().env("TMPDIR", folder).stderr(Stdio::piped()));
    let said = BufReader::new(server.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    (server, said.strip_prefix("the certificate to trust is ").unwrap().into())
}

fn url(server: &ServerProcess) -> String {
    format!("https://localhost:{}/", server.address.port())
}

fn https_get(server: &ServerProcess, trusted: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_https-get"));
    command.arg(url(server)).arg(trusted);
    command
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_client_agrees_on_http2_and_sigterm_exits_with_0() {
    let folder = tempfile::tempdir().unwrap();
    let files = identity(folder.path(), "localhost");
    let mut server = ServerProcess::start(https_server().args(&files));
    let _mid_handshake = Client::connect(server.address);
    assert_eq!(printed(&mut https_get(&server, &files[0])), "Hello over HTTP/2.0!\n");
    // Windows cannot ask another process to shut down.
    if cfg!(unix) {
        terminate(&server.child);
        assert!(server.child.wait().unwrap().success());
    }
}

#[test]
fn the_client_refuses_a_stranger_and_a_wrong_name() {
    let folder = tempfile::tempdir().unwrap();
    let (files, [other, _]) =
        (identity(folder.path(), "other.test"), identity(folder.path(), "localhost"));
    let server = ServerProcess::start(https_server().args(&files));
    assert!(complaint(&mut https_get(&server, &other)).contains("invalid peer certificate"));
    assert!(complaint(&mut https_get(&server, &files[0])).contains("not valid for name"));
}

#[test]
#[ignore = "slow: it waits out a timeout of 10 s"]
fn a_stalled_handshake_times_out_and_neither_it_nor_plain_http_holds_up_others() {
    let folder = tempfile::tempdir().unwrap();
    let (server, certificate) = self_signed(folder.path());
    let (began, mut stalled) = (Instant::now(), Client::connect(server.address));
    stalled.send([0x16, 0x03, 0x01]);
    assert!(!Client::connect(server.address).send(get("/")).rest().starts_with(b"HTTP"));
    assert_eq!(printed(&mut https_get(&server, &certificate)), "Hello over HTTP/2.0!\n");
    assert_eq!(stalled.rest(), b"");
    assert!(began.elapsed() >= Duration::from_secs(10));
}

#[test]
fn bad_files_get_one_line() {
    let folder = tempfile::tempdir().unwrap();
    let ([certificate, key], [_, other_key]) =
        (identity(folder.path(), "a"), identity(folder.path(), "b"));
    assert!(
        complaint(https_server().args([&key, &certificate])).contains("a-key.pem: no certificate")
    );
    assert!(complaint(https_server().arg(&certificate).arg("missing.pem")).contains("missing.pem"));
    assert!(complaint(https_server().args([&certificate, &other_key])).contains("KeyMismatch"));
}

#[test]
#[ignore = "needs curl"]
fn curl_speaks_both_versions() {
    let folder = tempfile::tempdir().unwrap();
    let (server, certificate) = self_signed(folder.path());
    for (flag, version) in [("--http2", "HTTP/2.0"), ("--http1.1", "HTTP/1.1")] {
        let answer = printed(curl(flag, &url(&server), Some(&certificate)).arg("--include"));
        assert!(answer.ends_with(&format!("\r\n\r\nHello over {version}!\n")), "{answer}");
        assert!(answer.contains("x-server-name: localhost\r\n"), "{answer}");
        printed(curl(flag, &url(&server), Some(&certificate)).arg("--head"));
    }
}

fn assert_whole_across_sigterm(client: impl Fn(&str, Option<&Path>) -> Command) {
    let folder = tempfile::tempdir().unwrap();
    let (server, certificate) = self_signed(folder.path());
    let client = client(&(url(&server) + "download"), Some(&certificate));
    assert_eq!(download_across_sigterm(server, client).len(), 30_000_000);
}

#[test]
#[ignore = "needs curl"]
fn curl_gets_a_download_whole_across_sigterm() {
    for version in ["--http1.1", "--http2"] {
        assert_whole_across_sigterm(|url, certificate| curl(version, url, certificate));
    }
}

#[test]
#[ignore = "needs node"]
fn node_gets_a_download_whole_across_sigterm() {
    assert_whole_across_sigterm(node_http2);
}
