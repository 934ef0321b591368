//! `cluster`, and its example.

#[cfg(feature = "http")]
#[path = "../http/client.rs"]
mod client;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "http")]
mod example;
mod workers;
