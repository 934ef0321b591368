//! Whatever HTTP clients do, and whenever the server closes: each response is whole or visibly broken,
//! a request that came before the close is answered unless its client is told `Connection: close`, and
//! no connection or descriptor is left.
#![cfg(target_os = "linux")]

use futures_lite::{StreamExt, stream};
use phaseloop::http::{Body, Bytes, Request, Response, Server};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::{Reason, Runtime, Wait, spawn, time, yield_now};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};
use support::{PATIENCE, in_own_process, ms};

const CLIENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Whole,
    Streamed,
    /// Streams half, and then fails.
    Fails,
    /// Waits a moment before it answers.
    Slow,
    /// Reads an upload, and sends it back.
    Echo,
}

#[derive(Clone, Copy, Debug)]
struct Ask {
    route: Route,
    size: usize,
    is_http10: bool,
}

fn content(size: usize) -> Vec<u8> {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(size / 251 + 1);
    bytes.truncate(size);
    bytes
}

async fn app(request: Request) -> Result<Response, Reason> {
    let (route, size) = request.uri().path()[1..].split_once('/').unwrap();
    let bytes = Bytes::from(content(size.parse()?));
    let halves = [Ok(bytes.slice(..bytes.len() / 2)), Ok(bytes.slice(bytes.len() / 2..))];
    let streamed = |pieces: [Result<Bytes, Reason>; 2]| {
        Body::from_stream(stream::iter(pieces).then(async |piece| (yield_now().await, piece).1))
    };
    Ok(Response::new(match route {
        "Whole" => bytes.into(),
        "Streamed" => streamed(halves),
        "Fails" => streamed([halves[0].clone(), Err(Reason::msg("as asked"))]),
        "Slow" => (time::sleep(ms(2)).await, bytes.into()).1,
        _ => request.into_body().bytes().await?.into(),
    }))
}

fn start() -> Server {
    let never = Duration::MAX;
    let builder = Server::builder().header_timeout(never).idle_timeout(never).close_timeout(never);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // So that a client which has ended its side is still owed its answers.
    let server = builder.half_close(true).serve(listener, app).unwrap();
    server.on_error(|error| assert!(error.to_string().ends_with("as asked"), "{error}"));
    server
}

fn asks() -> impl Strategy<Value = Ask> {
    use Route::*;
    let route = prop::sample::select(
        &[Whole, Whole, Whole, Streamed, Streamed, Slow, Slow, Echo, Echo, Fails][..],
    );
    let size = prop_oneof![6 => 0..200_usize, 3 => 0..100_000_usize, 1 => 0..1_500_000_usize];
    (route, size, prop::bool::weighted(0.1)).prop_map(|(route, size, is_http10)| Ask {
        route,
        size,
        is_http10,
    })
}

fn open_descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}

#[derive(Clone, Copy, Debug)]
enum Action {
    /// Writes this much of what is unsent, after adding the request to it.
    Send(Ask, usize),
    Read(usize),
    EndWriting,
    Reset,
    /// Lets the server's loop take this many turns, while all clients pause.
    Turns(usize),
    CloseServer,
}

fn actions() -> impl Strategy<Value = Action> {
    let amount = || prop_oneof![4 => Just(usize::MAX), 1 => 0..60_usize];
    prop_oneof![
        20 => (asks(), amount()).prop_map(|(ask, amount)| Action::Send(ask, amount)),
        8 => (1..200_000_usize).prop_map(Action::Read),
        12 => (1..5_usize).prop_map(Action::Turns),
        1 => Just(Action::EndWriting),
        1 => Just(Action::Reset),
        1 => Just(Action::CloseServer),
    ]
}

struct Client {
    /// `None` once the connection is over.
    stream: Option<TcpStream>,
    raw: Option<std::net::TcpStream>,
    asked: Vec<Ask>,
    /// Where each request ends in the bytes that were, or will be, sent.
    request_ends: Vec<usize>,
    unsent: VecDeque<u8>,
    sent: usize,
    has_ended_writing: bool,
    has_reset: bool,
    /// How many requests had reached the server's machine in full when it closed.
    owed: usize,
    received: Vec<u8>,
    saw_reset: bool,
}

impl Client {
    fn connect(server: &Server) -> Self {
        let raw = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        raw.set_nodelay(true).unwrap();
        Client {
            stream: Some(TcpStream::from_std(raw.try_clone().unwrap()).unwrap()),
            raw: Some(raw),
            asked: Vec::new(),
            request_ends: Vec::new(),
            unsent: VecDeque::new(),
            sent: 0,
            has_ended_writing: false,
            has_reset: false,
            owed: 0,
            received: Vec::new(),
            saw_reset: false,
        }
    }

