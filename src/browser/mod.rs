//! Enough of a web page to show how tasks, microtasks and frames interleave there. It is not a DOM.
//!
//! ```
//! use phaseloop::browser::Element;
//! use phaseloop::{Profile, Runtime, queue_microtask};
//!
//! Runtime::builder().profile(Profile::Browser).build()?.run(|| {
//!     let outer = Element::new();
//!     let inner = outer.add_child();
//!     for element in [&inner, &outer] {
//!         element.on("click", |_| {
//!             println!("click");
//!             queue_microtask(|| println!("microtask"));
//!         });
//!     }
//!     inner.dispatch("click"); // click, click, microtask, microtask
//!     inner.dispatch_from_user("click"); // click, microtask, click, microtask
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```

mod channel;
mod element;
mod frame;
mod mutation;
mod task;
mod weak_list;

pub use channel::{MessagePort, message_channel};
pub use element::{Element, Event};
pub use frame::{AnimationFrame, request_animation_frame};
pub use mutation::{MutationObserver, MutationRecord};
pub use task::queue_task;
