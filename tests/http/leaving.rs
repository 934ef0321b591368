//! Clients that leave, and handlers that want to know.

use crate::running::Running;
use crate::{UPGRADE, app, patient};
use futures_lite::{StreamExt, stream};
use phaseloop::http::{self, Body, Builder, Request, Response, Server};
use phaseloop::{context::Local, spawn, time};
use std::net::Shutdown;
use std::sync::mpsc::{Receiver, channel};
use support::client::{Client, get, post, post_head};
use support::{PATIENCE, ms, on_drop};

/// Has the server report `began`, `disconnected`, and `dropped` for its handler or its stream.
fn watched(builder: Builder) -> (Running, Receiver<&'static str>) {
    let (report, reports) = channel();
    let server = Running::start(builder, async move |request| {
        let (gone, tell, tell_drop) =
            (http::disconnected(&request), report.clone(), report.clone());
        spawn(async move {
            gone.await;
            tell.send("disconnected")
        });
        let guard = on_drop(move || _ = tell_drop.send("dropped"));
        report.send("began")?;
        if request.uri() != "/events" {
            return app(request).await;
        }
        let quiet = stream::pending::<std::io::Result<String>>().inspect(move |_| _ = &guard);
        Ok(Response::new(Body::from_stream(quiet)))
    });
    (server, reports)
}

fn next<const N: usize>(reports: &Receiver<&'static str>) -> [&'static str; N] {
    let mut next = [(); N].map(|()| reports.recv_timeout(PATIENCE).unwrap());
    next.sort_unstable();
    next
}

/// The first request of each waits for ever. All but the first two leave bytes unread behind it.
fn ways_to_wait() -> impl Iterator<Item = Vec<u8>> {
    let upload = [post_head("/never", 1 << 20), vec![0; 40_000]].concat();
    let pipelined = [get("/events"), get("/").repeat(1000)].concat();
    // Wine reports no end behind unread bytes.
    [get("/never"), get("/events"), pipelined, upload].into_iter().take(if cfg!(wine) {
        2
    } else {
        4
    })
}

#[test]
fn a_client_that_ends_is_let_go_at_once() {
    let (server, reports) = watched(patient());
    for bytes in ways_to_wait() {
        let mut client = Client::connect(server.address);
        client.send(bytes);
        assert_eq!(next(&reports), ["began"]);
        client.stream().shutdown(Shutdown::Write).unwrap();
        assert_eq!(next(&reports), ["disconnected", "dropped"]);
        server.wait_for_connections(0);
    }
}

#[test]
fn with_half_close_it_is_let_go_at_the_idle_timeout_or_its_reset() {
    for resets in [false, true] {
        let builder = if resets { patient() } else { patient().idle_timeout(ms(100)) };
        let (server, reports) = watched(builder.half_close(true));
        for bytes in ways_to_wait() {
            let mut client = Client::connect(server.address);
            client.send(bytes);
            assert_eq!(next(&reports), ["began"]);
            if resets {
                socket2::SockRef::from(client.stream()).set_linger(Some(ms(0))).unwrap();
                drop(client);
            } else {
                client.stream().shutdown(Shutdown::Write).unwrap();
            }
            assert_eq!(next(&reports), ["disconnected", "dropped"]);
            server.wait_for_connections(0);
        }
    }
}

#[test]
fn a_client_is_not_disconnected_by_the_end_of_its_request_nor_by_an_upgrade() {
    let (server, reports) = watched(patient());
    for request in [get("/"), UPGRADE.into()] {
        let mut client = Client::connect(server.address);
        client.send(request).head();
        assert_eq!(next(&reports), ["began", "dropped"]);
        assert!(reports.recv_timeout(ms(50)).is_err());
        drop(client);
        assert_eq!(next(&reports), ["disconnected"]);
    }
}

fn either<B: 'static>(request: &Request<B>) -> impl Future<Output = ()> + Send + 'static + use<B> {
    futures_lite::future::or(http::disconnected(request), http::closing(request))
}

#[test]
fn a_handler_hears_whatever_it_has_done_with_the_request_and_can_still_answer() {
    let start = || {
        Running::start(patient().half_close(true), async |request| {
            match request.uri().path() {
                "/moved" => spawn(async move { either(&request).await }).await?,
                "/mapped" => either(&request.map(|_| "another body")).await,
                _ => return app(request).await,
            }
            Ok(Response::new("heard".into()))
        })
    };
    for path in ["/moved", "/mapped"] {
        let server = start();
        let [mut leaving, mut staying] = [(); 2].map(|()| Client::connect(server.address));
        for client in [&mut leaving, &mut staying] {
            client.send([get("/"), get(path)].concat()).reply();
        }
        leaving.stream().shutdown(Shutdown::Write).unwrap();
        assert_eq!(leaving.reply().text(), "heard");
        server.with(Server::close);
        let reply = staying.reply();
        assert_eq!((reply.text(), reply.header("connection")), ("heard", Some("close")));
        server.ended();
    }
}

#[test]
fn a_cancelled_handler_or_stream_hears_of_it_and_is_dropped_in_its_own_context() {
    static USER: Local<&str> = Local::new();
    let (report, reports) = channel();
    let handler = async move |request: Request| {
        let (gone, report) = (http::disconnected(&request), report.clone());
        let work = async move {
            let tell = report.clone();
            let _guard = on_drop(move || _ = tell.send(USER.get().unwrap_or("nobody")));
            report.send("began")?;
            gone.await;
            report.send("heard")?;
            std::future::pending::<Result<String, phaseloop::Reason>>().await
        };
        Ok(Response::new(match request.uri().path() {
            "/stream" => USER.run("ann", || Body::from_stream(stream::once_future(work))),
            _ => work.await?.into(),
        }))
    };
    let server = Running::start_with(|listener| {
        USER.run("all", || patient().serve(listener, handler).unwrap())
    });
    for (path, user) in [("/stream", "ann"), ("/handler", "all")] {
        let mut client = Client::connect(server.address);
        client.send(get(path));
        assert_eq!(next(&reports), ["began"]);
        drop(client);
        assert_eq!(next(&reports), [user, "heard"]);
    }
}

#[test]
fn a_panic_in_the_drop_of_a_cancelled_handler_is_reported() {
    let server = Running::start(patient(), async |request| {
        let _guard = on_drop(|| panic!("in a guard"));
        app(request).await
    });
    let mut client = Client::connect(server.address);
    client.send(get("/never")).stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest(), b"");
    assert!(server.errors()[0].ends_with("a handler panicked: in a guard"));
}

#[test]
fn a_handler_that_is_reading_gets_the_whole_upload_of_a_client_that_has_ended() {
    let server = Running::start(patient(), async |request| {
        let (mut body, mut size) = (request.into_body(), 0);
        while size < 100_000 {
            if size > 0 {
                time::sleep(ms(5)).await;
            }
            size += body.chunk().await?.unwrap().len();
        }
        Ok(Response::new(size.to_string().into()))
    });
    let mut client = Client::connect(server.address);
    client.send(post("/", vec![0; 100_000])).stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.reply().text(), "100000");
}
