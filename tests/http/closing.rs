use crate::running::Running;
use crate::{LARGE, UPGRADE, app, patient, start_app};
use phaseloop::Runtime;
use phaseloop::http::{Response, Server};
use phaseloop::net::TcpStream;
use phaseloop::time::timeout;
use std::io::{Read, Write};
use std::rc::Rc;
use std::time::Instant;
use support::client::{Client, get, post_head};
use support::{bounded, in_own_process, ms, run_async};

#[test]
fn idle_connections_close_and_the_loop_ends() {
    let server = start_app();
    let (mut unused, mut used) = (Client::connect(server.address), Client::connect(server.address));
    used.send(get("/")).reply();
    server.with(Server::close);
    server.ended();
    assert_eq!([unused.rest(), used.rest()], [b""; 2]);
}

#[test]
fn requests_under_way_finish() {
    let server = start_app();
    let [mut uploading, mut streaming, mut mid_head] =
        [(); 3].map(|()| Client::connect(server.address));
    uploading.send([get("/"), post_head("/text", 4)].concat()).reply();
    mid_head.send(get("/")).reply();
    mid_head.send("GET /late HT");
    // By the time that this is answered, the bytes above have been read too.
    streaming.send(post_head("/echo", 4)).head();
    server.with(Server::close);

    let reply = uploading.send("done").reply();
    assert_eq!((reply.text(), reply.header("connection")), ("done", Some("close")));
    assert_eq!(streaming.send("done").rest(), b"done");
    assert_eq!(mid_head.send("TP/1.1\r\nHost: a\r\n\r\n").reply().text(), "/late");
    server.ended();
}

#[test]
fn the_deadline_cuts_whatever_is_left() {
    let server = Running::start(patient().close_timeout(ms(100)), app);
    let [mut waiting, mut stalled, mut upgraded] =
        [(); 3].map(|()| Client::connect(server.address));
    waiting.send([get("/"), get("/never")].concat()).reply();
    stalled.send(get("/endless")).head();
    upgraded.send(UPGRADE).head();
    let began = Instant::now();
    server.with(Server::close);
    server.ended();
    assert!(began.elapsed() >= ms(100));
    assert_eq!([waiting.rest(), upgraded.rest()], [b""; 2]);
}

#[test]
fn the_deadline_wakes_whoever_reads_an_upgraded_stream() {
    let (report, heard) = std::sync::mpsc::channel();
    let server = Running::start(patient().close_timeout(ms(1)), async move |mut request| {
        let (upgrade, report) = (phaseloop::http::upgrade(&mut request), report.clone());
        phaseloop::spawn(async move {
            let copied =
                futures_lite::io::copy(upgrade.await.unwrap(), futures_lite::io::sink()).await;
            report.send(copied.unwrap_err().kind())
        });
        app(request).await
    });
    let mut client = Client::connect(server.address);
    client.send(UPGRADE).head();
    server.with(Server::close);
    server.ended();
    assert_eq!(heard.try_recv(), Ok(std::io::ErrorKind::ConnectionAborted));
}

#[test]
fn closed_waits_for_the_last_connection_but_listening_stops_at_once() {
    // Alone, because a child that another test forks would hold the listener for a moment.
    in_own_process(|| {
        run_async(async || {
            let server = Server::listen("127.0.0.1:0", app).unwrap();
            let client = TcpStream::connect(server.local_addr().unwrap()).await.unwrap();
            client.write_all(&post_head("/echo", 1)).await.unwrap();
            client.read_chunk().await.unwrap();
            server.close();
            server.close();
            assert!(std::net::TcpStream::connect(server.local_addr().unwrap()).is_err());
            assert!(timeout(ms(50), server.closed()).await.is_err());
            client.write_all(b"!").await.unwrap();
            server.closed().await.unwrap();
            assert_eq!(server.connections(), 0);
        })
    });
}

#[test]
fn dropping_the_runtime_closes_everything_though_a_handle_remains() {
    bounded(|| {
        let mut runtime = Runtime::builder().build().unwrap();
        let server = runtime.enter(|| Server::listen("127.0.0.1:0", app).unwrap()).unwrap();
        let mut client = Client::connect(server.local_addr().unwrap());
        while server.connections() == 0 {
            runtime.turn(phaseloop::Wait::Block).unwrap();
        }
        drop(runtime);
        assert_eq!((client.rest(), server.connections()), (vec![], 0));
        server.close();
    });
}

#[test]
fn an_unreferenced_server_lets_the_loop_end() {
    bounded(|| {
        let mut runtime = Runtime::builder().build().unwrap();
        let server = runtime.enter(|| Server::listen("127.0.0.1:0", app).unwrap()).unwrap();
        for referenced in [false, true, false] {
            server.set_ref(referenced);
            assert_eq!(server.has_ref(), referenced);
            assert_eq!(runtime.turn(phaseloop::Wait::No).unwrap(), referenced);
        }
    });
}

