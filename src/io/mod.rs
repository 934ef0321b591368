//! The readiness of any descriptor, by `await` ([`Async`]) and by callback ([`Watcher`]): libuv's
//! `uv_poll`. These two are for Unix only. The crate's sockets stand on the same thing.
//!
//! Regular files and `/dev/null` have no readiness, and are refused: use [`fs`](crate::fs) for them.

#[cfg_attr(not(unix), expect(dead_code, reason = "only the crate's own handles use it there"))]
mod awaited;
mod wait;
#[cfg(unix)]
mod watcher;

#[cfg(unix)]
pub use awaited::Async;
#[cfg(not(unix))]
pub(crate) use awaited::Async;
pub use futures_io::{AsyncRead, AsyncWrite};
pub(crate) use wait::Wait;
#[cfg(unix)]
pub use watcher::{Interest, Watcher};
