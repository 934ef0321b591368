//! Node's `dgram.Socket`.

use super::callbacks::Callbacks;
use super::{Options, nonblocking, not_open};
use crate::containers::Trim;
use crate::context::{self, Snapshot};
use crate::error::opaque_debug;
use crate::phase::poll::{Direction, Handler, Reactor, Registered, Registration};
use crate::scheduler::{CallSite, Flow, Lookup};
use crate::sys::{cancelled, net::receive_from};
use socket2::Type;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;

/// A UDP socket, driven by callbacks. Clones are the same socket.
///
/// It keeps the loop alive until it is closed or unreferenced; dropping the handle does neither.
/// For broadcast, multicast and the like, set up a socket of `std` and take it over.
///
/// ```
/// use phaseloop::net::DatagramSocket;
///
/// phaseloop::try_run(|| {
///     let socket = DatagramSocket::bind("127.0.0.1:0")?;
///     socket.on_message(|socket, bytes, sender| {
///         println!("{bytes:?} from {sender}");
///         socket.close();
///     });
///     socket.send_to(b"to myself", socket.local_addr()?);
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct DatagramSocket(Rc<Endpoint>);

opaque_debug!(DatagramSocket);

type OnMessage = dyn FnMut(&DatagramSocket, &[u8], SocketAddr);
type OnSent = Box<dyn FnOnce(io::Result<()>)>;

enum Listener {
    Message(Box<OnMessage>),
    Error(Box<dyn FnMut(&io::Error)>),
}

/// A datagram that did not fit in the kernel's buffer.
struct Unsent {
    bytes: Box<[u8]>,
    to: SocketAddr,
    done: Option<OnSent>,
}

struct Endpoint {
    registration: Registration,
    site: CallSite,
    /// The context that made it, in which all listeners run. A dispatch from the reactor is in it already.
    context: Snapshot,
    /// `None` once closed.
    socket: RefCell<Option<Registered<UdpSocket>>>,
    reading: Cell<bool>,
    listeners: Callbacks<Listener>,
    on_close: RefCell<Vec<Box<dyn FnOnce()>>>,
    unsent: RefCell<VecDeque<Unsent>>,
    /// Sends that are over, and whose callbacks wait for the pending phase.
    outcomes: RefCell<VecDeque<(Option<OnSent>, io::Result<()>)>>,
}

impl DatagramSocket {
    /// Binds `address`. With port 0, the system picks one.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        Self::bind_with(address, &Options::new())
    }

    /// Like [`bind`](DatagramSocket::bind), with options.
    #[track_caller]
    pub fn bind_with(address: impl ToSocketAddrs, options: &Options) -> io::Result<Self> {
        Self::from_std(options.bind(address, Type::DGRAM)?.into())
    }

    /// Takes over a socket of `std`, and makes it non-blocking.
    #[track_caller]
    pub fn from_std(socket: UdpSocket) -> io::Result<Self> {
        let site = Location::caller();
        let socket =
            Registered::new("DatagramSocket", site, UdpSocket::from(nonblocking(socket)?))?;
        let endpoint = Rc::new(Endpoint {
            registration: socket.registration().clone(),
            site,
            context: Snapshot::capture(),
            socket: RefCell::new(Some(socket)),
            reading: Cell::new(false),
            listeners: Callbacks::default(),
            on_close: RefCell::default(),
            unsent: RefCell::default(),
            outcomes: RefCell::default(),
        });
        endpoint.registration.set_handler(endpoint.clone());
        Ok(DatagramSocket(endpoint))
    }

    /// Adds a listener for datagrams and their senders, and starts to read.
    pub fn on_message(&self, listener: impl FnMut(&DatagramSocket, &[u8], SocketAddr) + 'static) {
        self.listen(Listener::Message(Box::new(listener)));
        self.0.reading.set(true);
        self.0.registration.request_dispatch();
    }

    /// Adds a listener for failed receives, and failed sends that have no callback. The socket goes on.
    pub fn on_error(&self, listener: impl FnMut(&io::Error) + 'static) {
        self.listen(Listener::Error(Box::new(listener)));
    }

    /// Adds a listener that runs in the close phase, after every send callback.
    pub fn on_close(&self, listener: impl FnOnce() + 'static) {
        if self.is_open() {
            self.0.on_close.borrow_mut().push(Box::new(listener));
        } else {
            self.queue_close(vec![Box::new(listener)]);
        }
    }

    /// Sends one datagram. If the kernel's buffer is full, it is queued, without limit: a sender that
    /// can outrun the network should pace itself by [`send_to_then`](DatagramSocket::send_to_then).
    pub fn send_to(&self, bytes: impl AsRef<[u8]>, to: SocketAddr) {
        self.send(bytes.as_ref(), to, None);
    }

    /// Like [`send_to`](DatagramSocket::send_to), with a callback for the outcome. These run in
    /// order, in the pending phase.
    pub fn send_to_then(
        &self,
        bytes: impl AsRef<[u8]>,
        to: SocketAddr,
        done: impl FnOnce(io::Result<()>) + 'static,
    ) {
        self.send(bytes.as_ref(), to, Some(Box::new(context::bind(done))));
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.socket.borrow().as_ref().ok_or_else(not_open)?.local_addr()
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.registration.set_ref(referenced);
    }

    /// Whether it is open, and keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        self.0.registration.has_ref()
    }

    /// Closes at once. Queued sends end with `ECANCELED`.
    pub fn close(&self) {
        if self.0.socket.take().is_none() {
            return;
        }
        for unsent in self.0.unsent.take() {
            self.conclude(unsent.done, Err(cancelled()));
        }
        self.queue_close(self.0.on_close.take());
    }
}

