//! `examples/http_server.rs`, end to end.

use std::fs;
use std::process::Command;
use support::client::{Client, ask, complaint, get, post, post_head, terminate};
use support::real_clients::{curl, download_across_sigterm, node_http2};
use support::{ServerProcess, example};

fn http_server(address: &str) -> Command {
    let mut command = Command::new(example("http_server"));
    command.arg(address);
    command
}

#[test]
fn it_greets_and_echoes_and_all_else_is_404() {
    let server = ServerProcess::start(&mut http_server("127.0.0.1:0"));
    assert_eq!(ask(server.address, get("/")).summary(), (200, "Hello, World!"));
    assert_eq!(ask(server.address, post("/echo", "héllo")).summary(), (200, "héllo"));
    for request in [get("/echo"), post("/", ""), get("/other"), get("/files/Cargo.toml")] {
        assert_eq!(ask(server.address, request).status, 404);
    }
}

#[test]
fn it_serves_the_files_of_its_folder_and_nothing_else() {
    let root = tempfile::tempdir().unwrap();
    let (folder, secret) = (root.path().join("www"), root.path().join("www-secret"));
    let content: Vec<u8> = (0..1_000_003_u32).map(|n| (n % 251) as u8).collect();
    fs::create_dir_all(folder.join("sub")).unwrap();
    fs::write(folder.join("sub/a é.bin"), &content).unwrap();
    fs::write(folder.join("empty"), "").unwrap();
    fs::write(&secret, "secret").unwrap();
    // On Windows, a link needs a privilege.
    #[cfg(unix)]
    std::os::unix::fs::symlink(&secret, folder.join("link")).unwrap();

    let server = ServerProcess::start(http_server("127.0.0.1:0").arg(&folder));
    let file = |name: &str| ask(server.address, get(&format!("/files/{name}")));
    assert!(file("sub/a%20%C3%A9.bin?query").body == content);
    assert_eq!(file("empty").summary(), (200, ""));
    let outside = ["../www-secret", "%2e%2e%2fwww-secret", "link", secret.to_str().unwrap()];
    for name in outside.into_iter().chain(["", "sub", "missing", "%00", "..%5cwww-secret"]) {
        assert_eq!(file(name).status, 404, "{name}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "Windows cannot ask another process to shut down")]
fn sigterm_lets_a_request_finish_and_exits_with_0() {
    let mut server = ServerProcess::start(&mut http_server("127.0.0.1:0"));
    let (mut idle, mut busy) = (Client::connect(server.address), Client::connect(server.address));
    busy.send(post_head("/echo", 4)).head();
    terminate(&server.child);
    assert_eq!(idle.rest(), b"");
    assert_eq!(busy.send("done").rest(), b"done");
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn bad_arguments_get_one_line() {
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = busy.local_addr().unwrap();
    let in_use = std::net::TcpListener::bind(address).unwrap_err().to_string();
    assert!(complaint(&mut http_server(&address.to_string())).contains(&in_use));
    assert!(complaint(&mut http_server("nonsense")).contains("nonsense"));
    assert!(complaint(http_server("127.0.0.1:0").arg("no-such-folder")).contains("no-such-folder"));
}

#[test]
#[cfg_attr(windows, ignore = "Windows cannot ask another process to shut down")]
fn an_event_stream_ends_properly_at_sigterm() {
    let mut server = ServerProcess::start(&mut http_server("127.0.0.1:0"));
    let mut client = Client::connect(server.address);
    assert_eq!(
        client.send(get("/events")).head().header("content-type"),
        Some("text/event-stream")
    );
    assert_eq!(client.chunk(), b"data: 0\n\n");
    terminate(&server.child);
    assert!(client.rest().ends_with(b"0\r\n\r\n"));
    assert!(server.child.wait().unwrap().success());
}

fn assert_whole_across_sigterm(client: impl Fn(&str) -> Command) {
    let (folder, content) = (tempfile::tempdir().unwrap(), b"0123456".repeat(30_000_000 / 7));
    fs::write(folder.path().join("large"), &content).unwrap();
    let server = ServerProcess::start(http_server("127.0.0.1:0").arg(folder.path()));
    let client = client(&format!("http://{}/files/large", server.address));
    assert!(download_across_sigterm(server, client) == content);
}

#[test]
#[ignore = "needs curl"]
fn curl_gets_a_download_whole_across_sigterm() {
    for version in ["--http1.0", "--http1.1", "--http2-prior-knowledge"] {
        assert_whole_across_sigterm(|url| curl(version, url, None));
    }
}

#[test]
#[ignore = "needs node"]
fn node_gets_a_download_whole_across_sigterm() {
    assert_whole_across_sigterm(|url| node_http2(url, None));
}
