use crate::{http2_client, post, serve, summary};
use futures_lite::stream;
use phaseloop::http::{Body, Request, Response};
use phaseloop::{Reason, spawn, time};
use std::io;
use support::{ms, run_async};

async fn app(request: Request) -> Result<Response, Reason> {
    Ok(Response::new(match request.uri().path() {
        "/echo" => request.into_body().into(),
        "/text" => request.into_body().text().await?.into(),
        "/endless" => Body::from_stream(stream::repeat_with(|| io::Result::Ok(vec![0; 4096]))),
        "/never" => std::future::pending().await,
        "/panic" => panic!("on one stream"),
        _ => format!("{:?}", request.version()).into(),
    }))
}

fn after(delay: u64, text: &'static str) -> Body {
    Body::from_stream(stream::once_future(async move {
        time::sleep(ms(delay)).await;
        io::Result::Ok(text)
    }))
}

#[test]
fn streams_do_not_wait_for_each_other_nor_share_a_panic() {
    run_async(async || {
        let server = serve(|same| same, app);
        server.on_error(|_| ());
        let (mut client, _) = http2_client(&server).await;
        let _stuck = client.send_request(post("/never", ""));
        let panicked = summary(client.send_request(post("/panic", ""))).await;
        assert_eq!(panicked, "500 Internal Server Error\n");
        assert_eq!(summary(client.send_request(post("/", ""))).await, "200 HTTP/2.0");
    });
}

#[test]
fn a_body_larger_than_every_window_streams_both_ways() {
    run_async(async || {
        let (server, large) = (serve(|same| same, app), "0123456".repeat(1 << 20));
        let (mut client, _) = http2_client(&server).await;
        assert!(summary(client.send_request(post("/echo", large.clone()))).await[4..] == large);
    });
}

#[test]
fn the_limits_hold() {
    run_async(async || {
        let server = serve(|builder| builder.max_body_size(3).max_header_size(1000), app);
        let (mut client, _) = http2_client(&server).await;
        assert!(summary(client.send_request(post("/text", "1234"))).await.starts_with("413"));
        let mut large = post("/", "");
        large.headers_mut().insert("cookie", "x".repeat(1000).parse().unwrap());
        assert_eq!(summary(client.send_request(large)).await, "431 ");
    });
}

#[test]
fn a_stalled_upload_gets_408_and_then_the_idle_connection_closes() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(100)), app);
        let (mut client, connection) = http2_client(&server).await;
        let stalled = Body::from_stream(stream::pending::<io::Result<String>>());
        assert!(summary(client.send_request(post("/text", stalled))).await.starts_with("408"));
        let _ = connection.await.unwrap();
        assert!(client.is_closed());
    });
}

#[test]
fn a_client_that_grants_no_window_is_dropped() {
    run_async(async || {
        let server = serve(|builder| builder.idle_timeout(ms(100)), app);
        let (mut client, connection) = http2_client(&server).await;
        let _unread = client.send_request(post("/endless", "")).await.unwrap();
        let _ = connection.await.unwrap();
        // After `GOAWAY`, it is the client that closes first.
        while server.connections() > 0 {
            time::sleep(ms(1)).await;
        }
    });
}

#[test]
fn closing_finishes_open_streams_and_ends_idle_connections() {
    run_async(async || {
        let server = serve(|same| same, app);
        let ((mut idle, _), (mut busy, _)) =
            (http2_client(&server).await, http2_client(&server).await);
        summary(idle.send_request(post("/", ""))).await;
        let response = busy.send_request(post("/echo", after(200, "finished"))).await;
        let reading = spawn(summary(async { response }));
        server.close();
        server.closed().await.unwrap();
        assert_eq!(reading.await.unwrap(), "200 finished");
    });
}

#[test]
fn the_deadline_drops_a_handler_that_never_ends() {
    run_async(async || {
        let dropped = phaseloop::events::EventEmitter::new();
        let emitter = dropped.clone();
        let server = serve(
            |builder| builder.close_timeout(ms(50)),
            async move |request| {
                let emitter = emitter.clone();
                let _guard = support::on_drop(move || _ = emitter.emit(&()));
                app(request).await
            },
        );
        let (mut client, _) = http2_client(&server).await;
        let stuck = client.send_request(post("/never", ""));
        summary(client.send_request(post("/", ""))).await;
        server.close();
        dropped.next_event().await.unwrap();
        assert!(stuck.await.is_err());
    });
}

#[test]
fn on_tokio_an_unreferenced_server_lets_the_run_end_with_its_last_connection() {
    support::bounded(|| {
        let script = || {
            let server = serve(|same| same, app);
            server.set_ref(false);
            spawn(async move {
                let (mut client, _) = http2_client(&server).await;
                summary(client.send_request(post("/", ""))).await
            });
        };
        phaseloop::Runtime::builder().tokio().build().unwrap().run(script).unwrap();
    });
}
