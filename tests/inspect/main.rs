//! The observer's hooks, and the tools of the feature `inspect`.
#![cfg(feature = "inspect")]

#[path = "../support/mod.rs"]
mod support;

mod explore;
mod puzzles;