impl DatagramSocket {
    fn is_open(&self) -> bool {
        self.0.socket.borrow().is_some()
    }

    fn listen(&self, listener: Listener) {
        if self.is_open() {
            self.0.listeners.add(listener);
        }
    }

    fn send(&self, bytes: &[u8], to: SocketAddr, done: Option<OnSent>) {
        let must_queue = !self.0.unsent.borrow().is_empty();
        match if must_queue { Poll::Pending } else { self.try_send(bytes, to) } {
            Poll::Ready(outcome) => self.conclude(done, outcome),
            Poll::Pending => {
                self.0.unsent.borrow_mut().push_back(Unsent { bytes: bytes.into(), to, done })
            }
        }
    }

    fn try_send(&self, bytes: &[u8], to: SocketAddr) -> Poll<io::Result<()>> {
        let Some(socket) = &*self.0.socket.borrow() else { return Poll::Ready(Err(not_open())) };
        self.0.registration.attempt_now(Direction::Write, || socket.send_to(bytes, to).map(drop))
    }

    fn flush(&self) {
        while let Some(next) = self.pop_unsent() {
            let Poll::Ready(outcome) = self.try_send(&next.bytes, next.to) else {
                return self.0.unsent.borrow_mut().push_front(next);
            };
            self.conclude(next.done, outcome);
        }
    }

    fn pop_unsent(&self) -> Option<Unsent> {
        let mut unsent = self.0.unsent.borrow_mut();
        unsent.trim();
        unsent.pop_front()
    }

    fn conclude(&self, done: Option<OnSent>, outcome: io::Result<()>) {
        if (done.is_some() || outcome.is_err()) && !self.0.registration.scheduler().is_gone() {
            self.0.outcomes.borrow_mut().push_back((done, outcome));
            let socket = self.clone();
            self.0.registration.queues().queue_pending("send callback", self.0.site, move || {
                drop(socket.deliver_outcome())
            });
        }
    }

    fn deliver_outcome(&self) -> Flow {
        let next = self.0.outcomes.borrow_mut().pop_front();
        self.0.outcomes.borrow_mut().trim();
        match next {
            Some((Some(done), outcome)) => self.0.registration.scheduler().call(|| done(outcome)),
            Some((None, Err(error))) => self.0.context.run(|| self.emit(Err(error))),
            _ => Ok(()),
        }
    }

    fn receive(&self, buffer: &mut [u8]) -> Flow {
        loop {
            let attempt = match &*self.0.socket.borrow() {
                Some(socket) => {
                    self.0.registration.attempt(Direction::Read, || receive_from(socket, buffer))
                }
                None => Poll::Pending,
            };
            let Poll::Ready(received) = attempt else { return Ok(()) };
            self.emit(received.map(|(count, sender)| (&buffer[..count], sender)))?;
        }
    }

    fn emit(&self, event: io::Result<(&[u8], SocketAddr)>) -> Flow {
        self.0.listeners.emit(self.0.registration.scheduler(), |listener| {
            match (listener, &event) {
                (Listener::Message(listener), Ok((bytes, sender))) => {
                    listener(self, bytes, *sender)
                }
                (Listener::Error(listener), Err(error)) => listener(error),
                _ => {}
            }
        })
    }

    fn queue_close(&self, listeners: Vec<Box<dyn FnOnce()>>) {
        let (socket, queues) = (self.clone(), self.0.registration.queues());
        queues.queue_close("socket close", self.0.site, move || {
            let owed = socket.0.outcomes.borrow().len();
            let _ = (0..owed).try_for_each(|_| socket.deliver_outcome());
            socket.0.listeners.clear();
        });
        for listener in listeners {
            self.0
                .context
                .run(|| queues.queue_close("DatagramSocket::on_close", self.0.site, listener));
        }
    }
}

impl Handler for Endpoint {
    fn on_ready(self: Rc<Self>) {
        let socket = DatagramSocket(self);
        let Endpoint { registration, reading, .. } = &*socket.0;
        socket.flush();
        if reading.get()
            && Reactor::current().with_read_buffer(|buffer| socket.receive(buffer)).is_err()
        {
            // The run has halted. The next one picks up here.
            registration.request_dispatch();
        }
    }

    fn abandon(&self) {
        self.socket.take();
        self.listeners.clear();
        drop((self.on_close.take(), self.unsent.take(), self.outcomes.take()));
    }
}

impl Drop for DatagramSocket {
    /// The reactor abandons open sockets when the runtime is dropped. One that was already closing
    /// is no longer in the reactor, so its handles must drop its listeners.
    fn drop(&mut self) {
        if self.0.registration.scheduler().is_gone() {
            self.0.abandon();
        }
    }
}
