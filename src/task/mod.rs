//! Futures that the loop polls by itself.
//!
//! `join.rs` spawns a task, `cell.rs` stores its future, `table.rs` has what the loop knows of it,
//! and `waker.rs` turns a wake into a poll. `probe.rs` shows a tool where it waits.

pub(crate) mod cell;
mod join;
mod probe;
mod send_handle;
mod table;
pub(crate) mod tokio_budget;
pub(crate) mod waker;
mod yield_now;

pub use join::{JoinError, JoinHandle, spawn};
pub use probe::{Probe, Prober};
pub use send_handle::SendJoinHandle;
pub(crate) use table::Tasks;
pub(crate) use yield_now::YieldNow;
pub use yield_now::yield_now;
