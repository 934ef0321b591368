//! Real sockets under a virtual clock.
//!
//! The kernel can hold bytes back for 40 ms or more, even on loopback: a small write waits until the
//! one before it has been acknowledged, and the peer delays that. The loop then seems idle. If the
//! clock jumped, a request would time out halfway between its own client and server.

use crate::phase::poll::Reactor;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Above the longest delay of an acknowledgement. A peer that takes longer is not waited for.
const DELIVERY_TIMEOUT: Duration = Duration::from_millis(500);

/// Waits until what the loop's sockets have sent has arrived, or until the loop has work.
pub(super) fn await_delivery(reactor: &Rc<Reactor>, has_work: impl Fn() -> bool) -> io::Result<()> {
    let began = Instant::now();
    while reactor.was_used() && reactor.is_sending() && began.elapsed() < DELIVERY_TIMEOUT {
        reactor.poll(Some(Duration::from_millis(1)))?;
        if has_work() {
            return Ok(());
        }
    }
    reactor.set_used(false);
    reactor.poll_now()
}
