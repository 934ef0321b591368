//! What a socket knows. An idle connection needs little, so the rest is boxed on first use.

use super::Socket;
use super::outbox::Outbox;
use crate::net::Raw;
use crate::net::callbacks::Callbacks;
use crate::net::family::Family;
use crate::phase::table::Key;
use crate::runtime::Core;
use crate::runtime::observer::Place;
use crate::task::JoinHandle;
use std::cell::{Cell, RefCell, RefMut};
use std::io;
use std::rc::Rc;

const DEFAULT_HIGH_WATER_MARK: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Event<'a> {
    Connect(Result<(), &'a io::Error>),
    Data(&'a [u8]),
    End,
    Drain,
    Timeout,
    Close(Option<&'a io::Error>),
}

/// Hears every event, and picks out its own. That way it is two words, with no tag.
pub(super) type Listener = Box<dyn FnMut(&Socket, Event<'_>)>;

pub(super) enum Stage {
    Connecting,
    Open(Raw, Key),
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

/// Where a socket came from.
pub(in crate::net) struct Origin {
    pub place: Place,
    pub is_tcp: bool,
    pub family: Option<Rc<Family>>,
}

pub(super) struct Connection {
    pub core: Rc<Core>,
    pub stage: RefCell<Stage>,
    pub listeners: Callbacks<Listener>,
    pub extras: RefCell<Option<Box<Extras>>>,
    pub family: Cell<Option<Rc<Family>>>,
    pub place: Place,
    pub is_tcp: bool,
    pub reading: Cell<Reading>,
    pub writing: Cell<Writing>,
    pub paused: Cell<bool>,
    /// How many pipes have stopped our reading until their destinations drain.
    pub holds: Cell<u16>,
    /// Someone else will call `end`, so the peer's end must not.
    pub half_open: Cell<bool>,
    /// A write has returned false, and the writer waits to hear more.
    pub owes_drain: Cell<bool>,
}

/// An option that was set while the socket was connecting.
pub(super) type Setting = Box<dyn FnOnce(&Raw) -> io::Result<()>>;

pub(super) struct Extras {
    pub outbox: Outbox,
    pub high_water_mark: usize,
    pub closes_when_sent: bool,
    pub referenced: bool,
    /// The sockets that are piped here, and held until the queue drains.
    pub held_sources: Vec<Socket>,
    pub idle_timer: Option<Key>,
    pub has_timeout_listener: bool,
    /// Present until the connect listeners have been told.
    pub connector: Option<JoinHandle<()>>,
    pub settings: Vec<Setting>,
    /// The first error, which the close listeners will get.
    pub error: Option<io::Error>,
}

impl Connection {
    pub fn new(core: Rc<Core>, origin: Origin) -> Self {
        Connection {
            core,
            stage: RefCell::new(Stage::Connecting),
            listeners: Callbacks::default(),
            extras: RefCell::default(),
            family: Cell::new(origin.family),
            place: origin.place,
            is_tcp: origin.is_tcp,
            reading: Cell::new(Reading::NotStarted),
            writing: Cell::new(Writing::Open),
            paused: Cell::new(false),
            holds: Cell::new(0),
            half_open: Cell::new(false),
            owes_drain: Cell::new(false),
        }
    }

    /// Uses the descriptor, if it is open.
    #[inline]
    pub fn with_raw<R>(&self, use_it: impl FnOnce(&Raw, Key) -> R) -> Option<R> {
        match &*self.stage.borrow() {
            Stage::Open(raw, key) => Some(use_it(raw, *key)),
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
                idle_timer: None,
                has_timeout_listener: false,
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
