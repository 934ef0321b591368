//! Every write that was acknowledged is there, whatever stops and starts.

use super::*;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// More than the pool has connections.
const WRITERS: usize = 32;

#[test]
#[ignore = "needs PostgreSQL"]
fn the_database_restarts_and_crashes_under_load() {
    let postgres = Postgres::new();
    let service = Service::start(&postgres, &[]);
    let (acknowledged, refused) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    let write = |writer| {
        let mut client = Client::connect(service.address);
        for number in (0..).take_while(|_| !is_over.load(SeqCst) && began.elapsed() < TIMEOUT * 3) {
            let body = format!("{writer}-{number}");
            match client.send(post("/documents", &body)).reply() {
                reply if reply.status == 503 => _ = refused.fetch_add(1, SeqCst),
                reply => acknowledged.lock().unwrap().push(format!("{}|{body}", id_of(&reply))),
            }
        }
    };
    let let_writes_through = || {
        let count = || acknowledged.lock().unwrap().len();
        let goal = count() + 300;
        wait_until("writes are acknowledged", || count() >= goal);
    };

    std::thread::scope(|scope| {
        let _end_the_load = scopeguard::guard((), |()| is_over.store(true, SeqCst));
        (0..WRITERS).for_each(|writer| _ = scope.spawn(move || write(writer)));
        for mode in ["fast", "immediate"] {
            let_writes_through();
            postgres.stop(mode);
            assert_eq!(ask(service.address, get("/health")).status, 503);
            postgres.start();
        }
        let_writes_through();
    });

    assert!(refused.into_inner() > 0, "the load never met the outage");
    assert_eq!(ask(service.address, get("/health")).status, 200);
    let rows = postgres.query("SELECT id, body FROM documents");
    let stored: HashSet<&str> = rows.lines().collect();
    let mut lost = acknowledged.into_inner().unwrap();
    lost.retain(|row| !stored.contains(row.as_str()));
    assert_eq!(lost, [""; 0]);
    service.terminate();
    service.assert_exits_cleanly();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sigterm_lets_a_transaction_commit_and_be_answered() {
    let (postgres, receiver) = (Postgres::new(), webhook::Receiver::new());
    let service = Service::start(&postgres, &["--webhook", &receiver.url()]);

    // The transaction makes its first insert, and waits at its second.
    let lock = postgres.lock("outbox");
    let mut client = Client::connect(service.address);
    client.send(post("/documents", "in flight"));
    let waiting = "SELECT count(*) FROM pg_stat_activity
        WHERE wait_event_type = 'Lock' AND backend_xid IS NOT NULL AND query LIKE 'INSERT INTO outbox%'";
    wait_until("the transaction is half done", || postgres.query(waiting) == "1");
    service.terminate();
    assert_eq!(postgres.query("SELECT count(*) FROM documents"), "0");
    drop(lock);

    let created = client.reply();
    service.assert_exits_cleanly();
    let path = format!("/documents/{}", id_of(&created));

    // The next process has the document, and the webhook hears of it from one of the two.
    let service = Service::start(&postgres, &["--webhook", &receiver.url()]);
    assert_eq!(ask(service.address, get(&path)).summary(), (200, "in flight"));
    assert_eq!(receiver.next_call().news, created.text());
}
