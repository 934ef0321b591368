//! Callbacks run in the order, and at the times, that real engines give.

mod classic;
mod corpus;
mod script;
