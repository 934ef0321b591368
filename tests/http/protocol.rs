//! Rules of HTTP/1, and the ways to reach a server.

use crate::running::Running;
use crate::{app, patient, start_app};
use futures_lite::{AsyncReadExt, StreamExt, stream};
use phaseloop::Reason;
use phaseloop::http::{self, Body, Response, Server};
use phaseloop::net::TcpStream;
use std::io::{self, ErrorKind, Read};
use support::client::{Client, ask, get};
use support::{ms, wait_until};

#[test]
fn a_request_needs_exactly_one_valid_host() {
    let server = start_app();
    for (head, status) in [
        ("GET / HTTP/1.1", 400),
        ("GET / HTTP/1.1\r\nHost: a\r\nHost: b", 400),
        ("GET / HTTP/1.1\r\nAccept: */*\r\nHost: a\r\nhost: a", 400),
        ("GET / HTTP/1.0\r\nHost: a\r\nHost: b", 400),
        ("GET / HTTP/1.0", 200),
        ("GET http://a/ HTTP/1.1", 200),
        ("GET / HTTP/1.1\r\nHost: a\r\nAccept: a\r\nAccept: b", 200),
    ] {
        assert_eq!(ask(server.address, format!("{head}\r\n\r\n")).status, status, "{head}");
    }
    let valid = ["", "a.test", "A_b-1.test.:8080", "a:", "10.0.0.1:1", "[::1]", "[::1]:80", "%2Fa"];
    let invalid = ["a, b", "a/path", "user@a", "a:b", "a:1:2", "[::1", "::1", "[::1]a", "a?", "é"];
    for (hosts, status) in [(&valid[..], 200), (&invalid, 400)] {
        for host in hosts {
            let request = format!("GET / HTTP/1.1\r\nHost: {host}\r\n\r\n");
            assert_eq!(ask(server.address, request).status, status, "{host}");
        }
    }
    assert_eq!(server.errors(), [""; 0]);
}

#[test]
fn a_target_that_names_its_host_overrules_the_header() {
    let server = Running::start(patient(), async |request| {
        Ok(Response::new(request.headers()["host"].as_bytes().to_vec().into()))
    });
    let request = "GET http://user@target:8/ HTTP/1.1\r\nHost: other\r\n\r\n";
    assert_eq!(ask(server.address, request).text(), "target:8");
}

#[test]
fn http10_can_tell_a_broken_stream_from_a_whole_one() {
    let server = Running::start(patient().close_timeout(ms(1)), async |request| {
        let rest = match request.uri().path() {
            "/fails" => stream::once(Err(Reason::msg("no more"))).boxed(),
            "/hangs" => stream::pending().boxed(),
            _ => stream::empty().boxed(),
        };
        Ok(Response::new(Body::from_stream(stream::once(Ok("so far")).chain(rest))))
    });
    let reset = Err(ErrorKind::ConnectionReset);
    for (path, end) in [("/whole", Ok(0)), ("/fails", reset), ("/hangs", reset)] {
        let mut client = Client::connect(server.address);
        client.send(format!("GET {path} HTTP/1.0\r\n\r\n")).head();
        assert_eq!(client.take(6), b"so far");
        if path == "/hangs" {
            server.with(Server::close);
        }
        assert_eq!(client.0.read(&mut [0]).map_err(|error| error.kind()), end, "{path}");
    }
}

#[test]
#[cfg(unix)] // It needs Unix sockets.
fn a_unix_socket_is_served_backlog_and_all() {
    use phaseloop::net::{UnixListener, UnixStream};
    use support::run_async;
    run_async(async || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.sock");
        let handler =
            async |request| Ok(Response::new(format!("{:?}", http::peer_addr(&request)).into()));
        let server = patient().serve_unix(UnixListener::bind(&path).unwrap(), handler).unwrap();
        assert_eq!(server.local_addr().unwrap_err().kind(), ErrorKind::Unsupported);
        let accepted = UnixStream::connect(&path).await.unwrap();
        accepted.write_all(&get("/")).await.unwrap();
        assert!(accepted.read_chunk().await.unwrap().unwrap().ends_with(b"None"));

        let waiting = std::os::unix::net::UnixStream::connect(&path).unwrap();
        io::Write::write_all(&mut &waiting, &get("/")).unwrap();
        server.close();
        assert!(!path.exists());
        server.closed().await.unwrap();
        assert!(io::read_to_string(waiting).unwrap().starts_with("HTTP/1.1 200"));
    });
}

