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
    let (was_used, began) = (reactor.take_was_used(), Instant::now());
    loop {
        // This is asked before the poll, so that the poll sees all that has arrived by then.
        let must_wait = was_used && reactor.is_sending() && began.elapsed() < DELIVERY_TIMEOUT;
        if must_wait {
            reactor.poll(Some(Duration::from_millis(1)))?
        } else {
            reactor.poll_now()?
        }
        if must_wait && has_work() {
            // The bytes are still on their way, so the next sleep must look again.
            reactor.note_use();
            return Ok(());
        } else if !must_wait {
            return Ok(());
        }
    }
}
