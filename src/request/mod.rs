//! Work that finishes once, with one type for callbacks, promises and `await`.
//!
//! A request has two halves. The loop keeps a slot, which holds the callback and keeps the loop alive.
//! The result goes into a cell that any thread may fill: a pool job's (`job`), or one that other code
//! completes (`completion`). Whoever fills the cell then sends the slot's key to the loop.

mod completion;
mod handle;
mod job;
mod outcome;
mod spin;
mod table;
mod thread_pool;
mod unheard;

pub(crate) use completion::Withdrawal;
pub use handle::{Canceller, Request, spawn_blocking};
pub(crate) use table::Requests;
pub use thread_pool::ThreadPool;
