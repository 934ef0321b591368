//! Callbacks run in the order, and at the times, that real engines give.

#[path = "../support/mod.rs"]
mod support;

mod classic;
mod corpus;
mod script;
