//! Values that follow a piece of work wherever it goes, as with Node's `AsyncLocalStorage`.
//!
//! ```
//! use phaseloop::context::Local;
//! use std::time::Duration;
//!
//! static REQUEST: Local<u64> = Local::new();
//!
//! phaseloop::run(|| {
//!     REQUEST.run(7, || {
//!         phaseloop::set_timeout(Duration::ZERO, || assert_eq!(REQUEST.get(), Some(7)));
//!         phaseloop::spawn_blocking(|| assert_eq!(REQUEST.get(), Some(7)));
//!     });
//!     assert_eq!(REQUEST.get(), None);
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```
//!
//! The *context* is the values of all [`Local`]s. With the feature `tracing`, the current span is
//! part of it too.
//!
//! | work | runs in the context of |
//! |---|---|
//! | a timer, tick, microtask, immediate, hook, task, request, pool job or post | the call that made it |
//! | a promise handler | its `then`, and not whoever settles the promise |
//! | the listeners of a socket, watcher or signal | the call that made the handle; for an accepted socket, `listen` |
//! | a write's callback | the write |
//! | a hook for panics or unhandled rejections | the work that has failed |
//! | an emitter's listeners | `emit` |
//! | a task of tokio's | nothing: give it `Snapshot::capture().scope(future)` |
//!
//! Each thread has a current context, and the loop keeps its own empty between callbacks. So work
//! that is made in an empty context need store nothing, and costs nothing more.

mod bound;
pub(crate) mod label;
mod local;
mod scoped;
mod snapshot;
#[cfg_attr(not(feature = "tracing"), path = "no_span.rs")]
mod span;
mod values;

pub(crate) use bound::{Bound, bind, callback, context_of_panic, run_callback};
pub use local::Local;
pub use snapshot::Snapshot;
pub(crate) use snapshot::{is_empty, leave};
