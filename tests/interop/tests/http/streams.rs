//! HTTP/2's streams and windows, with h2's own client, which can do all that the protocol allows.

use crate::serve;
use futures_lite::{AsyncReadExt, AsyncWriteExt, StreamExt, stream};
use h2::client::{ResponseFuture, SendRequest};
use h2::{Ping, PingPong, RecvStream};
use phaseloop::events::EventEmitter;
use phaseloop::http::{self, Body, Bytes, Request, Response, Server};
use phaseloop::net::TcpStream;
use phaseloop::time::{sleep, timeout};
use phaseloop::{Promise, Reason, spawn};
use std::future::pending;
use support::{ms, run_async};

const LARGE: usize = 8 << 20;

async fn app(request: Request) -> Result<Response, Reason> {
    let mut response = Response::builder().header("connection", "x-hop").header("x-hop", "1");
    let body = match request.uri().path() {
        "/large" => vec![7; LARGE].into(),
        "/echo" => request.into_body().into(),
        "/never" => pending().await,
        "/fails" => Body::from_stream(stream::iter([Ok("so far"), Err(Reason::msg("no more"))])),
        path => {
            response = response.status(path[1..].parse().unwrap_or(200));
            "Hello!".into()
        }
    };
    Ok(response.body(body)?)
}

async fn connect(server: &Server, window: u32) -> (SendRequest<Bytes>, PingPong) {
    let stream = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let mut builder = h2::client::Builder::new();
    builder.initial_window_size(window).initial_connection_window_size(64 << 20);
    let (client, mut connection) = builder.handshake(stream).await.unwrap();
    let pings = connection.ping_pong().unwrap();
    spawn(connection);
    (client, pings)
}

fn head(method: &str, path: &str) -> Request<()> {
    let builder = Request::builder().method(method).uri(format!("http://localhost{path}"));
    builder.body(()).unwrap()
}

fn get(client: &mut SendRequest<Bytes>, path: &str) -> ResponseFuture {
    client.send_request(head("GET", path), true).unwrap().0
}

/// Reads to the end, and gives the window back after `pause` milliseconds for each piece.
async fn size_of(mut body: RecvStream, pause: u64) -> Result<usize, h2::Error> {
    let mut size = 0;
    while let Some(data) = body.data().await.transpose()? {
        if pause > 0 {
            sleep(ms(pause)).await;
        }
        size += data.len();
        let _ = body.flow_control().release_capacity(data.len());
    }
    Ok(size)
}

#[test]
fn head_204_and_304_have_no_body_and_no_response_has_connection_headers() {
    run_async(async || {
        let (mut client, _) = connect(&serve(|same| same, app), 65_535).await;
        for (method, path, length, size) in [
            ("GET", "/200", Some("6"), 6),
            ("HEAD", "/200", Some("6"), 0),
            ("GET", "/204", None, 0),
            ("GET", "/304", None, 0),
        ] {
            let response = client.send_request(head(method, path), true).unwrap().0.await.unwrap();
            let (head, body) = response.into_parts();
            let stated = head.headers.get("content-length").map(|it| it.to_str().unwrap());
            assert_eq!(
                (stated, size_of(body, 0).await.unwrap()),
                (length, size),
                "{method} {path}"
            );
            assert!(head.headers.contains_key("date") && !head.headers.contains_key("x-hop"));
        }
    });
}

#[test]
fn cookies_are_joined() {
    run_async(async || {
        let handler = async |request: Request| {
            Ok(Response::builder()
                .header("seen", &request.headers()["cookie"])
                .body(Body::empty())?)
        };
        let (mut client, _) = connect(&serve(|same| same, handler), 65_535).await;
        let mut request = head("GET", "/");
        for cookie in ["theme=dark", "basket=7"] {
            request.headers_mut().append("cookie", cookie.parse().unwrap());
        }
        let response = client.send_request(request, true).unwrap().0.await.unwrap();
        assert_eq!(response.headers()["seen"], "theme=dark; basket=7");
    });
}

