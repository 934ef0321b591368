//! Files, standard streams, signals, child processes and file watching.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod cat_example;
mod children;
mod context;
mod exit;
mod following;
mod memory;
mod open_files;
mod os;
mod paths;
mod pool;
mod signals;
mod streams;
mod watch_example;
mod watch_limit;
mod watching;
