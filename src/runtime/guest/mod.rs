//! tokio as a guest on the loop's thread.
//!
//! The whole run of the loop is one task of a current-thread tokio runtime (`task.rs`). Its only
//! `await` is in the poll phase, where tokio runs its other tasks and does the sleeping (`wait.rs`).
//! So each side gets one turn for each turn of the other, however much work it has.

#[cfg(not(feature = "tokio"))]
mod absent;
#[cfg(feature = "tokio")]
mod clock;
#[cfg(feature = "tokio")]
mod task;
mod until;
#[cfg(feature = "tokio")]
mod wait;

#[cfg(not(feature = "tokio"))]
pub(super) use absent::Guest;
#[cfg(feature = "tokio")]
pub(super) use task::Guest;
pub(super) use until::Until;
