//! Whom a connection is waiting for, and for how long.
//!
//! A timeout must be the client's fault. So three kinds of time do not count:
//!
//! - **Ours.** A slow handler or a quiet event stream has no limit.
//! - **Time in which the client reads.** Our writes do not show that: Linux buffers megabytes, and takes
//!   more only when a third of them has gone. The size of its send queue does show it.
//! - **Time in which the loop was busy.** The server's sweep counts its own periods and not the clock,
//!   and at the limit it spares a client whose bytes are waiting to be read.
//!
//! Since the sweep does the counting, a request sets no timer and reads no clock.

use super::limits::Limits;
use super::socket::Socket;
use super::uploads::Uploads;
use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

/// A connection that has waited this long frees its buffers.
const DORMANT_AFTER: Duration = Duration::from_secs(2);

/// Stands for the size of the send queue after a write, until a sweep asks the kernel.
const UNKNOWN: usize = usize::MAX;

/// Which limit applies while the server has no work for the connection.
#[derive(Clone, Copy, PartialEq)]
enum Awaiting {
    /// The connection is new, or part of a request's head has come: the header timeout.
    Head,
    /// A next request, more of an upload, or room for a response: the idle timeout.
    Progress,
    /// The connection has been upgraded: no limit.
    Application,
}

/// Why a connection must end now.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    HeaderTimeout,
    IdleTimeout,
    /// The close's deadline has passed, or the connection is broken. Nothing more is waited for.
    Final,
}

pub(super) struct Activity {
    pub socket: Socket,
    pub uploads: Arc<Uploads>,
    /// The connection's task, from its first poll on.
    task: OnceCell<Waker>,
    /// Handlers that are running, and response bodies that have no next piece yet.
    working: Cell<usize>,
    awaiting: Cell<Awaiting>,
    /// The client has stopped sending. It may have gone, and only a write would tell.
    client_ended: Cell<bool>,
    /// The time since the client last made progress, or we last had work.
    waited: Cell<Duration>,
    /// How many sweeps in a row have found us at work.
    sweeps_at_work: Cell<u32>,
    /// The size of the kernel's send queue at the last look.
    send_queue: Cell<usize>,
    cut: Cell<Option<Cut>>,
}

/// What the connection's tasks report.
impl Activity {
    pub fn new(socket: Socket) -> Self {
        Activity {
            socket,
            uploads: Arc::default(),
            task: OnceCell::new(),
            working: Cell::new(0),
            awaiting: Cell::new(Awaiting::Head),
            client_ended: Cell::new(false),
            waited: Cell::default(),
            sweeps_at_work: Cell::new(0),
            send_queue: Cell::new(0),
            cut: Cell::new(None),
        }
    }

    pub fn set_task(&self, task: &Waker) {
        self.task.get_or_init(|| task.clone());
    }

    /// From here the header timeout runs, and more bytes do not restart it.
    #[inline]
    pub fn head_began(&self) {
        if self.awaiting.replace(Awaiting::Head) != Awaiting::Head {
            self.waited.take();
        }
    }

    #[inline]
    pub fn head_arrived(&self) {
        self.awaiting.set(Awaiting::Progress);
        self.waited.take();
        self.uploads.note_request();
    }

    /// Part of a response has left us, which restarts the idle timeout.
    #[inline]
    pub fn sent(&self) {
        self.send_queue.set(UNKNOWN);
        self.note_progress();
    }

    #[inline]
    pub fn work_began(&self) {
        self.working.set(self.working.get() + 1);
    }

    #[inline]
    pub fn work_ended(&self) {
        self.working.set(self.working.get() - 1);
    }

    pub fn note_client_ended(&self) {
        self.client_ended.set(true);
    }

    #[inline]
    pub fn has_client_ended(&self) -> bool {
        self.client_ended.get()
    }

    pub fn upgraded(&self) {
        self.awaiting.set(Awaiting::Application);
    }

    /// Gives the close of the connection an idle timeout of its own, unless the client has just
    /// spent one without taking what we sent.
    pub fn begin_closing(&self) {
        self.cut.set(match self.cut.get() {
            Some(Cut::IdleTimeout) if self.send_queue.get() > 0 => Some(Cut::Final),
            Some(Cut::IdleTimeout | Cut::HeaderTimeout) => None,
            other => other,
        });
        self.awaiting.set(Awaiting::Progress);
        self.waited.take();
    }

    /// Whether a sweep has seen that the client has every response.
    pub fn is_all_delivered(&self) -> bool {
        self.send_queue.get() == 0
    }

    #[inline]
    pub fn cut_reason(&self) -> Option<Cut> {
        self.cut.get()
    }

    #[inline]
    pub fn is_dormant(&self) -> bool {
        self.waited.get() >= DORMANT_AFTER
    }

    #[inline]
    fn note_progress(&self) {
        if self.awaiting.get() != Awaiting::Head {
            self.waited.take();
        }
    }
}

/// What the server does.
impl Activity {
    /// Counts one sweep. The wait began at some point of the first period, so the limit is tested
    /// before the period is added, and no timeout is early.
    pub fn sweep(&self, period: Duration, limits: &Limits) {
        let limit = match self.awaiting.get() {
            Awaiting::Head => limits.header_timeout,
            Awaiting::Progress => limits.idle_timeout,
            Awaiting::Application => return,
        };
        if self.client_ended.get() {
            if self.socket.is_broken() {
                return self.cut(Cut::Final);
            }
        } else if self.working.get() > 0 {
            return self.sweep_at_work(period, limit);
        }
        self.sweeps_at_work.set(0);
        // A connection that was busy in this period has no need of the system call.
        let is_reading = !self.waited.get().is_zero() && self.has_send_queue_shrunk();
        if self.uploads.take_progress() || is_reading {
            self.note_progress();
        }
        let waited = self.waited.get();
        if waited >= limit && !self.is_spared(limit) {
            let is_head = self.awaiting.get() == Awaiting::Head;
            return self.cut(if is_head { Cut::HeaderTimeout } else { Cut::IdleTimeout });
        }
        self.waited.set(waited.saturating_add(period));
        if waited < DORMANT_AFTER && self.is_dormant() {
            self.wake();
        }
    }

    /// No timeout runs. But a client that vanishes sends no word, so long work turns on TCP's probes.
    fn sweep_at_work(&self, period: Duration, limit: Duration) {
        self.waited.take();
        let before = self.sweeps_at_work.replace(self.sweeps_at_work.get().saturating_add(1));
        let worked = period.saturating_mul(before);
        if worked < limit && limit <= worked.saturating_add(period) {
            self.socket.ensure_keepalive(limit);
        }
    }

    fn has_send_queue_shrunk(&self) -> bool {
        let before = self.send_queue.get();
        if before > 0 {
            self.send_queue.set(self.socket.send_queue_size());
        }
        self.send_queue.get() < before
    }

    /// Whether the client has sent what we wait for, and the loop has not got round to it. That is
    /// believed for one more `limit`, so that a steady drip of useless bytes is cut all the same.
    fn is_spared(&self, limit: Duration) -> bool {
        let awaits_input = self.working.get() == 0 && self.send_queue.get() == 0;
        awaits_input
            && self.waited.get() <= limit.saturating_mul(2)
            && self.socket.has_unread_bytes()
    }

    /// Has the connection's task end it.
    pub fn cut(&self, reason: Cut) {
        if self.cut.get() != Some(Cut::Final) {
            self.cut.set(Some(reason));
        }
        self.wake();
    }

    /// A task that has not started yet will be polled anyway.
    pub fn wake(&self) {
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }
}
