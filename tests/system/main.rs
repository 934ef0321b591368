//! Files, standard streams, signals, child processes and file watching.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod cat_example;
mod children;
mod open_files;
mod os;
mod paths;
mod signals;
mod streams;
mod watch_example;
mod watching;
