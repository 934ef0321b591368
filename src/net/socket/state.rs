//! What a socket knows. An idle connection needs little, so the rest is boxed on first use.

use super::outbox::Outbox;
use crate::containers::Key;
use crate::error::opaque_debug;
use crate::net::Raw;
use crate::net::callbacks::Callbacks;
use crate::net::origin::Origin;
use crate::phase::poll::{Registered, Registration};
use crate::scheduler::Scheduler;
use crate::task::JoinHandle;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::io;
use std::net::{SocketAddr, SocketAddrV4, SocketAddrV6};
use std::rc::Rc;
use std::time::Duration;

const DEFAULT_HIGH_WATER_MARK: usize = 64 << 10;

/// A TCP or Unix connection, driven by callbacks. Clones are the same socket.
///
/// It keeps the loop alive until it closes or is unreferenced; dropping the handle does neither.
/// Listeners add, they do not replace. They are dropped after the close, so one may hold its socket.
///
/// ```no_run
/// use phaseloop::net::Socket;
///
/// phaseloop::run(|| {
///     let socket = Socket::connect("localhost:7000");
///     socket.write(b"ping");
///     socket.end();
///     socket.on_data(|_, bytes| println!("{}", String::from_utf8_lossy(bytes)));
///     socket.on_close(|error| println!("closed: {error:?}"));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
pub struct Socket(pub(super) Rc<Connection>);

opaque_debug!(Socket);

impl Socket {
    #[inline]
    pub(super) fn new_handle(connection: Rc<Connection>) -> Self {
        connection.handles.set(connection.handles.get() + 1);
        Socket(connection)
    }
}

