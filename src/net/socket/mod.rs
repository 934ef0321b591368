//! Node's `net.Socket`. This file is its public face.
//!
//! A socket passes through four stages: connecting, open, closing and closed (`life.rs`). While it
//! is open, its two directions go their own ways:
//!
//! - **Reading** (`reading.rs`) starts with the first listener for data, and stops at the peer's
//!   end. While it is paused, bytes wait in the kernel, which in time makes the peer wait.
//! - **Writing** (`writing.rs`) goes straight to the kernel. What the kernel cannot take yet waits
//!   in the outbox, and all later writes wait behind it.
//!
//! The idle timeout, and the wait of `destroy_soon`, are in `idle.rs`.
//!
//! Each dispatch from the reactor sends what it can, reads what there is, and then closes the socket
//! if both directions have ended.
//!
//! What always holds:
//! - No listener or callback runs inside a method of the socket. Only the loop calls them.
//! - Each write's callback runs exactly once, in order, and before the close listeners.
//! - The close listeners run once, in the close phase. Then all listeners are dropped, which frees a
//!   socket that its own listeners hold.

mod idle;
mod life;
mod lines;
mod outbox;
mod pipe;
mod pipeline;
mod reading;
mod state;
mod writing;

use super::{Options, ToAddress, connect, internet, no_ip_address, not_open, options};
use crate::context;
pub use pipeline::pipeline;
pub use state::Socket;
use state::{Event, Reading, Stage, Writing};
use std::io;
use std::net::SocketAddr;
use std::panic::Location;
use std::time::Duration;

/// Connecting.
impl Socket {
    /// Starts to connect. A name is looked up on the pool, and its addresses tried in turn: the next
    /// starts when one fails, or has been silent for 250 ms. Writes queue meanwhile,
    /// and a failure goes to [`on_connect`](Socket::on_connect) and `on_close`. With neither of
    /// those, it counts as an [unhandled rejection](crate::on_unhandled_rejection).
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn connect(address: impl ToAddress) -> Self {
        Self::connect_with(address, &Options::new())
    }

    /// Like [`connect`](Socket::connect), with options.
    #[track_caller]
    pub fn connect_with(address: impl ToAddress, options: &Options) -> Self {
        Self::connecting(true, connect::tcp(address.target(), options.clone(), Location::caller()))
    }

    /// Adds a listener for the outcome of connecting, which comes in the pending phase. If the socket
    /// is destroyed first, it gets `ECANCELED`, just before the close.
    pub fn on_connect(&self, listener: impl FnOnce(&Socket, Result<(), &io::Error>) + 'static) {
        self.note_error_listener();
        let mut listener = Some(listener);
        self.listen(move |socket, event| {
            if let Event::Connect(outcome) = event
                && let Some(listener) = listener.take()
            {
                listener(socket, outcome);
            }
        });
    }
}

/// Reading.
impl Socket {
    /// Adds a listener for incoming bytes, and starts to read. Earlier bytes have waited.
    pub fn on_data(&self, mut listener: impl FnMut(&Socket, &[u8]) + 'static) {
        self.listen(move |socket, event| {
            if let Event::Data(bytes) = event {
                listener(socket, bytes);
            }
        });
        self.start_reading();
    }

    /// Adds a listener for the end of the peer's data, and starts to read. It may still write. The
    /// socket then ends too, unless it is [half open](Socket::set_half_open).
    pub fn on_end(&self, listener: impl FnOnce(&Socket) + 'static) {
        let mut listener = Some(listener);
        self.listen(move |socket, event| {
            if let Event::End = event
                && let Some(listener) = listener.take()
            {
                listener(socket);
            }
        });
        self.start_reading();
    }

    /// Sets whether it stays writable after the peer's end, until [`end`](Socket::end) is called: Node's
    /// `allowHalfOpen`.
    pub fn set_half_open(&self, half_open: bool) {
        self.0.half_open.set(half_open);
        if !half_open && self.0.reading.get() == Reading::Ended {
            self.end();
        } else if !half_open {
            // The peer's end may be waiting for a listener.
            self.request_dispatch();
        }
    }

    /// Stops reading at once, even from inside a data listener.
    pub fn pause(&self) {
        // If the socket can no longer write, the caller may be pausing for a drain that no event
        // will bring. A dispatch sees to that.
        if !self.0.paused.replace(true) && self.0.writing.get() != Writing::Open {
            self.request_dispatch();
        }
    }

    /// Undoes [`pause`](Socket::pause).
    pub fn resume(&self) {
        if self.0.paused.replace(false) {
            self.request_dispatch();
        }
    }

    fn start_reading(&self) {
        if self.0.reading.get() == Reading::NotStarted {
            self.0.reading.set(Reading::Started);
            self.request_dispatch();
        }
    }
}