#[derive(Clone)]
struct Name(String);

/// Takes a name of three letters, which must not be `bad`, before any HTTP.
fn start_with_names() -> Running {
    Running::start_with(|listener| {
        let handshake = async |mut stream: TcpStream| {
            let mut name = [0; 3];
            stream.read_exact(&mut name).await?;
            match &name {
                b"bad" => Err(io::Error::other("unknown name")),
                b"ouc" => panic!("ouch"),
                _ => Ok((stream, Name(String::from_utf8_lossy(&name).into()))),
            }
        };
        let handler = async |request: http::Request| {
            Ok(Response::new(request.extensions().get::<Name>().unwrap().0.clone().into()))
        };
        patient().serve_with_extension(listener, handshake, handler).unwrap()
    })
}

#[test]
fn each_request_has_the_value_of_its_own_handshake() {
    let server = start_with_names();
    let [mut ann, mut bob] = [(); 2].map(|()| Client::connect(server.address));
    ann.send("ann");
    bob.send("bob");
    for _ in 0..2 {
        assert_eq!(
            [ann.send(get("/")).reply().text(), bob.send(get("/")).reply().text()],
            ["ann", "bob"]
        );
    }
}

#[test]
fn a_failed_handshake_is_reported_with_its_peer() {
    let server = start_with_names();
    for (name, cause) in [("bad", "unknown name"), ("ouc", "the handshake panicked: ouch")] {
        let mut client = Client::connect(server.address);
        assert_eq!(client.send(name).rest(), b"");
        let peer = client.stream().local_addr().unwrap();
        assert_eq!(server.errors(), [format!("handshake with {peer}: {cause}")]);
    }
}

#[test]
fn an_error_listener_can_still_downcast() {
    let server = Running::start(patient(), async |request| {
        request.uri().path().parse::<u8>()?;
        app(request).await
    });
    let (report, reports) = std::sync::mpsc::channel();
    server.with(|server| {
        server.on_error(move |error| {
            _ = report.send(error.downcast_ref::<std::num::ParseIntError>().is_some());
        });
    });
    assert_eq!(ask(server.address, get("/")).status, 500);
    wait_until("the listener has the original error", || reports.try_recv() == Ok(true));
}

#[test]
fn an_error_listeners_panic_is_a_callbacks_and_the_client_gets_its_500() {
    let server = Running::start(patient(), async |_| Err(Reason::msg("no such note")));
    let (report, panics) = std::sync::mpsc::channel();
    server.with(|server| {
        phaseloop::on_panic(move |panic| _ = report.send(panic.to_string()));
        server.on_error(|_| panic!("the log is full"));
    });
    assert_eq!(ask(server.address, get("/")).status, 500);
    assert_eq!(panics.recv_timeout(support::PATIENCE).unwrap(), "the log is full");
}

#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn a_lack_of_descriptors_is_reported_once_and_the_client_waits() {
    support::in_own_process(|| {
        let server = start_app();
        let limit = libc::rlimit { rlim_cur: 64, rlim_max: 64 };
        // SAFETY: the call reads one `rlimit`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) }, 0);
        let address = server.address;
        let (mut client, files) = server.with(move |_| {
            let files = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok());
            (Client::connect(address), Vec::from_iter(files))
        });
        let mut errors = Vec::new();
        wait_until("it is reported", || {
            errors = server.errors();
            !errors.is_empty()
        });
        std::thread::sleep(ms(300));
        drop(files);
        assert_eq!(client.send(get("/")).reply().status, 200);
        errors.extend(server.errors());
        assert!(errors.len() == 1 && errors[0].starts_with("accept: Too many"), "{errors:?}");
    });
}
