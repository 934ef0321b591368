//! What the server's thread allocates, and what it keeps.

use crate::running::Running;
use crate::{app, patient};
use phaseloop::http::{self, Response};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use support::allocator::{allocations, live_bytes};
use support::client::{Client, get};
use support::{ms, wait_until};

/// Has the server's thread publish its count. Asking it each time would move the count, since each
/// question is allocated on one thread and freed on the other.
fn published_bytes(server: &Running) -> Arc<AtomicIsize> {
    server.with(|_| {
        let latest = Arc::new(AtomicIsize::new(live_bytes()));
        let shared = latest.clone();
        phaseloop::set_interval(ms(5), move |_| shared.store(live_bytes(), Relaxed));
        latest
    })
}

#[test]
fn an_idle_connection_keeps_nothing_of_a_large_response() {
    const COUNT: isize = 50;
    let server = Running::start(patient(), async |_| Ok(Response::new(vec![7; 300_000].into())));
    let live = published_bytes(&server);
    let before = live.load(Relaxed);
    let mut clients: Vec<_> = (0..COUNT).map(|_| Client::connect(server.address)).collect();
    for client in &mut clients {
        assert_eq!(client.send(get("/")).reply().body.len(), 300_000);
    }
    // So that no count from before the exchanges can pass for one after them.
    live.store(isize::MAX / 2, Relaxed);
    wait_until("the connections are small", || (live.load(Relaxed) - before) / COUNT < 24 << 10);
}

#[test]
fn a_plain_request_makes_three_allocations() {
    let server = Running::start(patient(), async |_| Ok(Response::new("Hello!".into())));
    let mut client = Client::connect(server.address);
    client.send(get("/")).reply();
    let before = server.with(|_| allocations());
    (0..1000).for_each(|_| _ = client.send(get("/")).reply());
    assert_eq!((server.with(|_| allocations()) - before) / 1000, 3);
}

#[test]
fn waits_that_are_given_up_leave_nothing() {
    let server = Running::start(patient(), async |request| {
        let before = live_bytes();
        let mut waits = Vec::new();
        for _ in 0..100_000 {
            let mut wait = Box::pin(futures_lite::future::zip(
                http::closing(&request),
                http::disconnected(&request),
            ));
            assert!(futures_lite::future::poll_once(&mut wait).await.is_none());
            waits.push(wait);
        }
        drop(waits);
        // Each of the two events keeps a small header from its first wait on.
        assert!(live_bytes() - before < 256);
        app(request).await
    });
    Client::connect(server.address).send(get("/")).reply();
    assert_eq!(server.errors(), [""; 0]);
}
