//! A socket from its opening to its close.

use super::state::{Connection, Event, Peer, Reading, Socket, Stage, Writing};
use crate::error::Reason;
use crate::net::connect::Connected;
use crate::net::origin::Origin;
use crate::net::{Raw, copy_of, not_open};
use crate::phase::poll::{Direction, Handler, Registered};
use crate::phase::queues::Queues;
use crate::scheduler::{Flow, Lookup};
use crate::sys::cancelled;
use crate::task::spawn;
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::panic::Location;
use std::rc::Rc;

/// Opening.
impl Socket {
    pub(in crate::net) fn accepted(
        origin: Rc<Origin>,
        raw: Raw,
        peer: Option<SocketAddr>,
    ) -> io::Result<Self> {
        let socket = Socket::new_handle(Rc::new(Connection::new(origin)));
        socket.open("accepted connection", raw, peer).inspect_err(|_| socket.0.abandon())?;
        Ok(socket)
    }

    /// The open sockets that share `origin`.
    pub(in crate::net) fn all_from(origin: &Rc<Origin>) -> Vec<Self> {
        let all = origin.reactor.handlers::<Connection>().into_iter();
        all.filter(|it| Rc::ptr_eq(&it.origin, origin)).map(Socket::new_handle).collect()
    }

    #[track_caller]
    pub(crate) fn connecting(
        is_tcp: bool,
        attempt: impl Future<Output = io::Result<Connected>> + 'static,
    ) -> Self {
        let origin = Origin::new(Location::caller(), is_tcp);
        let socket = Socket::new_handle(Rc::new(Connection::new(origin)));
        let connector = socket.clone();
        socket.0.extras().connector = Some(spawn(async move {
            let outcome = attempt.await.map(|it| (it.socket.into_inner(), it.peer));
            let site = connector.0.origin.site;
            Queues::current()
                .queue_pending("connect callback", site, move || connector.connected(outcome));
        }));
        socket
    }

    fn connected(&self, outcome: io::Result<(Raw, Option<SocketAddr>)>) {
        if self.0.is_closing_or_closed() {
            return;
        }
        let outcome = outcome.and_then(|(raw, peer)| self.open("Socket::connect", raw, peer));
        let _ = self.tell_connect_listeners(outcome.as_ref().copied());
        match outcome {
            Ok(()) => self.request_dispatch(),
            Err(error) => {
                let (socket, unheard) = (self.clone(), copy_of(&error));
                self.0.scheduler().queue_rejection(move || {
                    let reason = || Reason::unplaced(unheard).placed_at(socket.0.origin.site);
                    (!socket.0.extras().has_error_listener).then(reason)
                });
                self.close(Some(error));
            }
        }
    }

    pub(super) fn note_error_listener(&self) {
        self.0.peek_extras(|extras| extras.has_error_listener = true);
    }

    fn tell_connect_listeners(&self, outcome: Result<(), &io::Error>) -> Flow {
        if self.0.peek_extras(|extras| extras.connector.take()).flatten().is_none() {
            return Ok(());
        }
        self.emit(Event::Connect(outcome))
    }

    fn open(&self, name: &'static str, raw: Raw, peer: Option<SocketAddr>) -> io::Result<()> {
        self.0.peer.get_or_init(|| Peer::new(peer));
        let raw = Registered::connection(name, self.0.origin.site, raw)?;
        raw.registration().set_handler(self.0.clone());
        raw.registration().set_ready(Direction::Write, true);
        self.0.stage.replace(Stage::Open(raw));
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
            Stage::Open(raw) => return setting(raw),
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
        self.0.listeners.emit(self.0.scheduler(), |listener| listener.hear(self, event))
    }

    pub(super) fn request_dispatch(&self) {
        self.0.with_raw(|_, registration| registration.request_dispatch());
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
        let is_over = match self.0.writing.get() {
            Writing::Open | Writing::Ending => false,
            Writing::Ended if self.0.reading.get() == Reading::Ended => true,
            Writing::Ended => self.closes_when_sent() && self.linger(),
            Writing::Failed => self.closes_when_sent() || !self.has_input_to_deliver(),
        };
        if is_over {
            self.close(None);
        }
    }

