//! The observer's hooks, and the tools of the feature `inspect`.
#![cfg(feature = "inspect")]

mod alive;
mod examples;
mod explore;
mod hooks;
mod labels;
mod link;
mod metrics;
#[cfg(feature = "http")]
mod monitor;
mod probe;
mod puzzles;
mod slow;
mod stopwatch;
mod trace;
mod viewer;

use phaseloop::observe::Observer;
use phaseloop::{Clock, Profile, Runtime};

#[global_allocator]
static ALLOCATOR: support::allocator::Counting = support::allocator::Counting;

/// A loop on the virtual clock, with Node's order.
fn observed_by(observer: impl Observer) -> Runtime {
    let builder = Runtime::builder().profile(Profile::Node).clock(Clock::Virtual);
    builder.observer(observer).build().unwrap()
}
