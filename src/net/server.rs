//! Node's `net.Server`.

use super::callbacks::Callbacks;
use super::listening::{Listening, back_off};
use super::origin::Origin;
use super::{Options, Socket, internet, not_open};
use crate::error::opaque_debug;
use crate::phase::poll::{Direction, Handler, Registered, Registration};
use crate::scheduler::Flow;
use socket2::Type;
use std::cell::RefCell;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;

/// Accepts connections, and hands each to a callback in the poll phase.
///
/// It keeps the loop alive until it is closed or unreferenced; dropping the handle does neither.
///
/// ```no_run
/// use phaseloop::net::{Server, Socket};
///
/// phaseloop::try_run(|| {
///     Server::listen("127.0.0.1:7000", |socket: Socket| socket.pipe(&socket))?;
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Server(Rc<Acceptor>);

opaque_debug!(Server);

enum Listener {
    Connection(Box<dyn FnMut(Socket)>),
    Error(Box<dyn FnMut(&io::Error)>),
}

struct Acceptor {
    registration: Registration,
    origin: Rc<Origin>,
    /// `None` once closed.
    listening: RefCell<Option<Registered<Listening>>>,
    listeners: Callbacks<Listener>,
}

impl Server {
    /// Listens on a TCP address. With port 0, the system picks one.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn listen(
        address: impl ToSocketAddrs,
        on_connection: impl FnMut(Socket) + 'static,
    ) -> io::Result<Self> {
        Self::listen_with(address, &Options::new(), on_connection)
    }

    /// Like [`listen`](Server::listen), with options.
    #[track_caller]
    pub fn listen_with(
        address: impl ToSocketAddrs,
        options: &Options,
        on_connection: impl FnMut(Socket) + 'static,
    ) -> io::Result<Self> {
        Self::start(Listening::new(options.bind(address, Type::STREAM)?)?, Box::new(on_connection))
    }

    /// The TCP address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        internet(self.0.listening.borrow().as_ref().ok_or_else(not_open)?.socket.local_addr()?)
    }

    /// The connections that it has accepted, and that are still open. To shut down, `close` the
    /// server and `end` each of these. It takes time in proportion to all the loop's sockets.
    pub fn connections(&self) -> Vec<Socket> {
        Socket::all_from(&self.0.origin)
    }

    /// Adds a listener for failures to accept, such as running out of descriptors. With or without
    /// one, the server pauses for 50 ms and tries again, while its clients wait in the backlog.
    pub fn on_error(&self, listener: impl FnMut(&io::Error) + 'static) {
        if self.0.registration.is_open() {
            self.0.listeners.add(Listener::Error(Box::new(listener)));
        }
    }

    /// Adds a listener that runs in the close phase, once the server and all of its connections
    /// have closed.
    #[track_caller]
    pub fn on_close(&self, listener: impl FnOnce() + 'static) {
        self.0.origin.on_all_closed(Location::caller(), listener);
    }

    /// Sets whether it keeps the loop alive. Its connections have their own say.
    pub fn set_ref(&self, referenced: bool) {
        self.0.registration.set_ref(referenced);
    }

    /// Whether it is listening, and keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        self.0.registration.has_ref()
    }

    /// Stops listening at once. Open connections go on, and as in Node, those that still wait in the
    /// backlog are reset.
    pub fn close(&self) {
        self.0.close();
    }

    #[track_caller]
    pub(crate) fn start(
        listening: Listening,
        on_connection: Box<dyn FnMut(Socket)>,
    ) -> io::Result<Self> {
        let site = Location::caller();
        let listening = Registered::new("Server::listen", site, listening)?;
        let acceptor = Rc::new(Acceptor {
            registration: listening.registration().clone(),
            origin: Origin::new(site, listening.is_tcp),
            listening: RefCell::new(Some(listening)),
            listeners: Callbacks::default(),
        });
        acceptor.origin.note_opened();
        acceptor.listeners.add(Listener::Connection(on_connection));
        acceptor.registration.set_handler(acceptor.clone());
        Ok(Server(acceptor))
    }
}

impl Acceptor {
    fn accept(&self) -> Poll<io::Result<Socket>> {
        let Some(listening) = &*self.listening.borrow() else { return Poll::Pending };
        let accept = || {
            let (raw, peer) = listening.accept()?;
            Socket::accepted(self.origin.clone(), raw, peer.as_socket())
        };
        self.registration.attempt(Direction::Read, accept)
    }

    fn accept_all(&self) -> Flow {
        while let Poll::Ready(accepted) = self.accept() {
            if accepted.is_err() {
                back_off(&self.registration, self.origin.site);
            }
            self.listeners.emit(self.registration.scheduler(), |listener| {
                match (listener, &accepted) {
                    (Listener::Connection(listener), Ok(socket)) => listener(socket.clone()),
                    (Listener::Error(listener), Err(error)) => listener(error),
                    _ => {}
                }
            })?;
        }
        Ok(())
    }

    fn close(&self) {
        if self.listening.take().is_some() {
            self.listeners.clear();
            self.origin.note_closed();
        }
    }
}

impl Handler for Acceptor {
    fn on_ready(self: Rc<Self>) {
        if self.accept_all().is_err() {
            // The run has halted. The next one picks up here.
            self.registration.request_dispatch();
        }
        // If a listener closed the server, the list was out of reach just then, and is still full.
        if !self.registration.is_open() {
            self.listeners.clear();
        }
    }

    fn abandon(&self) {
        self.close();
    }
}
