//! Signals, by callback ([`on`], [`once`]) and by `await` ([`listen`]).
//!
//! Every listener hears its signal, on every loop in the process. When the last listener of a signal
//! goes, what the signal did before comes back, so a second Ctrl-C can end a slow shutdown. Another
//! library's handler for the same signal, such as tokio's, goes on working beside ours.
//!
//! As in Node, a callback does not keep the loop alive. Awaiting a signal does.
//!
//! ```no_run
//! use phaseloop::signal::{self, Signal};
//! use std::time::Duration;
//!
//! phaseloop::try_run(|| {
//!     let work = phaseloop::set_interval(Duration::from_secs(1), |_| println!("working"));
//!     signal::once(Signal::INT, move || work.clear())?;
//!     Ok(())
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```

mod awaited;
mod inbox;
mod listener;
mod number;
mod subscription;

pub use awaited::{Signals, listen};
pub use listener::{Listener, on, once};
pub use number::Signal;
