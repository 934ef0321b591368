//! Files, on the thread pool.
//!
//! A call starts its work at once and returns a [`Request`](crate::Request), which gives the
//! result by callback, by promise or by `await`. [`watch()`] and [`changes`] report changes.
//!
//! ```
//! use phaseloop::fs;
//!
//! phaseloop::run(|| {
//!     fs::read_to_string("no-such-file").on_done(|result| {
//!         let error = result.unwrap_err();
//!         assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
//!         assert!(error.to_string().starts_with("cannot open 'no-such-file': "));
//!     });
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```
//!
//! # Errors
//! An error keeps the system's `ErrorKind`, and names the operation and the path. Its `source` is the
//! system's own `io::Error`, which has the `raw_os_error`.
//!
//! # Panics
//! A call that starts work panics if no loop is running on this thread.

mod cached;
mod contents;
mod file;
mod file_io;
mod open;
mod paths;
pub(crate) mod stream;
mod watch;

pub use contents::{append, read, read_to_string, write};
pub use file::File;
pub use paths::{DirEntry, create_dir, create_dir_all, read_dir, remove_dir, remove_dir_all};
pub use paths::{canonicalize, hard_link, read_link, symlink};
pub use paths::{copy, remove_file, rename};
pub use paths::{exists, metadata, set_permissions, symlink_metadata};
pub use watch::{Change, ChangeKind, Changes, Depth, Watch, changes, watch};