#[test]
fn a_host_must_agree_with_the_authority() {
    run_async(async || {
        let (mut client, _) = connect(&serve(|same| same, app), 65_535).await;
        for (host, status) in
            [("LocalHost", 200), ("localhost:80", 200), ("localhost:81", 400), ("other", 400)]
        {
            let mut request = head("GET", "/");
            request.headers_mut().insert("host", host.parse().unwrap());
            let response = client.send_request(request, true).unwrap().0.await.unwrap();
            assert_eq!(response.status(), status, "{host}");
        }
    });
}

#[test]
fn an_upload_may_be_quiet_once_its_response_has_begun() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(100)), app);
        let (mut client, _) = connect(&server, 65_535).await;
        let (response, mut upload) = client.send_request(head("POST", "/echo"), false).unwrap();
        let echoed = response.await.unwrap().into_body();
        sleep(ms(400)).await;
        upload.send_data("hello".into(), true).unwrap();
        assert_eq!(size_of(echoed, 0).await.unwrap(), 5);
    });
}

#[test]
fn unread_uploads_on_all_other_streams_hold_up_nobody() {
    run_async(async || {
        let (mut client, _) = connect(&serve(|same| same, app), 65_535).await;
        let mut upload = |path| {
            let (response, mut upload) = client.send_request(head("POST", path), false).unwrap();
            upload.send_data(vec![0; 1 << 20].into(), true).unwrap();
            response
        };
        let _unread: Vec<_> = (0..199).map(|_| upload("/never")).collect();
        let echoed = upload("/echo").await.unwrap().into_body();
        assert_eq!(size_of(echoed, 0).await.unwrap(), 1 << 20);
    });
}

#[test]
fn a_stalled_stream_is_reset_whatever_else_its_client_does() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(200)), app);
        let (mut client, mut pings) = connect(&server, 1000).await;
        let _long_poll = get(&mut client, "/never");
        let mut stalled = get(&mut client, "/large").await.unwrap().into_body();
        spawn(size_of(get(&mut client, "/large").await.unwrap().into_body(), 5));
        spawn(async move {
            while pings.ping(Ping::opaque()).await.is_ok() && get(&mut client, "/").await.is_ok() {
                sleep(ms(5)).await;
            }
        });
        let error =
            stream::poll_fn(|cx| stalled.poll_data(cx)).find_map(Result::err).await.unwrap();
        assert_eq!((error.is_reset(), error.reason()), (true, Some(h2::Reason::CANCEL)));
    });
}

#[test]
fn a_stream_that_stalls_at_its_last_piece_ends_with_its_connection() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(100)), app);
        let (mut client, _) = connect(&server, 1).await;
        let mut stalled = get(&mut client, "/").await.unwrap().into_body();
        assert!(stream::poll_fn(|cx| stalled.poll_data(cx)).find_map(Result::err).await.is_some());
    });
}

#[test]
fn pings_do_not_keep_an_idle_connection() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(100)), app);
        let (mut client, mut pings) = connect(&server, 65_535).await;
        get(&mut client, "/").await.unwrap();
        while pings.ping(Ping::opaque()).await.is_ok() {
            sleep(ms(5)).await;
        }
    });
}

#[test]
fn a_reader_that_grants_little_but_steadily_is_not_idle() {
    run_async(async || {
        let handler = async |_| Ok(Response::new(vec![7; 5000].into()));
        let server = serve(|builder| builder.idle_timeout(ms(500)), handler);
        let (mut client, _) = connect(&server, 100).await;
        let body = get(&mut client, "/").await.unwrap().into_body();
        assert_eq!(size_of(body, 25).await.unwrap(), 5000);
    });
}

#[test]
fn a_failed_body_resets_its_stream_alone() {
    run_async(async || {
        let server = serve(|same| same, app);
        server.on_error(|_| ());
        let (mut client, _) = connect(&server, 65_535).await;
        let failing = async { size_of(get(&mut client, "/fails").await?.into_body(), 0).await };
        assert_eq!(failing.await.unwrap_err().reason(), Some(h2::Reason::INTERNAL_ERROR));
        assert_eq!(get(&mut client, "/").await.unwrap().status(), 200);
    });
}

