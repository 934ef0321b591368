use crate::{http1_client, http2_client, post, serve, summary};
use axum::extract::Path;
use axum::routing::any;
use axum::{Extension, Json, Router};
use phaseloop::http::{self, Request};
use phaseloop::{spawn_blocking, time};
use serde_json::Value;
use std::future::{Ready, ready};
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use support::{ms, run_async};

async fn double(Path(number): Path<u32>) -> String {
    time::sleep(ms(1)).await;
    spawn_blocking(move || number * 2).await.unwrap().to_string()
}

fn router() -> Router {
    Router::new()
        .route("/double/{number}", any(double))
        .route("/name", any(async |Json(user): Json<Value>| Json(user["name"].clone())))
        .route("/peer", any(async |Extension(peer): Extension<SocketAddr>| peer.ip().to_string()))
        .route("/echo", any(async |body: axum::body::Body| body))
}

#[test]
fn an_axum_router_runs_on_both_protocols() {
    run_async(async || {
        let server = serve(|same| same, http::tower(router()));
        let (mut one, (mut two, _)) = (http1_client(&server).await, http2_client(&server).await);
        for (path, expected) in [
            ("/double/21", "200 42"),
            ("/name", r#"200 "x""#),
            ("/peer", "200 127.0.0.1"),
            ("/echo", r#"200 {"name":"x"}"#),
            ("/other", "404 "),
        ] {
            let request = || {
                let mut request = post(path, r#"{"name":"x"}"#);
                request.headers_mut().insert("content-type", "application/json".parse().unwrap());
                request
            };
            one.ready().await.unwrap();
            assert_eq!(summary(one.send_request(request())).await, expected);
            assert_eq!(summary(two.send_request(request())).await, expected);
        }
    });
}

/// Ready at the second asking, and fails any call that did not wait for that.
#[derive(Clone, Default)]
struct Reluctant {
    asked: u32,
}

impl tower_service::Service<Request> for Reluctant {
    type Response = hyper::Response<String>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.asked += 1;
        cx.waker().wake_by_ref();
        if self.asked < 2 { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let fine = self.asked == 2 && request.uri().path() == "/";
        ready(fine.then(|| hyper::Response::new("ready".into())).ok_or(io::Error::other("no")))
    }
}

#[test]
fn a_service_is_called_once_it_is_ready_and_its_error_answers_500() {
    run_async(async || {
        let server = serve(|same| same, http::tower(Reluctant::default()));
        let (mut client, _) = http2_client(&server).await;
        assert_eq!(summary(client.send_request(post("/", ""))).await, "200 ready");
        assert!(summary(client.send_request(post("/fail", ""))).await.starts_with("500"));
    });
}

#[test]
fn an_axum_handler_hears_of_the_close_on_any_thread() {
    run_async(async || {
        let wait = async |request: axum::extract::Request| {
            let closing =
                spawn_blocking(move || futures_lite::future::block_on(http::closing(&request)));
            closing.await.map(|()| "closing").unwrap()
        };
        let server = serve(|same| same, http::tower(Router::new().route("/", any(wait))));
        let (mut one, (mut two, _)) = (http1_client(&server).await, http2_client(&server).await);
        let responses = (one.send_request(post("/", "")), two.send_request(post("/", "")));
        time::sleep(ms(50)).await;
        server.close();
        assert_eq!([summary(responses.0).await, summary(responses.1).await], ["200 closing"; 2]);
    });
}
