//! From any reader into a socket, at the pace of the socket's peer.

use super::state::{Event, Listener, Socket};
use crate::error::Reason;
use crate::events::{AbortController, AbortSignal};
use crate::io::AsyncRead;
use crate::promise::Promise;
use crate::sys::net::broken_pipe;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::rc::{Rc, Weak};

const CHUNK: usize = 64 << 10;

/// Reads `source` to its end, passes each chunk through `transform`, and writes the result to `socket`,
/// which stays open: Node's `pipeline`, with `end: false`.
///
/// It reads a chunk only once the kernel has taken the one before, so a slow peer costs no memory. The
/// promise is fulfilled when the kernel has it all. It is rejected if a read fails, or if the socket
/// ends or closes first. A chunk may end anywhere, also inside a character.
///
/// ```no_run
/// use phaseloop::fs::File;
/// use phaseloop::net::{Socket, pipeline};
///
/// fn shout(socket: Socket) {
///     File::open("notes.txt")
///         .promise()
///         .and_then(move |file| pipeline(file, <[u8]>::to_ascii_uppercase, &socket))
///         .catch(|reason| eprintln!("not sent: {reason}"));
/// }
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn pipeline<B: AsRef<[u8]>>(
    source: impl AsyncRead + 'static,
    mut transform: impl FnMut(&[u8]) -> B + 'static,
    socket: &Socket,
) -> Promise<()> {
    let (socket, site) = (socket.clone(), Location::caller());
    let failed = move |error| Reason::unplaced(error).placed_at(site);
    Promise::from_async(async move {
        let closing = Closing::of(&socket).ok_or_else(|| failed(broken_pipe()))?;
        let (mut source, mut chunk) = (pin!(source), vec![0; CHUNK]);
        loop {
            let read = poll_fn(|cx| source.as_mut().poll_read(cx, &mut chunk));
            let read = closing.signal().guard(read).await.unwrap_or_else(|_| Err(broken_pipe()));
            let count @ 1.. = read.map_err(failed)? else { return Ok(()) };
            let (written, resolver) = Promise::with_resolvers();
            socket.write_then(transform(&chunk[..count]), move |it| {
                resolver.settle(it.map_err(failed))
            });
            written.await?;
        }
    })
}

/// Tells a pipeline that its socket has closed, since its source may stay silent for ever.
struct Closing {
    socket: Socket,
    /// `None` only while this is dropped.
    controller: Option<Rc<AbortController>>,
}

impl Closing {
    /// `None` if the socket takes no more writes already.
    fn of(socket: &Socket) -> Option<Self> {
        let controller = socket.is_writable().then(Rc::default)?;
        socket.note_error_listener();
        socket.0.listeners.add(Box::new(Rc::downgrade(&controller)));
        Some(Closing { socket: socket.clone(), controller: Some(controller) })
    }

    fn signal(&self) -> AbortSignal {
        self.controller.as_ref().map(|controller| controller.signal()).unwrap_or_default()
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        self.controller = None;
        self.socket.note_spent_listener();
    }
}

impl Listener for Weak<AbortController> {
    fn hear(&mut self, _: &Socket, event: Event<'_>) {
        if let (Event::Close(_), Some(controller)) = (event, self.upgrade()) {
            controller.abort();
        }
    }

    fn is_spent(&self) -> bool {
        self.strong_count() == 0
    }
}