    fn ask(&mut self, ask: Ask) {
        let Ask { route, size, is_http10 } = ask;
        let (upload, version) = (if route == Route::Echo { size } else { 0 }, u8::from(!is_http10));
        let head = format!(
            "POST /{route:?}/{size} HTTP/1.{version}\r\nHost: a\r\nContent-Length: {upload}\r\n\r\n"
        );
        self.unsent.extend(head.bytes().chain(content(upload)));
        self.asked.push(ask);
        self.request_ends.push(self.sent + self.unsent.len());
    }

    fn write(&mut self, most: usize) {
        let Some(raw) = self.raw.as_mut().filter(|_| !self.has_ended_writing) else { return };
        let unsent = self.unsent.make_contiguous();
        match raw.write(&unsent[..most.min(unsent.len())]) {
            Ok(count) => {
                self.unsent.drain(..count);
                self.sent += count;
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // The write uses up the report of a reset. After a clean end, it gets a broken pipe instead.
            Err(error) => {
                self.saw_reset |= error.kind() == ErrorKind::ConnectionReset;
                self.has_ended_writing = true;
            }
        }
    }

    fn read(&mut self, most: usize) {
        let Some(raw) = &mut self.raw else { return };
        let mut buffer = vec![0; most];
        match raw.read(&mut buffer) {
            Ok(count @ 1..) => self.received.extend(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            end => {
                (self.saw_reset, self.raw, self.stream) =
                    (self.saw_reset || end.is_err(), None, None)
            }
        }
    }

    fn end_writing(&mut self) {
        self.raw.iter().for_each(|raw| _ = raw.shutdown(Shutdown::Write));
        self.has_ended_writing = true;
    }

    fn reset(&mut self) {
        if let Some(raw) = self.raw.take() {
            socket2::SockRef::from(&raw).set_linger(Some(Duration::ZERO)).unwrap();
            (self.stream, self.has_reset) = (None, true);
        }
    }

    fn note_server_closes(&mut self) {
        let on_the_way = self.stream.as_ref().map_or(0, |it| it.send_queue_size().unwrap());
        let arrived = self.sent.saturating_sub(on_the_way);
        self.owed = self.request_ends.iter().filter(|&&end| end <= arrived).count();
    }

    fn check(&self) {
        let (mut rest, mut answered) = (&self.received[..], 0);
        for (ask, &end) in self.asked.iter().zip(&self.request_ends) {
            let Some(reply) = parse(&mut rest, !self.saw_reset && !self.has_reset) else { break };
            answered += 1;
            if end > self.sent {
                return assert!(
                    reply.head.starts_with(" 400"),
                    "an unfinished request got {}",
                    reply.head
                );
            }
            let expected = content(ask.size);
            assert!(reply.head.starts_with(" 200") && expected.starts_with(&reply.body), "{ask:?}");
            assert!(!reply.is_whole || reply.body == expected, "a broken response looks whole");
            assert!(!reply.is_whole || ask.route != Route::Fails, "a failed stream looks whole");
            assert!(
                reply.is_whole || ask.route == Route::Fails || self.has_reset,
                "{ask:?} was cut"
            );
            if ask.is_http10 || !reply.is_whole || reply.head.contains("connection: close") {
                return assert!(rest.is_empty());
            }
        }
        assert!(self.has_reset || rest.is_empty(), "{} is left over", rest.escape_ascii());
        assert!(self.has_reset || answered >= self.owed, "{answered} of {} answered", self.owed);
    }
}

struct Reply {
    /// From the space before the status on.
    head: String,
    body: Vec<u8>,
    /// Whether a client would take it for whole.
    is_whole: bool,
}

/// Takes the bytes up to `delimiter`, if that is there.
fn take_until<'a>(bytes: &mut &'a [u8], delimiter: &[u8]) -> Option<&'a str> {
    let end = bytes.windows(delimiter.len()).position(|window| window == delimiter)?;
    Some(str::from_utf8(&bytes.split_off(..end + delimiter.len())?[..end]).unwrap())
}

fn parse(bytes: &mut &[u8], ended_cleanly: bool) -> Option<Reply> {
    let head = take_until(bytes, b"\r\n\r\n")?["HTTP/1.1".len()..].to_owned();
    let mut body = Vec::new();
    let mut take = |bytes: &mut &[u8], size: usize| {
        let is_there = size <= bytes.len();
        body.extend(bytes.split_off(..size.min(bytes.len())).unwrap());
        is_there
    };
    let is_whole = match head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
        Some(length) => take(bytes, length.parse().unwrap()),
        None if head.contains("chunked") => loop {
            let Some(size) = take_until(bytes, b"\r\n") else { break false };
            let size = usize::from_str_radix(size, 16).unwrap();
            if !take(bytes, size) || take_until(bytes, b"\r\n").is_none() {
                break false;
            } else if size == 0 {
                break true;
            }
        },
        None => (take(bytes, usize::MAX), ended_cleanly).1,
    };
    if !is_whole {
        *bytes = &[];
    }
    Some(Reply { head, body, is_whole })
}

