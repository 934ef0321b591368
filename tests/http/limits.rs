use crate::running::Running;
use crate::{LARGE, UPGRADE, app, patient, start_app};
use futures_lite::stream;
use phaseloop::http::{Body, Response, StatusCode};
use phaseloop::net::TcpListener;
use phaseloop::time::{self, sleep};
use phaseloop::{Profile, yield_now};
use std::io::{self, Write};
use std::time::{Duration, Instant};
use support::client::{Client, ask, get, post, post_head};
use support::{ms, virtual_runtime};

const SHORT: Duration = Duration::from_millis(100);

fn with_header_of(size: usize) -> String {
    format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {}\r\n\r\n", "x".repeat(size))
}

#[test]
fn a_large_head_gets_431() {
    let server = start_app();
    assert_eq!(ask(server.address, with_header_of(31 << 10)).status, 200);
    assert_eq!(ask(server.address, with_header_of(32 << 10)).status, 431);
    let strict = Running::start(patient().max_header_size(200), app);
    assert_eq!(ask(strict.address, with_header_of(100)).status, 200);
    assert_eq!(ask(strict.address, with_header_of(200)).status, 431);
    let lax = Running::start(patient().max_header_size(1 << 20), app);
    assert_eq!(ask(lax.address, with_header_of(1000 << 10)).status, 200);
}

#[test]
fn collecting_a_large_body_gets_413_before_it_ends() {
    let server = Running::start(patient().max_body_size(5), app);
    assert_eq!(ask(server.address, post("/text", "12345")).summary(), (200, "12345"));
    let refused = (413, "the request's body is over the limit of 5 bytes\n");
    assert_eq!(ask(server.address, post_head("/text", 6)).summary(), refused);
    let chunked = "POST /text HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n123\r\n3\r\n456\r\n";
    assert_eq!(ask(server.address, chunked).summary(), refused);
    assert_eq!(ask(server.address, post("/echo", "123456")).summary(), (200, "123456"));
}

#[test]
fn a_client_that_sends_it_all_before_it_reads_still_learns_why_it_was_refused() {
    let server = start_app();
    assert_eq!(ask(server.address, post("/text", vec![b'x'; 8 << 20])).status, 413);
    assert_eq!(ask(server.address, with_header_of(8 << 20)).status, 431);
}

#[test]
fn connections_over_the_cap_are_closed_until_there_is_room() {
    let server = Running::start(patient().max_connections(1), app);
    let mut first = Client::connect(server.address);
    assert_eq!(first.send(get("/")).reply().status, 200);
    assert_eq!(Client::connect(server.address).rest(), b"");
    drop(first);
    server.wait_for_connections(0);
    assert_eq!(ask(server.address, get("/")).status, 200);
}

#[test]
fn a_silent_client_is_closed_at_the_header_timeout() {
    let server = Running::start(patient().header_timeout(SHORT), app);
    // Twice, because the clock stops when the last connection has gone.
    for _ in 0..2 {
        let began = Instant::now();
        assert_eq!(Client::connect(server.address).rest(), b"");
        assert!(began.elapsed() >= SHORT);
        std::thread::sleep(SHORT);
    }
}

#[test]
#[cfg_attr(unix, ignore = "slow: it waits out real timeouts")]
fn a_head_that_drips_gets_408_though_an_idle_connection_stays() {
    let timeout = ms(1000);
    let server = Running::start(patient().header_timeout(timeout), app);
    let mut client = Client::connect(server.address);
    client.send(post("/text", "first")).reply();
    std::thread::sleep(timeout * 3 / 2);

    let (began, mut drip) = (Instant::now(), client.stream().try_clone().unwrap());
    client.send("GET / HTTP/1.1\r\nHost: a\r\nX-Endless: ");
    let dripping = std::thread::spawn(move || {
        while drip.write_all(b"x").is_ok() {
            std::thread::sleep(ms(50));
        }
    });
    let head = client.head();
    assert!(head.status == 408 && head.header("date").is_some_and(|date| date.ends_with(" GMT")));
    assert!(began.elapsed() >= timeout);
    dripping.join().unwrap();
}

#[test]
#[cfg_attr(unix, ignore = "slow: it waits out real timeouts")]
fn a_stalled_handshake_times_out_and_holds_up_nobody() {
    let server = Running::start_with(|listener| {
        let handshake = async |stream: phaseloop::net::TcpStream| {
            stream.read_chunk().await?;
            stream.write_all(b"welcome\n").await.map(|()| stream)
        };
        patient().header_timeout(ms(2000)).serve_with(listener, handshake, app).unwrap()
    });
    let (mut stalled, mut other) =
        (Client::connect(server.address), Client::connect(server.address));
    assert_eq!(other.send("!").line(), "welcome");
    assert_eq!(other.send(get("/")).reply().status, 200);
    assert_eq!(stalled.rest(), b"");
}

