//! The readiness of any descriptor, by `await` ([`Async`]) and by callback ([`Watcher`]): libuv's
//! `uv_poll`. The crate's sockets stand on the same thing.
//!
//! Regular files and `/dev/null` have no readiness, and are refused: use [`fs`](crate::fs) for them.

mod awaited;
mod wait;
mod watcher;

pub use awaited::Async;
pub use futures_io::{AsyncRead, AsyncWrite};
pub(crate) use wait::Wait;
pub use watcher::{Interest, Watcher};