fn run_http1(steps: Vec<(usize, Action)>) {
    let descriptors = open_descriptors();
    let mut runtime = Runtime::builder().build().unwrap();
    let server = runtime.enter(start).unwrap();
    let (mut clients, mut is_closed) = ([(); CLIENTS].map(|()| Client::connect(&server)), false);
    for (who, action) in steps.into_iter().chain([(0, Action::CloseServer)]) {
        let client = &mut clients[who];
        match action {
            Action::Send(ask, amount) => {
                client.ask(ask);
                client.write(amount);
            }
            Action::Read(amount) => client.read(amount),
            Action::EndWriting => client.end_writing(),
            Action::Reset => client.reset(),
            Action::Turns(count) => (0..count).for_each(|_| _ = runtime.turn(Wait::No).unwrap()),
            Action::CloseServer if is_closed => {}
            Action::CloseServer => {
                clients.iter_mut().for_each(Client::note_server_closes);
                server.close();
                is_closed = true;
            }
        }
    }
    let began = Instant::now();
    while runtime.turn(Wait::No).unwrap() | clients.iter().any(|client| client.raw.is_some()) {
        assert!(began.elapsed() < PATIENCE / 3, "{} connections are left", server.connections());
        for client in &mut clients {
            client.write(usize::MAX);
            if client.unsent.is_empty() && !client.has_ended_writing {
                client.end_writing();
            }
            client.read(1 << 18);
        }
    }
    assert_eq!(server.connections(), 0);
    drop(runtime);
    assert_eq!(open_descriptors(), descriptors);
    clients.iter().for_each(Client::check);
}

#[test]
fn http1_responses_are_whole_or_visibly_broken() {
    in_own_process(|| {
        let steps = prop::collection::vec((0..CLIENTS, actions()), 0..40);
        let run = |steps| {
            run_http1(steps);
            Ok(())
        };
        TestRunner::new(crate::config(300)).run(&steps, run).unwrap();
    });
}

/// One HTTP/2 stream: what it asks, how many turns it waits first, and after how many pieces it cancels.
type Stream = (Ask, usize, Option<usize>);

async fn turns(count: usize) {
    for _ in 0..count {
        yield_now().await;
    }
}

/// Returns the body and whether it was whole, or `None` if the request was refused or cancelled.
async fn exchange(
    client: h2::client::SendRequest<Bytes>,
    (Ask { route, size, .. }, delay, cancels_after): Stream,
) -> Option<(Vec<u8>, bool)> {
    turns(delay).await;
    let request = Request::post(format!("http://a/{route:?}/{size}")).body(()).unwrap();
    let (response, mut upload) =
        client.ready().await.ok()?.send_request(request, route != Route::Echo).ok()?;
    if route == Route::Echo {
        upload.send_data(content(size).into(), true).ok()?;
    }
    let mut pieces = match response.await {
        Ok(response) => response.into_body(),
        // `GOAWAY` says that the server has not begun this request.
        Err(error) if error.is_go_away() => return None,
        Err(_) => return Some((Vec::new(), false)),
    };
    let mut body = Vec::new();
    for _ in 0..cancels_after.unwrap_or(usize::MAX) {
        let Some(Ok(piece)) = pieces.data().await else {
            return Some((body, pieces.is_end_stream()));
        };
        let _ = pieces.flow_control().release_capacity(piece.len());
        body.extend(piece);
    }
    None
}

async fn run_http2(streams: Vec<Stream>, window: u32, closes_after: usize) {
    let server = start();
    let socket = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let handshake = h2::client::Builder::new().initial_window_size(window).handshake(socket);
    let (client, connection) = handshake.await.unwrap();
    spawn(connection);
    let exchanges: Vec<_> = streams.iter().map(|&it| spawn(exchange(client.clone(), it))).collect();
    turns(closes_after).await;
    server.close();
    for ((ask, delay, cancels_after), exchange) in streams.into_iter().zip(exchanges) {
        match exchange.await.unwrap() {
            Some((body, is_whole)) => {
                assert_eq!(is_whole, ask.route != Route::Fails, "{ask:?}");
                assert!(!is_whole || body == content(ask.size), "{ask:?}");
            }
            None => {
                assert!(cancels_after.is_some() || delay >= closes_after, "{ask:?} was refused")
            }
        }
    }
    server.closed().await.unwrap();
    assert_eq!(server.connections(), 0);
}

#[test]
#[ignore = "slow: it makes many random exchanges"]
fn http2_responses_are_whole_or_visibly_broken() {
    in_own_process(|| {
        let stream = (asks(), 0..20_usize, prop::option::weighted(0.2, 0..4_usize));
        let cases = (prop::collection::vec(stream, 0..12), 1000..2_000_000_u32, 0..40_usize);
        let run = |(streams, window, closes_after)| {
            let descriptors = open_descriptors();
            phaseloop::block_on(run_http2(streams, window, closes_after)).unwrap();
            assert_eq!(open_descriptors(), descriptors);
            Ok(())
        };
        TestRunner::new(crate::config(100)).run(&cases, run).unwrap();
    });
}