    /// Whether `destroy_soon` has been called.
    pub(super) fn closes_when_sent(&self) -> bool {
        self.0.peek_extras(|extras| extras.closes_when_sent) == Some(true)
    }

    /// A socket with bytes queued keeps the loop alive even if it is unreferenced.
    pub(super) fn update_ref(&self) {
        if let Some(holds) =
            self.0.peek_extras(|extras| extras.referenced || extras.outbox.len() > 0)
        {
            self.0.with_raw(|_, registration| registration.set_ref(holds));
        }
    }

    pub(super) fn has_ended_both_ways(&self) -> bool {
        self.0.reading.get() == Reading::Ended && self.0.writing.get() == Writing::Ended
    }
}

impl Handler for Connection {
    fn on_ready(self: Rc<Self>) {
        let socket = Socket::new_handle(self);
        match socket.flush().and_then(|()| socket.receive()) {
            Ok(()) => socket.advance(),
            // The run has halted. The next one picks up here.
            Err(_) => socket.request_dispatch(),
        }
    }

    fn abandon(&self) {
        if let Stage::Connecting | Stage::Open(..) = self.stage.replace(Stage::Closed) {
            self.origin.note_closed();
        }
        self.listeners.clear();
        self.extras.take();
    }
}

/// Closing.
impl Socket {
    pub(super) fn close(&self, error: Option<io::Error>) {
        if self.0.is_closing_or_closed() {
            return;
        }
        self.0.stage.replace(Stage::Closing);
        if let Some(error) = error {
            self.0.extras().error.get_or_insert(error);
        }
        self.0.peek_extras(|extras| {
            extras.outbox.give_up();
            extras.connector.iter().for_each(|connector| connector.abort());
        });
        self.watch_idleness(None, self.0.origin.site);
        self.stop_queue_watch();
        self.release_held_sources();
        self.queue_close();
        // Last, so that the server's close comes after ours.
        self.0.origin.note_closed();
    }

    fn queue_close(&self) {
        let socket = self.clone();
        self.0.origin.queue_close("socket close", self.0.origin.site, move || {
            // A write callback may write again, and that one too must hear before the close.
            let settled = socket.settle_callbacks().is_ok() && socket.receipt_count() == 0;
            if !settled || socket.tell_close_listeners().is_err() {
                socket.queue_close();
            }
        });
    }

    /// Reports the outcome to the connect and write callbacks that still wait. They run before `on_close`.
    fn settle_callbacks(&self) -> Flow {
        let error = self.0.peek_extras(|extras| extras.error.as_ref().map(copy_of));
        self.tell_connect_listeners(Err(&error.flatten().unwrap_or_else(cancelled)))?;
        self.deliver_receipts()
    }

    fn tell_close_listeners(&self) -> Flow {
        self.0.stage.replace(Stage::Closed);
        self.with_error(|error| self.emit(Event::Close(error)))?;
        self.0.listeners.clear();
        Ok(())
    }

    /// For a close listener that has come too late to be in the list.
    pub(super) fn queue_late_close_listener(
        &self,
        listener: impl FnOnce(Option<&io::Error>) + 'static,
    ) {
        let socket = self.clone();
        let call = move || socket.with_error(listener);
        self.0.origin.queue_close("Socket::on_close", self.0.origin.site, call);
    }

    /// Lends the error that closed the socket. It is taken out meanwhile, since `use_it` calls a
    /// listener, which may use the extras.
    fn with_error<R>(&self, use_it: impl FnOnce(Option<&io::Error>) -> R) -> R {
        let error = self.0.peek_extras(|extras| extras.error.take()).flatten();
        let result = use_it(error.as_ref());
        self.0.peek_extras(|extras| extras.error = error);
        result
    }
}

impl Drop for Socket {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.handles.set(self.0.handles.get() - 1);
        if self.0.scheduler().is_gone() {
            // The reactor abandons open sockets when the runtime is dropped. One that was connecting
            // or closing is not in the reactor, so its handles must do that.
            self.0.abandon();
        } else if self.0.handles.get() == 0
            && self.0.reading.get() == Reading::NotStarted
            && self.has_hung_up()
            && self.queued_bytes() == 0
        {
            // The peer has left, and now nobody can ever start to read. Unless we read for them,
            // the socket never reaches the peer's end, and never closes.
            self.start_reading();
        }
    }
}
