//! Node's `net.Server`.

use super::callbacks::Callbacks;
use super::family::Family;
use super::listening::{Listening, rest};
use super::socket::Origin;
use super::{Options, Socket, internet, not_open};
use crate::error::opaque_debug;
use crate::phase::poll::{Direction, Handler};
use crate::phase::table::Key;
use crate::runtime::observer::Place;
use crate::runtime::{Core, Flow, current};
use socket2::Type;
use std::cell::RefCell;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;
use std::panic::Location;
use std::path::Path;
use std::rc::{Rc, Weak};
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
    core: Rc<Core>,
    key: Key,
    place: Place,
    /// `None` once closed.
    open: RefCell<Option<(Listening, Rc<Family>)>>,
    family: Weak<Family>,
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
        Self::start(Listening::new(options.bind(address, Type::STREAM)?), Box::new(on_connection))
    }

    /// Listens on a Unix socket at `path`, which must not exist. Closing removes the file.
    #[track_caller]
    pub fn listen_unix(
        path: impl AsRef<Path>,
        on_connection: impl FnMut(Socket) + 'static,
    ) -> io::Result<Self> {
        Self::start(Listening::unix(path.as_ref())?, Box::new(on_connection))
    }

    /// The TCP address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        internet(self.0.open.borrow().as_ref().ok_or_else(not_open)?.0.socket.local_addr()?)
    }

    /// Adds a listener for failures to accept, such as running out of descriptors. With or without
    /// one, the server rests for 50 ms and tries again, while its clients wait in the backlog.
    pub fn on_error(&self, listener: impl FnMut(&io::Error) + 'static) {
        if self.0.open.borrow().is_some() {
            self.0.listeners.add(Listener::Error(Box::new(listener)));
        }
    }

    /// Adds a listener that runs in the close phase, once the server and all of its connections
    /// have closed.
    #[track_caller]
    pub fn on_close(&self, listener: impl FnOnce() + 'static) {
        match self.0.family.upgrade() {
            Some(family) => family.on_close.borrow_mut().push(Box::new(listener)),
            None => self.0.core.queue_close("Server::on_close", Location::caller(), listener),
        }
    }

    /// Sets whether it keeps the loop alive. Its connections have their own say.
    pub fn set_ref(&self, referenced: bool) {
        self.0.core.set_source_ref(self.0.key, referenced);
    }

    /// Stops listening at once. Open connections go on.
    pub fn close(&self) {
        let Some((listening, _family)) = self.0.open.take() else { return };
        self.0.core.unwatch(self.0.key, listening.as_fd());
        self.0.listeners.clear();
    }

    #[track_caller]
    fn start(listening: Listening, on_connection: Box<dyn FnMut(Socket)>) -> io::Result<Self> {
        let (core, place) = (current::get(), Location::caller());
        let key = core.watch("Server::listen", place, listening.as_fd())?;
        let family = Rc::new(Family { core: core.clone(), place, on_close: RefCell::default() });
        let acceptor = Rc::new(Acceptor {
            family: Rc::downgrade(&family),
            open: RefCell::new(Some((listening, family))),
            listeners: Callbacks::default(),
            core,
            key,
            place,
        });
        acceptor.listeners.add(Listener::Connection(on_connection));
        acceptor.core.set_handler(key, acceptor.clone());
        Ok(Server(acceptor))
    }
}

impl Acceptor {
    fn accept(&self) -> Poll<io::Result<Socket>> {
        let Some((listening, family)) = &*self.open.borrow() else { return Poll::Pending };
        self.core.attempt(self.key, Direction::Read, || {
            let (socket, peer) = listening.accept()?;
            let origin =
                Origin { place: self.place, is_tcp: !peer.is_unix(), family: Some(family.clone()) };
            Socket::accepted(self.core.clone(), origin, socket)
        })
    }

    fn accept_all(&self) -> Flow {
        while let Poll::Ready(accepted) = self.accept() {
            if accepted.is_err() {
                rest(&self.core, self.key, self.place);
            }
            self.listeners.emit(&self.core, |listener| match (listener, &accepted) {
                (Listener::Connection(listener), Ok(socket)) => listener(socket.clone()),
                (Listener::Error(listener), Err(error)) => listener(error),
                _ => {}
            })?;
        }
        Ok(())
    }
}

impl Handler for Acceptor {
    fn ready(self: Rc<Self>) {
        if self.accept_all().is_err() {
            self.core.revisit(self.key);
        }
        // A listener that closes the server is out of the list meanwhile, and so outlives that.
        if self.open.borrow().is_none() {
            self.listeners.clear();
        }
    }

    fn abandon(&self) {
        self.open.take();
        self.listeners.clear();
    }
}
