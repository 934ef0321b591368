use crate::{http1_client, post, serve, summary};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use hyper::client::conn::http2;
use hyper::rt::Timer as _;
use phaseloop::http::{self, Body, Executor, Io, Response, StatusCode, Timer};
use phaseloop::{Profile, spawn, time};
use std::time::Duration;
use support::{bounded, ms, run_async, virtual_runtime};

#[test]
fn hypers_client_sends_and_receives_at_once_and_reuses_its_connection() {
    run_async(async || {
        let server =
            serve(|same| same, async |request| Ok(Response::new(request.into_body().into())));
        let (mut client, large) = (http1_client(&server).await, "0123456".repeat(3 << 20));
        assert!(summary(client.send_request(post("/", large.clone()))).await[4..] == large);
        client.ready().await.unwrap();
        assert_eq!(summary(client.send_request(post("/", "again"))).await, "200 again");
    });
}

#[test]
fn hypers_client_upgrades() {
    run_async(async || {
        let server = serve(
            |same| same,
            async |mut request| {
                let upgrade = http::upgrade(&mut request);
                spawn(async { upgrade.await?.write_all(b"upgraded").await });
                let response = hyper::Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
                Ok(response.body(Body::empty())?)
            },
        );
        let request = hyper::Request::get("/")
            .header("host", "localhost")
            .header("upgrade", "greeting")
            .body(Body::empty());
        let response = http1_client(&server).await.send_request(request.unwrap()).await.unwrap();
        let (mut stream, mut text) =
            (Io::new(hyper::upgrade::on(response).await.unwrap()), String::new());
        stream.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "upgraded");
    });
}

#[test]
fn the_timer_runs_the_clients_keep_alive() {
    run_async(async || {
        let (stream, _mute_peer) = support::stream_pair().await;
        let mut builder = http2::Builder::new(Executor);
        builder.timer(Timer).keep_alive_interval(ms(10)).keep_alive_timeout(ms(10));
        let (mut client, connection) = builder.handshake(Io::new(stream)).await.unwrap();
        spawn(connection);
        assert!(client.send_request(post("/", "")).await.unwrap_err().is_timeout());
    });
}

#[test]
fn the_timer_follows_the_loops_clock() {
    bounded(|| {
        let hour = Duration::from_secs(3600);
        let slept = virtual_runtime(Profile::default()).block_on(async {
            Timer.sleep(hour).await;
            Timer.sleep_until(Timer.now() + hour).await;
            time::elapsed()
        });
        assert_eq!(slept.unwrap(), hour * 2);
    });
}

#[test]
fn the_executors_tasks_keep_no_context() {
    static REQUEST: phaseloop::context::Local<u32> = phaseloop::context::Local::new();
    run_async(async || {
        let (seen, resolver) = phaseloop::Promise::with_resolvers();
        let connection = async move { resolver.resolve(REQUEST.get()) };
        REQUEST.run(7, || hyper::rt::Executor::execute(&Executor, connection));
        assert_eq!(seen.await.unwrap(), None);
    });
}
