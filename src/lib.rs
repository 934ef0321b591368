//! An async runtime with libuv's phases and Node's callback order.
//!
//! ```text
//! main script ─► timers ─┬─► pending ─► idle ─► prepare ─► poll ─► check ─► close ─► timers ─┐
//!                        └───────────────── while anything keeps it alive ◄──────────────────┘
//! ```
//!
//! One thread runs the loop, and a pool does its blocking work. Between the steps comes the *drain*:
//! all ticks, then all microtasks, again until both queues are empty. The default [`Profile`] drains
//! at phase boundaries; [`Profile::Node`] drains after every callback, as today's Node does.
//!
//! ```
//! use phaseloop::{Promise, fs, next_tick, set_immediate, set_timeout};
//! use std::time::Duration;
//!
//! phaseloop::run(|| {
//!     fs::read("Cargo.toml").on_done(|_| {
//!         set_timeout(Duration::ZERO, || println!("4: timers"));
//!         set_immediate(|| println!("3: check"));
//!         Promise::resolve(2).then(|n| println!("{n}: microtask"));
//!         next_tick(|| println!("1: tick"));
//!     });
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```
//!
//! The loop is ambient, as in Node: free functions reach the one that runs on this thread. Start one
//! with [`run`] for callbacks, [`block_on`] for a future, or [`Runtime::builder`] to choose settings.
//! Callbacks and futures need not be `Send`, and any call is legal inside any callback or `Drop`.
#![deny(missing_docs, missing_debug_implementations)]
// What only Unix offers is built everywhere, so that the code it shares needs no `cfg`.
#![cfg_attr(not(unix), allow(dead_code))]
// Marks each item with the system or the feature that it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

// A module imports only from the groups above its own.
mod error;
mod sys;

mod containers;

pub mod context;
mod messages;
mod pool;

mod scheduler;

mod activity;
mod remote;
mod simulation;

mod phase;

mod task;

mod promise;

mod request;

mod runtime;

pub mod events;
pub mod io;
pub mod time;

pub mod browser;
pub mod dns;
pub mod fs;
pub mod signal;

pub mod net;
pub mod stdio;

pub mod process;

mod os;

// These use the public API alone.
pub mod cluster;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "inspect")]
pub mod inspect;

/// Hooks for tools that look inside a loop, or steer its virtual clock.
pub mod observe {
    pub use crate::activity::{Activity, labelled};
    pub use crate::runtime::references;
    pub use crate::scheduler::{Event, Kind, Now, Observer, Work};
    pub use crate::simulation::{Choice, Jump, before_jump, serves};
    pub use crate::task::{Probe, Prober};
}

pub use error::{Error, Reason};
pub use phase::before_exit::on_before_exit;
pub use phase::hooks::{Hook, on_check, on_idle, on_prepare};
pub use phase::immediates::{Immediate, set_immediate};
pub use phase::queues::queue_close;
pub use phase::timers::{Timer, set_interval, set_timeout};
pub use promise::{AggregateError, Promise, PromiseFuture, Resolver};
pub use remote::{Remote, remote};
pub use request::{Canceller, Request, ThreadPool, spawn_blocking};
pub use runtime::{Builder, Runtime, Wait, block_on, current_phase, run, stop, try_run};
pub use scheduler::{Clock, Phase, Profile, next_tick, queue_microtask, skip_drain};
pub use scheduler::{on_panic, on_unhandled_rejection};
pub use task::{JoinError, JoinHandle, SendJoinHandle, spawn, yield_now};

/// Makes each Rust snippet of the manual a doctest. `tests/docs.rs` sees that no page is missing.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/model.md")]
    mod model {}
    #[doc = include_str!("../docs/context.md")]
    mod context {}
    #[doc = include_str!("../docs/networking.md")]
    mod networking {}
    #[cfg(feature = "tokio")]
    #[doc = include_str!("../docs/ecosystem.md")]
    mod ecosystem {}
    #[doc = include_str!("../docs/system.md")]
    mod system {}
    #[cfg(feature = "http")]
    #[doc = include_str!("../docs/servers.md")]
    mod servers {}
    #[cfg(all(feature = "http", feature = "inspect"))]
    #[doc = include_str!("../docs/inspect.md")]
    mod inspect {}
    #[cfg(feature = "inspect")]
    #[doc = include_str!("../docs/explorer.md")]
    mod explorer {}
    #[cfg(feature = "inspect")]
    #[doc = include_str!("../docs/viewer.md")]
    mod viewer {}
    #[cfg(feature = "inspect")]
    #[doc = include_str!("../docs/performance.md")]
    mod performance {}
}