#[test]
fn an_error_listener_that_holds_its_server_is_dropped_all_the_same() {
    bounded(|| {
        let token = Rc::new(());
        let script = || {
            let server = Server::listen("127.0.0.1:0", app).unwrap();
            let mut held = vec![(server.clone(), token.clone())];
            server.on_error(move |_| held.clear());
            server.close();
        };
        phaseloop::run(script).unwrap();
        assert_eq!(Rc::strong_count(&token), 1);
    });
}

#[test]
fn requests_that_the_loop_has_not_seen_are_answered_even_from_the_backlog() {
    let server = start_app();
    let (address, mut known) = (server.address, Client::connect(server.address));
    known.send(get("/")).reply();
    let clients = server.with(move |server| {
        let mut clients: Vec<_> =
            (0..100).map(|_| Client::connect(address)).chain([known]).collect();
        clients.iter_mut().for_each(|client| _ = client.send(get("/waiting")));
        server.close();
        clients
    });
    server.ended();
    for mut client in clients {
        let reply = client.reply();
        assert_eq!((reply.text(), reply.header("connection")), ("/waiting", Some("close")));
    }
}

#[test]
fn a_client_that_pipelines_is_told_which_answer_is_the_last() {
    let server = Running::start(patient(), async |request| {
        if request.uri() == "/held" {
            phaseloop::http::closing(&request).await;
        }
        app(request).await
    });
    let [mut held, mut streaming] = [(); 2].map(|()| Client::connect(server.address));
    held.send([get("/"), get("/held"), get("/next")].concat()).reply();
    // This answer has begun, so it is too late for it to say so.
    streaming.send(post_head("/echo", 4)).head();
    server.with(Server::close);
    assert_eq!(
        streaming.send([&b"done"[..], &get("/next"), &get("/last")].concat()).take(4),
        b"done"
    );
    for (mut client, last) in [(held, "/held"), (streaming, "/next")] {
        let reply = client.reply();
        assert_eq!((reply.text(), reply.header("connection")), (last, Some("close")));
        assert_eq!(client.rest(), b"");
    }
    server.ended();
}

#[test]
fn an_upload_that_is_read_after_its_answer_finishes() {
    let (report, sizes) = std::sync::mpsc::channel();
    let server = Running::start(patient(), async move |request| {
        let report = report.clone();
        phaseloop::spawn(
            async move { report.send(request.into_body().bytes().await.unwrap().len()) },
        );
        Ok(Response::default())
    });
    let mut client = Client::connect(server.address);
    client.send(post_head("/", 4)).reply();
    server.with(Server::close);
    // Longer than an idle connection would be given.
    std::thread::sleep(ms(500));
    client.send("late");
    server.ended();
    assert_eq!(sizes.try_recv(), Ok(4));
}

#[test]
fn a_client_that_keeps_sending_gets_its_download_whole() {
    let server = start_app();
    let mut client = Client::connect(server.address);
    client.send("GET /large HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").head();
    server.with(Server::close);
    for _ in 0..LARGE >> 16 {
        client.take(1 << 16);
        // Once the server's socket is closed, this draws a reset, which drops what the kernel holds.
        let _ = client.stream().write(b"\r\n");
        std::thread::sleep(ms(1));
    }
    drop(client);
    server.ended();
}

#[test]
fn closed_waits_until_the_client_has_what_the_kernel_took() {
    const SIZE: usize = 512 << 10;
    run_async(async || {
        let handler = async |_| Ok(Response::new(vec![7; SIZE].into()));
        let server = Server::listen("127.0.0.1:0", handler).unwrap();
        let mut client = Client::connect(server.local_addr().unwrap());
        socket2::SockRef::from(client.stream()).set_recv_buffer_size(64 << 10).unwrap();
        client.send(get("/"));
        server.close();
        assert!(timeout(ms(600), server.closed()).await.is_err());
        let reading = phaseloop::spawn_blocking(move || {
            (client.reply().body.len(), client.0.read(&mut [0]).unwrap())
        });
        server.closed().await.unwrap();
        assert_eq!(reading.await.unwrap(), (SIZE, 0));
    });
}

#[test]
fn a_kept_request_body_does_not_hold_up_the_close() {
    let server = Running::start(patient(), async |request| {
        std::mem::forget(request);
        Ok(Response::default())
    });
    let mut client = Client::connect(server.address);
    client.send(support::client::post("/", "all of it")).reply();
    server.with(Server::close);
    server.ended();
}
