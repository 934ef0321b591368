//! A socket from its opening to its close.

use super::Socket;
use super::state::{Connection, Event, Origin, Reading, Stage, Writing};
use crate::io::Async;
use crate::net::{Raw, cancelled, copy_of, not_open};
use crate::phase::poll::{Direction, Handler};
use crate::phase::timers::{Action, Revival};
use crate::runtime::observer::Place;
use crate::runtime::{Core, Flow, current};
use crate::task::spawn;
use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

/// Opening.
impl Socket {
    pub(in crate::net) fn accepted(core: Rc<Core>, origin: Origin, raw: Raw) -> io::Result<Self> {
        let socket = Socket(Rc::new(Connection::new(core, origin)));
        socket.open("accepted connection", raw)?;
        Ok(socket)
    }

    #[track_caller]
    pub(super) fn connecting(
        is_tcp: bool,
        attempt: impl Future<Output = io::Result<Async<Raw>>> + 'static,
    ) -> Self {
        let origin = Origin { place: Location::caller(), is_tcp, family: None };
        let socket = Socket(Rc::new(Connection::new(current::get(), origin)));
        let connector = socket.clone();
        socket.0.extras().connector = Some(spawn(async move {
            let (outcome, place) = (attempt.await.map(Async::into_inner), connector.0.place);
            current::get()
                .queue_pending("connect callback", place, move || connector.connected(outcome));
        }));
        socket
    }

    fn connected(&self, outcome: io::Result<Raw>) {
        if self.0.is_closing_or_closed() {
            return;
        }
        let outcome = outcome.and_then(|raw| self.open("Socket::connect", raw));
        let _ = self.tell_connect_listeners(outcome.as_ref().copied());
        match outcome {
            Ok(()) => self.revisit(),
            Err(error) => self.close(Some(error)),
        }
    }

    fn tell_connect_listeners(&self, outcome: Result<(), &io::Error>) -> Flow {
        if self.0.peek_extras(|extras| extras.connector.take()).flatten().is_none() {
            return Ok(());
        }
        self.emit(Event::Connect(outcome))
    }

    fn open(&self, name: &'static str, raw: Raw) -> io::Result<()> {
        let core = &self.0.core;
        let key = core.watch(name, self.0.place, raw.as_fd())?;
        core.set_handler(key, self.0.clone());
        core.with_source(key, |source| source.set_ready(Direction::Write, true));
        self.0.stage.replace(Stage::Open(raw, key));
        self.note_activity();
        let settings = self.0.peek_extras(|extras| std::mem::take(&mut extras.settings));
        settings.into_iter().flatten().try_for_each(|setting| self.configure(setting))
    }

    /// Applies `setting` now or, if the socket is still connecting, once it has.
    pub(super) fn configure(
        &self,
        setting: impl FnOnce(&Raw) -> io::Result<()> + 'static,
    ) -> io::Result<()> {
        match &*self.0.stage.borrow() {
            Stage::Open(raw, _) => return setting(raw),
            Stage::Connecting => self.0.extras().settings.push(Box::new(setting)),
            Stage::Closing | Stage::Closed => return Err(not_open()),
        }
        Ok(())
    }
}

