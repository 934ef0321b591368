//! The command, as its users run it.

mod command;
mod corpus;
mod failures;
mod limits;
mod modules;
mod node;
mod page;
mod puzzles;
mod scripts;
mod tools;
