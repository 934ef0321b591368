//! Standard input, output and error: terminals, pipes, sockets, files or `/dev/null`.
//!
//! Other processes share these descriptors, so they are never made non-blocking. The reads and
//! writes run on threads instead, apart from the pool, so that slow jobs do not delay them. A read
//! goes to its thread only once there is input, so waiting for it can be given up.
//!
//! ```no_run
//! use phaseloop::stdio;
//!
//! phaseloop::block_on(futures_lite::io::copy(stdio::stdin(), stdio::stdout()))??;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod input;
mod output;
mod reading;

pub use input::{Input, stdin};
pub use output::{Output, stderr, stdout};
pub use reading::Reading;