/// While it is open.
impl Socket {
    pub(super) fn listen(&self, listener: impl FnMut(&Socket, Event<'_>) + 'static) {
        if !matches!(*self.0.stage.borrow(), Stage::Closed) {
            self.0.listeners.add(Box::new(listener));
        }
    }

    #[inline]
    pub(super) fn emit(&self, event: Event<'_>) -> Flow {
        self.0.listeners.emit(&self.0.core, |listener| listener(self, event))
    }

    pub(super) fn revisit(&self) {
        self.0.with_raw(|_, key| self.0.core.revisit(key));
    }

    #[inline]
    pub(super) fn end_if_sent(&self) {
        if self.0.writing.get() == Writing::Ending && self.queued_bytes() == 0 {
            // If this fails, the connection is broken, and reading will say how.
            if self.0.with_raw(|raw, _| drop(raw.shutdown(Shutdown::Write))).is_some() {
                self.0.writing.set(Writing::Ended);
            }
        }
    }

    /// Takes whichever step towards the close has become possible.
    #[inline]
    pub(super) fn advance(&self) {
        self.end_if_sent();
        let is_impatient = || self.0.peek_extras(|extras| extras.closes_when_sent) == Some(true);
        let is_over = match self.0.writing.get() {
            Writing::Open | Writing::Ending => false,
            Writing::Ended => self.0.reading.get() == Reading::Ended || is_impatient(),
            Writing::Failed => is_impatient() || !self.has_input_to_deliver(),
        };
        if is_over {
            self.close(None);
        }
    }

    pub(super) fn update_ref(&self) {
        if let Some(holds) =
            self.0.peek_extras(|extras| extras.referenced || extras.outbox.len() > 0)
        {
            self.0.with_raw(|_, key| self.0.core.set_source_ref(key, holds));
        }
    }

    pub(super) fn has_ended_both_ways(&self) -> bool {
        self.0.reading.get() == Reading::Ended && self.0.writing.get() == Writing::Ended
    }

    #[inline]
    pub(super) fn note_activity(&self) {
        if let Some(timer) = self.0.peek_extras(|extras| extras.idle_timer).flatten() {
            self.0.core.refresh_timer(timer);
        }
    }

    pub(super) fn watch_idleness(&self, limit: Option<Duration>, place: Place) {
        let core = &self.0.core;
        if let Some(earlier) = self.0.peek_extras(|extras| extras.idle_timer.take()).flatten() {
            core.clear_timer(earlier);
        }
        if let Some(limit) = limit.filter(|_| !self.0.is_closing_or_closed()) {
            let socket = self.clone();
            let action = Action::Again(Rc::new(move |_| socket.time_out()), Revival::ByHandle(1));
            let timer = core.set_timer("idle timeout", place, limit, action);
            core.set_timer_ref(timer, false);
            self.0.extras().idle_timer = Some(timer);
        }
    }

    fn time_out(&self) {
        if self.0.extras().has_timeout_listener {
            let _ = self.emit(Event::Timeout);
        } else {
            self.close(Some(io::Error::new(
                io::ErrorKind::TimedOut,
                "the socket was idle for too long",
            )));
        }
    }
}

impl Handler for Connection {
    fn ready(self: Rc<Self>) {
        let socket = Socket(self);
        match socket.flush().and_then(|()| socket.receive()) {
            Ok(()) => socket.advance(),
            // The run has halted. The next one picks up here.
            Err(_) => socket.revisit(),
        }
    }

    fn abandon(&self) {
        self.stage.replace(Stage::Closed);
        self.listeners.clear();
        self.extras.take();
        self.family.take();
    }
}

/// Closing.
impl Socket {
    pub(super) fn close(&self, error: Option<io::Error>) {
        if self.0.is_closing_or_closed() {
            return;
        }
        if let Stage::Open(raw, key) = self.0.stage.replace(Stage::Closing) {
            self.0.core.unwatch(key, raw.as_fd());
        }
        if let Some(error) = error {
            self.0.extras().error.get_or_insert(error);
        }
        self.0.peek_extras(|extras| {
            extras.outbox.give_up();
            extras.connector.iter().for_each(|connector| connector.abort());
        });
        self.watch_idleness(None, self.0.place);
        self.release_held_sources();
        self.queue_close();
        // Last, so that the server's close comes after ours.
        self.0.family.take();
    }

    fn queue_close(&self) {
        let socket = self.clone();
        self.0.core.queue_close("socket close", self.0.place, move || {
            // A write callback may write again, and that one too must hear before the close.
            let settled = socket.settle_callbacks().is_ok() && socket.receipt_count() == 0;
            if !settled || socket.tell_close_listeners().is_err() {
                socket.queue_close();
            }
        });
    }

    /// The connect and every write hear their outcome before the close.
    fn settle_callbacks(&self) -> Flow {
        let error = self.0.peek_extras(|extras| extras.error.as_ref().map(copy_of));
        self.tell_connect_listeners(Err(&error.flatten().unwrap_or_else(cancelled)))?;
        self.deliver_receipts()
    }

    fn tell_close_listeners(&self) -> Flow {
        let error = self.0.peek_extras(|extras| extras.error.take()).flatten();
        let flow = self.emit(Event::Close(error.as_ref()));
        if flow.is_ok() {
            self.0.stage.replace(Stage::Closed);
            self.0.listeners.clear();
        }
        self.0.peek_extras(|extras| extras.error = error);
        flow
    }
}

impl Drop for Socket {
    #[inline]
    fn drop(&mut self) {
        if self.0.core.is_gone() {
            // One that was connecting or closing is in no table, so only its handles can free it.
            self.0.abandon();
        } else if self.0.reading.get() == Reading::NotStarted {
            // The peer has left, and with this handle goes the last chance that anyone will start
            // to read. Unless we do, we never reach the end, and never close.
            const OURS_AND_THE_LOOPS: usize = 2;
            let is_last = Rc::strong_count(&self.0) == OURS_AND_THE_LOOPS;
            if is_last && self.has_hung_up() && self.queued_bytes() == 0 {
                self.start_reading();
            }
        }
    }
}
