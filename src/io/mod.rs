//! The readiness of any descriptor, by `await` ([`Async`]) and by callback ([`Watcher`]): libuv's
//! `uv_poll`. These two are for Unix only. The crate's sockets stand on the same thing.
//!
//! Regular files and `/dev/null` have no readiness, and are refused: use [`fs`](crate::fs) for them.

pub(crate) mod awaited;
mod tokio_traits;
mod wait;
#[cfg(unix)]
mod watcher;

pub use futures_io::{AsyncRead, AsyncWrite};
pub(crate) use tokio_traits::{tokio_read, tokio_write};
pub(crate) use wait::Wait;
#[cfg(unix)]
pub use {awaited::Async, watcher::Interest, watcher::Watcher};