impl Clone for Socket {
    fn clone(&self) -> Self {
        Socket::new_handle(self.0.clone())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Event<'a> {
    Connect(Result<(), &'a io::Error>),
    Data(&'a [u8]),
    End,
    Drain,
    Timeout,
    Close(Option<&'a io::Error>),
}

/// Hears every event, and picks out its own. So one list serves for all events.
pub(super) trait Listener {
    fn hear(&mut self, socket: &Socket, event: Event<'_>);

    /// Whether it has nothing more to do, and may be dropped before the close.
    fn is_spent(&self) -> bool {
        false
    }
}

impl<F: FnMut(&Socket, Event<'_>)> Listener for F {
    fn hear(&mut self, socket: &Socket, event: Event<'_>) {
        self(socket, event);
    }
}

pub(super) enum Stage {
    Connecting,
    Open(Registered<Raw>),
    /// The descriptor is closed, and the close phase has yet to say so.
    Closing,
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    NotStarted,
    Started,
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writing {
    Open,
    /// `end` has been called, and the queue is still being sent.
    Ending,
    Ended,
    /// Nothing more can be sent. The socket closes once its remaining input has been read.
    Failed,
}

/// The other end's address, which the system forgets when the connection is reset. It takes half the
/// memory of a `SocketAddr`.
pub(super) enum Peer {
    Unknown,
    V4(SocketAddrV4),
    V6(Box<SocketAddrV6>),
}

impl Peer {
    pub fn new(address: Option<SocketAddr>) -> Self {
        match address {
            None => Peer::Unknown,
            Some(SocketAddr::V4(address)) => Peer::V4(address),
            Some(SocketAddr::V6(address)) => Peer::V6(Box::new(address)),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Peer::Unknown => None,
            Peer::V4(address) => Some((*address).into()),
            Peer::V6(address) => Some((**address).into()),
        }
    }
}

pub(super) struct Connection {
    pub origin: Rc<Origin>,
    pub stage: RefCell<Stage>,
    pub peer: OnceCell<Peer>,
    pub listeners: Callbacks<Box<dyn Listener>>,
    pub extras: RefCell<Option<Box<Extras>>>,
    /// How many `Socket`s there are of it.
    pub handles: Cell<u32>,
    pub reading: Cell<Reading>,
    pub writing: Cell<Writing>,
    pub paused: Cell<bool>,
    /// Someone else will call `end`, so the peer's end must not.
    pub half_open: Cell<bool>,
    /// A write has returned false, and the writer waits to hear more.
    pub owes_drain: Cell<bool>,
}

/// An option that was set while the socket was connecting.
pub(super) type Setting = Box<dyn FnOnce(&Raw) -> io::Result<()>>;

pub(super) struct QueueWatch {
    pub timer: Key,
    /// The size of the kernel's send queue at the last look, if there was one.
    pub size: Option<usize>,
}

pub(super) struct Extras {
    pub outbox: Outbox,
    pub high_water_mark: usize,
    pub closes_when_sent: bool,
    pub referenced: bool,
    /// The sockets that are piped here, and held until the queue drains.
    pub held_sources: Vec<Socket>,
    /// How many pipes have stopped our reading until their destinations drain.
    pub holds: usize,
    /// How many of the listeners are spent.
    pub spent_listeners: usize,
    /// The timer of the idle timeout, and its limit.
    pub idle_timeout: Option<(Key, Duration)>,
    /// Runs while the kernel may hold bytes for the peer, if a timeout or the close depends on them.
    pub queue_watch: Option<QueueWatch>,
    /// `destroy_soon` has sent everything, and waits for the peer to have it.
    pub is_lingering: bool,
    pub has_timeout_listener: bool,
    /// Whether any callback would hear that connecting has failed.
    pub has_error_listener: bool,
    /// Present until the connect listeners have been told.
    pub connector: Option<JoinHandle<()>>,
    pub settings: Vec<Setting>,
    /// The first error, which the close listeners will get.
    pub error: Option<io::Error>,
}

impl Connection {
    pub fn new(origin: Rc<Origin>) -> Self {
        origin.note_opened();
        Connection {
            origin,
            stage: RefCell::new(Stage::Connecting),
            peer: OnceCell::new(),
            listeners: Callbacks::default(),
            extras: RefCell::default(),
            handles: Cell::new(0),
            reading: Cell::new(Reading::NotStarted),
            writing: Cell::new(Writing::Open),
            paused: Cell::new(false),
            half_open: Cell::new(false),
            owes_drain: Cell::new(false),
        }
    }

    pub fn scheduler(&self) -> &Rc<Scheduler> {
        self.origin.reactor.scheduler()
    }

    /// Uses the descriptor, if it is open.
    #[inline]
    pub fn with_raw<R>(&self, use_it: impl FnOnce(&Raw, &Registration) -> R) -> Option<R> {
        match &*self.stage.borrow() {
            Stage::Open(raw) => Some(use_it(raw, raw.registration())),
            _ => None,
        }
    }

    pub fn is_closing_or_closed(&self) -> bool {
        matches!(*self.stage.borrow(), Stage::Closing | Stage::Closed)
    }

    pub fn extras(&self) -> RefMut<'_, Extras> {
        let make = || {
            Box::new(Extras {
                outbox: Outbox::default(),
                high_water_mark: DEFAULT_HIGH_WATER_MARK,
                closes_when_sent: false,
                referenced: true,
                held_sources: Vec::new(),
                holds: 0,
                spent_listeners: 0,
                idle_timeout: None,
                queue_watch: None,
                is_lingering: false,
                has_timeout_listener: false,
                has_error_listener: false,
                connector: None,
                settings: Vec::new(),
                error: None,
            })
        };
        RefMut::map(self.extras.borrow_mut(), |extras| &mut **extras.get_or_insert_with(make))
    }

    /// Uses the extras, if there are any, and makes none.
    #[inline]
    pub fn peek_extras<R>(&self, use_them: impl FnOnce(&mut Extras) -> R) -> Option<R> {
        self.extras.borrow_mut().as_deref_mut().map(use_them)
    }
}
