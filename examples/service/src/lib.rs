//! A service to copy: it stores documents in PostgreSQL, and announces each.
//!
//! `main.rs` starts and stops these parts. They are a library so that a test can run them on one loop,
//! under the explorer.

mod feed;
mod requests;
mod routes;
mod store;
mod webhook;

pub use feed::Feed;
pub use store::Store;
pub use webhook::Webhook;

use phaseloop::http::{self, Server};
use phaseloop::net::TcpListener;
use std::io;
use std::path::Path;

/// Serves the routes on the running loop. `public` is the folder of static files.
pub fn serve(listener: TcpListener, store: Store, feed: Feed, public: &Path) -> io::Result<Server> {
    let router = http::tower(routes::router(store, feed, public));
    Server::builder()
        .serve(listener, async move |request| requests::supervise(request, &router).await)
}
