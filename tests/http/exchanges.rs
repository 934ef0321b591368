use crate::running::Running;
use crate::{UPGRADE, app, patient, start_app};
use phaseloop::http::{self, Response};
use phaseloop::io::{AsyncRead, AsyncWrite};
use phaseloop::net::TcpStream;
use phaseloop::{Reason, yield_now};
use std::cell::Cell;
use std::io;
use std::net::Shutdown;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};
use support::client::{Client, ask, get, post};

#[test]
fn a_handler_keeps_state_that_is_not_send() {
    let server = Running::start_with(|listener| {
        let count = Rc::new(Cell::new(0));
        let handler = async move |_| {
            yield_now().await;
            count.set(count.get() + 1);
            Ok(Response::new(count.get().to_string().into()))
        };
        patient().serve(listener, handler).unwrap()
    });
    let mut client = Client::connect(server.address);
    assert_eq!(client.send(get("/")).reply().summary(), (200, "1"));
    assert_eq!(client.send(get("/")).reply().summary(), (200, "2"));
}

#[test]
fn a_request_knows_its_peer() {
    let handler =
        async |request| Ok(Response::new(http::peer_addr(&request).unwrap().to_string().into()));
    let server = Running::start(patient(), handler);
    let mut client = Client::connect(server.address);
    let own = client.stream().local_addr().unwrap();
    assert_eq!(client.send(get("/")).reply().text(), own.to_string());
}

#[test]
fn errors_and_panics_answer_500_and_the_connection_goes_on() {
    let server = Running::start(patient(), async |request| match request.uri().path() {
        "/error" => Err(Reason::msg("a secret")),
        "/panic" => panic!("at once"),
        "/later" => {
            yield_now().await;
            panic!("at {}", request.uri());
        }
        _ => app(request).await,
    });
    let mut client = Client::connect(server.address);
    for path in ["/error?token=hidden", "/panic", "/later"] {
        assert_eq!(client.send(get(path)).reply().summary(), (500, "Internal Server Error\n"));
    }
    assert_eq!(client.send(get("/fine")).reply().summary(), (200, "/fine"));
    let peer = client.stream().local_addr().unwrap();
    let reported = [
        format!("GET /error from {peer}: a secret"),
        format!("GET /panic from {peer}: a handler panicked: at once"),
        format!("GET /later from {peer}: a handler panicked: at /later"),
    ];
    assert_eq!(server.errors(), reported);
}

#[test]
fn pipelined_requests_are_answered_in_order() {
    let server = start_app();
    let batch = [get("/slow"), post("/echo", "second"), get("/third")].concat();
    let mut client = Client::connect(server.address);
    client.send(batch);
    for expected in ["slow", "second", "/third"] {
        assert_eq!(client.reply().text(), expected);
    }
}

#[test]
fn an_answer_is_not_held_back_by_the_next_request() {
    let server = start_app();
    for next in [&get("/never")[..], b"GET /unfinis"] {
        assert_eq!(ask(server.address, [&get("/first"), next].concat()).text(), "/first");
    }
}

/// Says goodbye when it is closed, as TLS does.
struct CountedWrites(TcpStream, Arc<AtomicUsize>);

type Count = Poll<io::Result<usize>>;

impl AsyncRead for CountedWrites {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut [u8]) -> Count {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl AsyncWrite for CountedWrites {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Count {
        self.1.fetch_add(1, SeqCst);
        Pin::new(&mut self.0).poll_write(cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        std::task::ready!(Pin::new(&mut self.0).poll_write(cx, b"goodbye"))?;
        Pin::new(&mut self.0).poll_close(cx)
    }
}

#[test]
fn sixteen_pipelined_requests_cost_one_write() {
    let writes = Arc::new(AtomicUsize::new(0));
    let counter = writes.clone();
    let server = Running::start_with(|listener| {
        let wrap = async move |stream| Ok(CountedWrites(stream, counter.clone()));
        patient().serve_with(listener, wrap, app).unwrap()
    });
    let mut client = Client::connect(server.address);
    client.send(get("/").repeat(16));
    (0..16).for_each(|_| assert_eq!(client.reply().status, 200));
    assert_eq!(writes.load(SeqCst), 1);
}

#[test]
fn a_handshakes_stream_is_closed_properly_whoever_ends_the_connection() {
    let (short, idle) = (support::ms(50), get("/"));
    for (builder, sent, closes) in [
        (patient(), &b"GET / HTTP/1.0\r\n\r\n"[..], false),
        (patient().idle_timeout(short), &idle, false),
        (patient().header_timeout(short), b"", false),
        (patient(), &idle, true),
        (patient().close_timeout(short), &get("/never"), true),
    ] {
        let server = Running::start_with(|listener| {
            let wrap = async |stream| Ok(CountedWrites(stream, Arc::default()));
            builder.serve_with(listener, wrap, app).unwrap()
        });
        let mut client = Client::connect(server.address);
        client.send(sent);
        if closes {
            server.with(http::Server::close);
        }
        assert!(client.rest().ends_with(b"goodbye"), "{}", sent.escape_ascii());
    }
}

#[test]
fn with_half_close_a_client_that_ends_its_side_is_still_answered() {
    let server = Running::start(patient().half_close(true), app);
    let mut client = Client::connect(server.address);
    client.send([get("/slow"), get("/last")].concat()).stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!([client.reply().text(), client.reply().text()], ["slow", "/last"]);
    assert_eq!(client.rest(), b"");
}

#[test]
fn a_request_sent_while_a_handler_runs_is_not_lost() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send(get("/slow"));
    std::thread::sleep(support::ms(50));
    client.send(get("/next"));
    assert_eq!([client.reply().text(), client.reply().text()], ["slow", "/next"]);
}

#[test]
fn a_request_that_starts_like_http2_is_still_http1() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send("P");
    server.wait_for_connections(1);
    assert_eq!(client.send(&post("/echo", "hi")[1..]).reply().text(), "hi");
}

#[test]
fn garbage_gets_400_after_the_answers_before_it() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send([&get("/good")[..], b"what is this\r\n\r\n"].concat());
    assert_eq!([client.reply().status, client.reply().status], [200, 400]);
    assert_eq!(client.rest(), b"");
}

#[test]
fn an_upgrade_hands_over_the_stream_with_its_early_bytes() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    assert_eq!(client.send(format!("{UPGRADE}early\n")).head().status, 101);
    assert_eq!(client.line(), "early");
    assert_eq!(client.send("late\n").line(), "late");
    server.wait_for_connections(1);
    drop(client);
    server.wait_for_connections(0);
}

#[test]
fn a_handler_has_the_servers_context_and_nothing_of_the_request_before() {
    static NAME: phaseloop::context::Local<String> = phaseloop::context::Local::new();
    let server = Running::start_with(|listener| {
        let handler = async |request: http::Request| {
            let inherited = NAME.get().unwrap();
            NAME.scope(request.uri().to_string(), yield_now()).await;
            Ok(Response::new(inherited.into()))
        };
        NAME.run("server".into(), || patient().serve(listener, handler).unwrap())
    });
    let mut client = Client::connect(server.address);
    client.send([get("/first"), get("/second")].concat());
    assert_eq!([client.reply().text(), client.reply().text()], ["server"; 2]);
}