/// Writing.
impl Socket {
    /// Sends `bytes`, and queues what the kernel does not take.
    ///
    /// Returns false if the queue is now above the high-water mark: wait for
    /// [`on_drain`](Socket::on_drain) before writing more. It also returns false, and sends
    /// nothing, once the socket has ended, failed or closed.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.send(bytes.as_ref())
    }

    /// Like [`write`](Socket::write), with a callback for when the kernel has taken all of `bytes`, or
    /// never will. These run in order, before the close, and in the pending phase if that was at once.
    #[track_caller]
    pub fn write_then(
        &self,
        bytes: impl AsRef<[u8]>,
        done: impl FnOnce(io::Result<()>) + 'static,
    ) -> bool {
        self.note_error_listener();
        self.send_with_receipt(bytes.as_ref(), Box::new(context::bind(done)), Location::caller())
    }

    /// Adds a listener for when the queue is empty again, after a write returned false. It is not
    /// called after [`destroy_soon`](Socket::destroy_soon).
    pub fn on_drain(&self, mut listener: impl FnMut(&Socket) + 'static) {
        self.listen(move |socket, event| {
            if let Event::Drain = event {
                listener(socket);
            }
        });
    }

    /// How many bytes have been written, but not yet taken by the kernel.
    pub fn queued_bytes(&self) -> usize {
        self.0.peek_extras(|extras| extras.outbox.len()).unwrap_or(0)
    }

    /// Sets how many bytes may be queued before `write` returns false. The default is 64 KiB.
    pub fn set_high_water_mark(&self, bytes: usize) {
        self.0.extras().high_water_mark = bytes;
    }

    /// Tells the peer that there is no more, once the queue has been sent. Reading goes on.
    pub fn end(&self) {
        if self.0.writing.get() == Writing::Open {
            self.0.writing.set(Writing::Ending);
            self.advance();
            if self.0.reading.get() == Reading::NotStarted {
                self.request_dispatch();
            }
        }
    }
}

/// Closing.
impl Socket {
    /// Adds a listener that runs once, in the close phase, with the error that closed the socket.
    /// If the socket has closed already, it runs in the next close phase.
    pub fn on_close(&self, listener: impl FnOnce(Option<&io::Error>) + 'static) {
        if matches!(*self.0.stage.borrow(), Stage::Closed) {
            return self.queue_late_close_listener(listener);
        }
        self.note_error_listener();
        let mut listener = Some(listener);
        self.listen(move |_, event| {
            if let Event::Close(error) = event
                && let Some(listener) = listener.take()
            {
                listener(error);
            }
        });
    }

    /// Closes at once, and drops what is queued.
    pub fn destroy(&self) {
        self.close(None);
    }

    /// Closes once the peer has all that was written, without waiting for the peer to end. If the peer
    /// takes nothing of the kernel's queue for 10 seconds, it closes with a `TimedOut` error.
    ///
    /// Windows does not tell what the peer has, so there it waits up to 2 seconds for the peer's end.
    pub fn destroy_soon(&self) {
        self.0.extras().closes_when_sent = true;
        self.end();
        self.advance();
    }

    /// Sets how long the socket may go without reading or writing, or with `None` lifts the limit.
    /// Then the [`on_timeout`](Socket::on_timeout) listeners run or, if there are none, it closes
    /// with a `TimedOut` error.
    ///
    /// A peer is not idle while it takes what the kernel holds for it, nor if its bytes wait because
    /// the loop was busy or a pipe's destination is slow.
    #[track_caller]
    pub fn set_idle_timeout(&self, limit: Option<Duration>) {
        self.watch_idleness(limit, Location::caller());
    }

    /// Adds a listener for the idle timeout. The socket stays open, and its next activity starts
    /// the wait again.
    pub fn on_timeout(&self, mut listener: impl FnMut(&Socket) + 'static) {
        self.0.extras().has_timeout_listener = true;
        self.listen(move |socket, event| {
            if let Event::Timeout = event {
                listener(socket);
            }
        });
    }
}

/// Addresses and options.
impl Socket {
    /// This end's TCP address, while it is connected.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        internet(self.0.with_raw(|raw, _| raw.local_addr()).ok_or_else(not_open)??)
    }

    /// The other end's TCP address, from the connection on. It is kept after a reset or a close.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.peer.get().ok_or_else(not_open)?.address().ok_or_else(no_ip_address)
    }

    /// Sets whether small writes are sent at once (`TCP_NODELAY`).
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.configure(move |raw| raw.set_tcp_nodelay(nodelay))
    }

    /// Probes a peer that has been silent for `idle`, or with `None` never does.
    pub fn set_keepalive(&self, idle: Option<Duration>) -> io::Result<()> {
        self.configure(move |raw| options::set_keepalive(raw, idle))
    }

    /// Sets whether it keeps the loop alive. While it connects, or has bytes queued, it does anyway.
    pub fn set_ref(&self, referenced: bool) {
        self.0.extras().referenced = referenced;
        self.update_ref();
    }

    /// Whether it is referenced, and has not closed.
    pub fn has_ref(&self) -> bool {
        !self.0.is_closing_or_closed() && self.0.peek_extras(|it| it.referenced).unwrap_or(true)
    }
}
