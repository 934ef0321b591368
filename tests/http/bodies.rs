use crate::running::Running;
use crate::{patient, start_app};
use futures_lite::{StreamExt, stream};
use phaseloop::Reason;
use phaseloop::http::{Body, Response};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use support::client::{Client, ask, get, post_head};
use support::{ms, on_drop, wait_until};

/// Above all that the kernel can buffer for a connection, in both directions.
const BEYOND_BUFFERS: usize = 128 << 20;

#[test]
fn each_piece_is_echoed_before_the_next_is_sent() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send("POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n").head();
    assert_eq!(client.send("3\r\none\r\n").chunk(), b"one");
    assert_eq!(client.send("3\r\ntwo\r\n").chunk(), b"two");
    assert_eq!(client.send("0\r\n\r\n").chunk(), b"");
}

#[test]
fn continue_comes_before_a_streamed_answer() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send(
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: 100-continue\r\n\r\n",
    );
    assert_eq!(client.head().status, 100);
    assert_eq!(client.send("hello").reply().summary(), (200, "hello"));
}

#[test]
fn an_unknown_expectation_loses_no_body() {
    let server = start_app();
    let request =
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nExpect: wonders\r\n\r\nhello";
    assert_eq!(ask(server.address, request).summary(), (200, "hello"));
}

#[test]
fn a_stream_waits_for_its_reader_and_is_dropped_when_that_leaves() {
    let (made, dropped) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let shared = (made.clone(), dropped.clone());
    let server = Running::start(patient(), async move |_| {
        let (made, dropped) = shared.clone();
        let guard = on_drop(move || dropped.store(true, SeqCst));
        Ok(Response::new(Body::from_stream(stream::repeat_with(move || {
            let _owned = &guard;
            assert!(made.fetch_add(4096, SeqCst) < BEYOND_BUFFERS, "nothing pushed back");
            std::io::Result::Ok(vec![0; 4096])
        }))))
    });
    let mut client = Client::connect(server.address);
    // With a request behind it, which is when hyper's `pipeline_flush` buffers without bound.
    client.send(get("/").repeat(2)).head();
    let mut seen = 0;
    wait_until("the stream rests", || {
        std::thread::sleep(ms(200));
        server.with(|_| ());
        std::mem::replace(&mut seen, made.load(SeqCst)) == seen
    });
    assert_eq!((server.errors(), dropped.load(SeqCst)), (vec![], false));
    drop(client);
    wait_until("the stream is dropped", || dropped.load(SeqCst));
}

#[test]
fn an_upload_waits_for_its_handler() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send(post_head("/never", BEYOND_BUFFERS));
    client.stream().set_write_timeout(Some(ms(300))).unwrap();
    let block = vec![0; 1 << 20];
    assert!((0..BEYOND_BUFFERS >> 20).any(|_| client.stream().write_all(&block).is_err()));
}

#[test]
fn a_stream_that_fails_breaks_off_its_response() {
    let server = Running::start(patient(), async |request| {
        let panics = request.uri() == "/panic";
        let failure = stream::once_future(async move {
            phaseloop::yield_now().await;
            if panics { panic!("in the body") } else { Err(Reason::msg("the disk is gone")) }
        });
        Ok(Response::new(Body::from_stream(stream::once(Ok("so far")).chain(failure))))
    });
    for (path, cause) in
        [("/error", "the disk is gone"), ("/panic", "a handler panicked: in the body")]
    {
        let mut client = Client::connect(server.address);
        assert_eq!(client.send(get(path)).head().status, 200);
        assert_eq!(client.chunk(), b"so far");
        assert_eq!(client.rest(), b"", "a last chunk would pass for a whole response");
        let peer = client.stream().local_addr().unwrap();
        assert_eq!(server.errors(), [format!("GET {path} from {peer}: {cause}")]);
    }
}

#[test]
fn a_bad_body_is_the_clients_fault() {
    let server = start_app();
    let reply = ask(server.address, support::client::post("/text", b"caf\xe9"));
    assert!(reply.status == 400 && reply.text().contains("not UTF-8"), "{reply:?}");

    let mut client = Client::connect(server.address);
    client.send(post_head("/text", 10)).send("short");
    client.stream().shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(client.reply().status, 400);
    assert_eq!(server.errors(), [""; 0]);
}

#[test]
fn a_large_piece_arrives_whole_and_in_order() {
    let large = || (0..1_000_003_u32).map(|n| (n % 251) as u8).collect::<Vec<_>>();
    let server = Running::start(patient(), async move |request| {
        let pieces = stream::iter([large(), b"end".to_vec()]).map(std::io::Result::Ok);
        Ok(Response::new(if request.uri() == "/whole" {
            large().into()
        } else {
            Body::from_stream(pieces)
        }))
    });
    let mut client = Client::connect(server.address);
    let whole = client.send(get("/whole")).reply();
    assert!(whole.header("content-length") == Some("1000003") && whole.body == large());
    assert!(client.send(get("/stream")).reply().body == [&large()[..], b"end"].concat());
}

#[test]
fn small_pieces_that_are_ready_are_joined_and_keep_their_order() {
    let pieces =
        || ["a".into(), "b".into(), "c".repeat(5000), "d".into(), String::new(), "e".into()];
    let server = Running::start(patient(), async move |_| {
        let failure = stream::once(Err(Reason::msg("no more")));
        Ok(Response::new(Body::from_stream(stream::iter(pieces()).map(Ok).chain(failure))))
    });
    let mut client = Client::connect(server.address);
    client.send(get("/")).head();
    for chunk in ["ab", &pieces()[2], "de"] {
        assert_eq!(client.chunk(), chunk.as_bytes());
    }
    assert_eq!(client.rest(), b"");
}

#[test]
fn a_broken_upload_has_hypers_error_as_its_source() {
    let server = Running::start(patient(), async |request| {
        let error = request.into_body().bytes().await.unwrap_err();
        let source = std::error::Error::source(&error).unwrap();
        Ok(Response::new(source.is::<phaseloop::http::hyper::Error>().to_string().into()))
    });
    let mut client = Client::connect(server.address);
    client.send(post_head("/", 9)).stream().shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(client.reply().text(), "true");
}

#[test]
fn a_stream_runs_in_the_context_in_which_it_was_made() {
    static USER: phaseloop::context::Local<&str> = phaseloop::context::Local::new();
    let server = Running::start(patient(), async |_| {
        let row = stream::once_future(async {
            phaseloop::yield_now().await;
            USER.get().ok_or_else(|| Reason::msg("no user"))
        });
        Ok(Response::new(USER.run("ann", || Body::from_stream(row))))
    });
    assert_eq!(ask(server.address, get("/")).text(), "ann");
}