#[test]
fn a_download_outlasts_the_close() {
    run_async(async || {
        let server = serve(|same| same, app);
        let (mut client, _) = connect(&server, 4 << 20).await;
        let body = get(&mut client, "/large").await.unwrap().into_body();
        server.close();
        assert_eq!(size_of(body, 1).await.unwrap(), LARGE);
        server.closed().await.unwrap();
    });
}

#[test]
#[ignore = "slow: it waits out the close"]
fn an_idle_client_that_does_not_answer_goaway_does_not_hold_up_the_close() {
    run_async(async || {
        let server = serve(|same| same, app);
        let stream = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
        let _never_polled = h2::client::handshake(stream.clone()).await.unwrap();
        stream.read_chunk().await.unwrap();
        server.close();
        server.closed().await.unwrap();
    });
}

#[test]
fn only_the_cancelled_stream_is_disconnected() {
    run_async(async || {
        let heard = EventEmitter::<String>::new();
        let tell = heard.clone();
        let server = serve(
            |same| same,
            async move |request| {
                tell.emit(&format!("{} began", request.uri().path()));
                http::disconnected(&request).await;
                tell.emit(&format!("{} is gone", request.uri().path()));
                pending().await
            },
        );
        let (mut client, _) = connect(&server, 65_535).await;
        let _kept = get(&mut client, "/kept");
        assert_eq!(heard.next_event().await.unwrap(), "/kept began");
        let cancelled = get(&mut client, "/cancelled");
        assert_eq!(heard.next_event().await.unwrap(), "/cancelled began");
        drop(cancelled);
        assert_eq!(heard.next_event().await.unwrap(), "/cancelled is gone");
        assert!(timeout(ms(50), heard.next_event()).await.is_err());
    });
}

#[test]
fn connect_is_upgraded_to_a_tunnel() {
    run_async(async || {
        let server = serve(
            |same| same,
            async |mut request| {
                let upgrade = http::upgrade(&mut request);
                spawn(async {
                    let (reader, writer) = futures_lite::io::split(upgrade.await?);
                    futures_lite::io::copy(reader, writer).await
                });
                Ok(Response::default())
            },
        );
        let (mut client, _) = connect(&server, 65_535).await;
        let request = Request::connect("localhost:80").body(()).unwrap();
        let (response, mut upload) = client.send_request(request, false).unwrap();
        let echoed = response.await.unwrap().into_body();
        upload.send_data(vec![0; 1 << 20].into(), true).unwrap();
        assert_eq!(size_of(echoed, 0).await.unwrap(), 1 << 20);
    });
}

/// Has the server answer a `CONNECT` with `status`, end its own side of the tunnel, and read the rest.
async fn tunnel(status: u16) -> (h2::SendStream<Bytes>, Promise<Option<usize>>) {
    let (read, resolver) = Promise::with_resolvers();
    let handler = async move |mut request: Request| {
        let (upgrade, resolver) = (http::upgrade(&mut request), resolver.clone());
        let reading = async {
            let mut tunnel = upgrade.await?;
            tunnel.close().await?;
            tunnel.read_to_end(&mut Vec::new()).await
        };
        spawn(async move { resolver.resolve(reading.await.ok()) });
        Ok(Response::builder().status(status).body("no part of a tunnel".into())?)
    };
    let server = serve(|builder| builder.idle_timeout(ms(100)), handler);
    let (mut client, _) = connect(&server, 65_535).await;
    let request = Request::connect("localhost:80").body(()).unwrap();
    let (response, upload) = client.send_request(request, false).unwrap();
    size_of(response.await.unwrap().into_body(), 0).await.unwrap();
    (upload, read)
}

#[test]
fn a_tunnel_has_no_timeouts_even_when_it_is_half_closed() {
    run_async(async || {
        let (mut upload, read) = tunnel(200).await;
        sleep(ms(1500)).await;
        upload.send_data("late".into(), true).unwrap();
        assert_eq!(read.await.unwrap(), Some(4));
    });
}

#[test]
fn a_tunnel_that_is_refused_or_reset_is_an_error() {
    run_async(async || {
        assert_eq!(tunnel(403).await.1.await.unwrap(), None);
        let (mut upload, read) = tunnel(200).await;
        upload.send_reset(h2::Reason::CONNECT_ERROR);
        assert_eq!(read.await.unwrap(), None);
    });
}
