//! The parts put together, and the ways to run them. Start with `turn.rs`.

mod event_loop;
mod guest;

mod block;
mod in_flight;
mod run;
mod sleep;
mod turn;
mod virtual_sleep;

mod builder;
#[cfg(unix)]
mod embed;
mod entry;
mod shortcuts;

pub use builder::Builder;
pub use entry::Runtime;
pub use event_loop::Wait;
pub use run::{current_phase, references, stop};
pub use shortcuts::{block_on, run, try_run};
