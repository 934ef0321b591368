//! Each route, and the log.

use super::*;
use tungstenite::Message;

#[test]
#[ignore = "needs PostgreSQL"]
fn documents_and_files_are_served_and_bad_requests_refused() {
    let postgres = Postgres::new();
    let service = Service::start(&postgres, &[]);
    let ask = |request| ask(service.address, request);

    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let expected = format!(r#"{{"id":1,"sha256":"{sha256}"}}"#);
    assert_eq!(ask(post("/documents", "abc")).summary(), (201, &*expected));
    for body in ["", "\u{feff}é\r\n'); DROP TABLE documents; --", &"x".repeat(2 << 20)] {
        let id = id_of(&ask(post("/documents", body)));
        assert!(ask(get(&format!("/documents/{id}"))).summary() == (200, body));
    }
    assert!(ask(get("/")).text().contains("EventSource"));

    assert_eq!(ask(post("/documents", "x".repeat((2 << 20) + 1))).status, 413);
    assert_eq!(ask(post("/documents", "\0")).status, 400);
    assert_eq!(ask(post("/documents", b"\xff")).status, 400);
    assert_eq!(ask(get("/documents/one")).status, 400);
    assert_eq!(ask(get("/documents/99")).status, 404);
    assert_eq!(ask(get("/../Cargo.toml")).status, 404);
    assert_eq!(postgres.query("SELECT count(*) FROM outbox"), "0", "there is no webhook");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn both_feeds_carry_the_news_and_end_in_order_at_a_shutdown() {
    let postgres = Postgres::new();
    let service = Service::start(&postgres, &[]);
    let mut events = Client::connect(service.address);
    assert_eq!(events.send(get("/events")).head().status, 200);
    let stream = Client::connect(service.address).0.into_inner();
    let url = format!("ws://{}/socket", service.address);
    let (mut socket, _) = tungstenite::client(url, stream).unwrap();
    socket.send(Message::Ping("there?".into())).unwrap();
    assert_eq!(socket.read().unwrap(), Message::Pong("there?".into()));

    let created = ask(service.address, post("/documents", "news"));
    let mut next_event = || loop {
        match String::from_utf8(events.chunk()).unwrap() {
            keep_alive if keep_alive.starts_with(':') => {}
            event => return event,
        }
    };
    assert_eq!(next_event(), format!("data: {}\n\n", created.text()));
    assert_eq!(socket.read().unwrap(), Message::text(created.text()));

    service.terminate();
    assert_eq!(next_event(), "");
    assert_eq!(socket.read().unwrap(), Message::Close(None));
    drop((events, socket));
    service.assert_exits_cleanly();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_reader_hears_of_every_document_whichever_worker_or_process_took_it() {
    let postgres = Postgres::new();
    let services = [(); 2].map(|()| Service::start(&postgres, &[]));
    // The kernel deals these out among the four workers of each.
    let addresses = || services.iter().map(|service| service.address).cycle().take(24);
    let mut readers = Vec::from_iter(addresses().map(Client::connect));
    readers.iter_mut().for_each(|it| assert_eq!(it.send(get("/events")).head().status, 200));
    let created = addresses().map(|address| ask(address, post("/documents", "news")));
    let expected = String::from_iter(created.map(|it| format!("data: {}\n\n", it.text())));
    for reader in &mut readers {
        let mut heard = String::new();
        while heard.len() < expected.len() {
            heard += &String::from_utf8(reader.chunk()).unwrap().replace(":\n\n", "");
        }
        assert_eq!(heard, expected);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_timer_and_a_pool_job_log_the_id_of_their_own_request() {
    let postgres = Postgres::new();
    let service = Service::start(&postgres, &[]);
    let lock = postgres.lock("documents");
    let mut clients = ["a", "bb"].map(|body| {
        let mut client = Client::connect(service.address);
        client.send(post("/documents", body));
        client
    });
    let id_in = |line: String| line.split(['=', ' ']).find(|it| it.len() == 16).unwrap().to_owned();
    let ids = [1, 2].map(|bytes| id_in(service.logged(&format!("hashed bytes={bytes}"))));
    assert_ne!(ids[0], ids[1]);
    for id in &ids {
        let span = format!("request{{id={id} method=POST path=\"/documents\"}}");
        service.logged(&format!("{span}: example_service::requests: still running"));
    }
    drop(lock);
    for (client, id) in clients.iter_mut().zip(ids) {
        assert_eq!(client.reply().header("x-request-id"), Some(&*id));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_monitor_lists_a_request_that_waits_for_the_database() {
    let postgres = Postgres::new();
    let service = Service::start(&postgres, &["--monitor", "127.0.0.1:0"]);
    let announced = service.logged("the monitor is at");
    let monitor = announced.rsplit('/').nth(1).unwrap().parse().unwrap();
    let is_listed = || {
        let tasks: Value = serde_json::from_slice(&ask(monitor, get("/tasks")).body).unwrap();
        let loops = tasks["loops"].as_array().unwrap();
        let mut waiting = loops.iter().flat_map(|it| it["waiting"].as_array().unwrap());
        waiting.any(|row| row["label"] == "GET /documents/1")
    };

    let lock = postgres.lock("documents");
    let mut client = Client::connect(service.address);
    client.send(get("/documents/1"));
    wait_until("the request is listed", is_listed);
    drop(lock);
    assert_eq!(client.reply().status, 404);
    wait_until("it is gone", || !is_listed());
    drop(client);
    service.terminate();
    service.assert_exits_cleanly();
}
