//! Node's globals: the free functions that give the current loop a callback.

mod hook;
mod immediate;
mod process;
mod timer;

pub use hook::{Hook, on_check, on_idle, on_prepare};
pub use immediate::{Immediate, set_immediate};
pub use process::{
    current_phase, next_tick, on_before_exit, on_panic, on_unhandled_rejection, queue_close,
    queue_microtask, skip_drain, stop,
};
pub use timer::{Timer, set_interval, set_timeout};
