//! Files, standard streams, signals, child processes and file watching.

mod context;
mod everywhere;
mod exit;
mod open_files;
mod paths;
mod pool;

// These need `/proc`, inotify, Unix's signals or its tools. `everywhere` has their portable part.
#[cfg(target_os = "linux")]
mod cat_example;
#[cfg(target_os = "linux")]
mod children;
#[cfg(target_os = "linux")]
mod following;
#[cfg(target_os = "linux")]
mod os;
#[cfg(target_os = "linux")]
mod signals;
#[cfg(target_os = "linux")]
mod streams;
#[cfg(target_os = "linux")]
mod watch_example;
#[cfg(target_os = "linux")]
mod watch_limit;
#[cfg(target_os = "linux")]
mod watching;

#[global_allocator]
static ALLOCATOR: support::allocator::Counting = support::allocator::Counting;
