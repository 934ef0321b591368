//! Waiting for the peer: the idle timeout, and the last step of `destroy_soon`.
//!
//! Both depend on bytes that the kernel has taken from us and still holds. Linux buffers megabytes, and
//! takes more only when a third of them has gone, so a slow reader shows in none of our writes. And if
//! the socket is closed while the peer is sending, the kernel resets the connection and drops them.
//!
//! No event tells of the kernel's send queue, so a timer looks at its size until it is empty.

use super::state::{Event, QueueWatch, Reading, Socket};
use crate::phase::poll::Direction;
use crate::scheduler::CallSite;
use crate::sys::net::{TELLS_SEND_QUEUE, send_queue_size};
use crate::sys::poll::probe;
use std::io;
use std::time::Duration;

/// How often the send queue is looked at within one idle timeout.
const LOOKS_PER_TIMEOUT: u32 = 8;

/// How long `destroy_soon` waits for a peer that takes nothing.
const LINGER_TIMEOUT: Duration = Duration::from_secs(10);

/// How long it waits for the peer's end, on a system that does not tell the size of the send queue.
const BLIND_LINGER: Duration = Duration::from_secs(2);

/// It looks at the send queue after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The idle timeout.
impl Socket {
    pub(super) fn watch_idleness(&self, limit: Option<Duration>, site: CallSite) {
        let timers = &self.0.origin.timers;
        if let Some((earlier, _)) = self.0.peek_extras(|it| it.idle_timeout.take()).flatten() {
            timers.clear(earlier);
            if !self.is_lingering() {
                self.stop_queue_watch();
            }
        }
        if let Some(limit) = limit.filter(|_| !self.0.is_closing_or_closed()) {
            let socket = self.clone();
            let timer =
                timers.set_revivable("idle timeout", site, limit, move |_| socket.time_out());
            timers.set_ref(timer, false);
            self.0.extras().idle_timeout = Some((timer, limit));
            if self.send_queue_size() > 0 {
                self.note_sent();
            }
        }
    }

    #[inline(always)]
    pub(super) fn note_activity(&self) {
        if let Some((timer, _)) = self.0.peek_extras(|extras| extras.idle_timeout).flatten() {
            self.0.origin.timers.refresh(timer);
        }
    }

    /// The kernel has taken bytes, and from now on the peer's taking them is activity too.
    #[inline(always)]
    pub(super) fn note_sent(&self) {
        let Some((timer, limit)) = self.0.peek_extras(|it| it.idle_timeout).flatten() else {
            return;
        };
        let (timers, site) = (&self.0.origin.timers, self.0.origin.site);
        timers.refresh(timer);
        if self.0.extras().queue_watch.is_none() {
            let socket = self.clone();
            let look = move |_| _ = socket.look_for_reading();
            let timer = timers.set_interval("send queue", site, limit / LOOKS_PER_TIMEOUT, look);
            timers.set_ref(timer, false);
            self.0.extras().queue_watch = Some(QueueWatch { timer, size: None });
        }
    }

    /// Restarts the idle timeout if the send queue has shrunk, and returns whether it has.
    fn look_for_reading(&self) -> bool {
        let size = self.send_queue_size();
        let before = self.0.extras().queue_watch.as_mut().and_then(|it| it.size.replace(size));
        let has_shrunk = before.is_some_and(|before| size < before);
        if has_shrunk {
            self.note_activity();
        }
        if size == 0 && !self.is_lingering() {
            self.stop_queue_watch();
        }
        has_shrunk
    }

    fn time_out(&self) {
        if self.look_for_reading() || self.is_delay_ours() {
            self.note_activity();
        } else if self.0.extras().has_timeout_listener {
            let _ = self.0.origin.context.run(|| self.emit(Event::Timeout));
        } else {
            self.close(Some(timed_out("the socket was idle for too long")));
        }
    }

    /// Whether the peer has done its part, and we have not got round to ours. Timers run before the
    /// poll phase, so after a long callback the loop has not yet seen what came meanwhile.
    fn is_delay_ours(&self) -> bool {
        let is_ready = |way| self.0.with_raw(|raw, _| probe(raw, way).is_ok()) == Some(true);
        let is_sending = self.queued_bytes() > 0;
        // A pipe that is held by its own queue waits for this very peer.
        let will_read = self.0.reading.get() == Reading::Started
            && !self.0.paused.get()
            && !(is_sending && self.is_held());
        (will_read && is_ready(Direction::Read)) || (is_sending && is_ready(Direction::Write))
    }
}

/// The last step of `destroy_soon`.
impl Socket {
    pub(super) fn is_lingering(&self) -> bool {
        self.0.peek_extras(|extras| extras.is_lingering) == Some(true)
    }

    /// Returns whether the socket can close now. If not, it will close itself when it can.
    pub(super) fn linger(&self) -> bool {
        if self.has_delivered(Duration::ZERO) {
            return true;
        }
        if !std::mem::replace(&mut self.0.extras().is_lingering, true) {
            self.look_again_after(FIRST_PAUSE, Duration::ZERO);
            // To discard the input that has come already.
            self.request_dispatch();
        }
        false
    }

    /// `stalled` is how long the peer has taken nothing.
    fn look_again_after(&self, pause: Duration, stalled: Duration) {
        self.stop_queue_watch();
        let (timers, socket, size) = (&self.0.origin.timers, self.clone(), self.send_queue_size());
        let look = move || {
            let stalled =
                if socket.send_queue_size() < size { Duration::ZERO } else { stalled + pause };
            if stalled.is_zero() {
                socket.note_activity();
            }
            if socket.has_delivered(stalled) {
                socket.close(None);
            } else if stalled >= LINGER_TIMEOUT {
                socket.close(Some(timed_out("the peer stopped taking what was sent")));
            } else {
                socket.look_again_after(LONGEST_PAUSE.min(pause * 2), stalled);
            }
        };
        let timer = timers.set_timeout("linger", self.0.origin.site, pause, look);
        timers.set_ref(timer, false);
        self.0.extras().queue_watch = Some(QueueWatch { timer, size: Some(size) });
    }

    /// A Unix socket writes straight into its peer's queue. TCP's FIN counts as one byte.
    fn has_delivered(&self, stalled: Duration) -> bool {
        !self.0.origin.is_tcp
            || if TELLS_SEND_QUEUE { self.send_queue_size() <= 1 } else { stalled >= BLIND_LINGER }
    }
}

impl Socket {
    pub(super) fn stop_queue_watch(&self) {
        if let Some(watch) = self.0.peek_extras(|extras| extras.queue_watch.take()).flatten() {
            self.0.origin.timers.clear(watch.timer);
        }
    }

    fn send_queue_size(&self) -> usize {
        self.0.with_raw(|raw, _| send_queue_size(raw).ok()).flatten().unwrap_or(0)
    }
}

fn timed_out(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, message)
}