#[test]
fn an_idle_connection_is_closed() {
    let server = Running::start(patient().idle_timeout(SHORT), app);
    let (began, mut client) = (Instant::now(), Client::connect(server.address));
    client.send(get("/")).reply();
    assert_eq!(client.rest(), b"");
    assert!(began.elapsed() >= SHORT);
}

#[test]
fn a_stalled_upload_gets_408() {
    let server = Running::start(patient().idle_timeout(SHORT), app);
    let reply = ask(server.address, post_head("/text", 10));
    assert_eq!(reply.summary(), (408, "the request's body stopped arriving for 100ms\n"));
}

#[test]
fn a_client_that_stops_reading_is_dropped() {
    let server = Running::start(patient().idle_timeout(SHORT), app);
    let mut client = Client::connect(server.address);
    client.send(get("/endless")).head();
    server.wait_for_connections(0);
}

#[test]
fn waiting_for_the_server_has_no_limit() {
    let server = Running::start(patient().idle_timeout(SHORT), async |_| {
        sleep(SHORT * 3).await;
        Ok(Response::new(Body::from_stream(stream::once_future(async {
            sleep(SHORT * 3).await;
            io::Result::Ok("at last")
        }))))
    });
    assert_eq!(ask(server.address, get("/")).text(), "at last");
}

#[test]
fn an_upload_is_timed_only_while_it_is_read_whichever_thread_reads_it() {
    let (report, reports) = std::sync::mpsc::channel();
    let server = Running::start(patient().idle_timeout(SHORT), async move |request| {
        let report = report.clone();
        std::thread::spawn(move || {
            std::thread::sleep(SHORT * 4);
            let body = futures_lite::future::block_on(request.into_body().bytes());
            report.send(body.map(|body| body.len()).map_err(|error| error.status()))
        });
        Ok(Response::default())
    });
    let upload = post("/", vec![0; 50_000]);
    for (sent, leaves, read) in [
        (&upload[..], false, Ok(50_000)),
        (&upload, true, Ok(50_000)),
        (&upload[..30_000], false, Err(StatusCode::REQUEST_TIMEOUT)),
    ] {
        let mut client = Client::connect(server.address);
        assert_eq!(client.send(sent).reply().status, 200);
        let _staying = (!leaves).then_some(client);
        assert_eq!(reports.recv_timeout(support::PATIENCE).unwrap(), read);
    }
}

#[test]
fn the_end_of_an_upload_after_its_answer_is_not_taken_for_a_next_head() {
    let timeout = ms(1000);
    let server = Running::start(patient().header_timeout(timeout), async |request| {
        phaseloop::spawn(request.into_body().bytes());
        Ok(Response::default())
    });
    let mut client = Client::connect(server.address);
    client.send(post_head("/", 4)).reply();
    client.send("late");
    std::thread::sleep(timeout * 3 / 2);
    assert_eq!(client.send(get("/")).reply().status, 200);
}

#[test]
fn an_upgraded_connection_has_no_timeout() {
    let server = Running::start(patient().idle_timeout(SHORT), app);
    let mut client = Client::connect(server.address);
    client.send(UPGRADE).head();
    std::thread::sleep(SHORT * 3);
    assert_eq!(client.send("still here\n").line(), "still here");
}

#[test]
#[cfg_attr(wine, ignore = "Wine hides a slow reader behind megabytes of send queue")]
#[cfg_attr(unix, ignore = "slow: it waits out real timeouts")]
fn a_slow_but_steady_reader_is_not_idle() {
    let limit = ms(1500);
    let server = Running::start(patient().idle_timeout(limit), app);
    let mut client = Client::connect(server.address);
    client.send(get("/large")).head();
    // Far too little for the kernel to ask the server for more.
    let (began, mut got) = (Instant::now(), 0);
    while began.elapsed() < limit * 2 {
        got += client.take(16 << 10).len();
        std::thread::sleep(ms(40));
    }
    client.take(LARGE - got);
}

#[test]
fn bytes_that_came_in_time_are_not_timed_out_by_a_busy_loop() {
    let limit = ms(1000);
    let server = Running::start(patient().idle_timeout(limit), app);
    let mut client = Client::connect(server.address);
    client.send([get("/"), post_head("/text", 7)].concat()).reply();
    let mut client = server.with(move |_| {
        client.send("in time");
        std::thread::sleep(limit * 3 / 2);
        client
    });
    assert_eq!(client.reply().summary(), (200, "in time"));
}

#[test]
fn a_request_that_waits_unread_at_the_limit_is_answered() {
    let mut runtime = virtual_runtime(Profile::Node);
    let status = runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = patient().header_timeout(ms(2400)).serve(listener, app).unwrap();
        let mut client = Client::connect(server.local_addr().unwrap());
        while server.connections() == 0 {
            yield_now().await;
        }
        // The loop is busy from just before the limit until well after it.
        sleep(ms(2390)).await;
        yield_now().await;
        client.send(get("/"));
        time::busy(ms(1000));
        sleep(ms(500)).await;
        client.reply().status
    });
    assert_eq!(status.unwrap(), 200);
}
