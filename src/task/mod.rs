//! Futures that the loop polls by itself.

mod join;
mod send_handle;
mod yield_now;

pub use join::{JoinError, JoinHandle, spawn};
pub use send_handle::SendJoinHandle;
pub(crate) use yield_now::YieldNow;
pub use yield_now::yield_now;
