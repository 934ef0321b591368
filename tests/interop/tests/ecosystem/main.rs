//! Other people's crates work unchanged. `docs/ecosystem.md` rests on these tests.

mod channels;
mod libraries;
mod spans;
mod threads;

use futures::{SinkExt, StreamExt};
use phaseloop::{Profile, spawn, time, yield_now};
use std::rc::Rc;
use support::*;
