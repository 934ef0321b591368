//! Telling listeners that something has happened.

mod abort;
mod emitter;

pub use abort::{AbortController, AbortSignal, Aborted};
pub use emitter::{EventEmitter, ListenerId};
