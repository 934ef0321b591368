//! Readiness by callback.

use super::{probe, set_nonblocking};
use crate::error::opaque_debug;
use crate::phase::poll::{Direction, Handler};
use crate::phase::table::Key;
use crate::runtime::{Core, current};
use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::AsFd;
use std::panic::Location;
use std::rc::Rc;

/// The ways in which a descriptor can be ready. One that has failed or hung up is ready too: the
/// next read or write says how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    /// Neither way, which pauses a watcher.
    None,
    /// A read would not block.
    Read,
    /// A write would not block.
    Write,
    /// Both.
    ReadWrite,
}

impl Interest {
    /// Whether it includes reading.
    pub fn is_readable(self) -> bool {
        matches!(self, Interest::Read | Interest::ReadWrite)
    }

    /// Whether it includes writing.
    pub fn is_writable(self) -> bool {
        matches!(self, Interest::Write | Interest::ReadWrite)
    }
}

/// Calls back once in every poll phase in which a descriptor is ready, as `uv_poll` does.
///
/// It keeps the loop alive until it is closed or unreferenced; dropping the handle does neither.
///
/// ```
/// use phaseloop::io::{Interest, Watcher};
/// use std::io::{Read, Write};
///
/// phaseloop::try_run(|| {
///     let (reader, mut writer) = std::io::pipe()?;
///     writer.write_all(b"hi")?;
///     Watcher::new(reader, Interest::Read, |watcher, mut pipe, _ready| {
///         let mut bytes = [0; 64];
///         match pipe.read(&mut bytes) {
///             Ok(count @ 1..) => println!("{:?}", &bytes[..count]),
///             _ => watcher.close(),
///         }
///     })?;
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Watcher(Rc<Watch>);

opaque_debug!(Watcher);

struct Watch {
    core: Rc<Core>,
    key: Key,
    interest: Cell<Interest>,
    /// `None` once closed. Shared with a callback under way, which keeps the descriptor open.
    open: RefCell<Option<Rc<Open>>>,
}

type OnReady = Box<dyn FnMut(&Watcher, Interest)>;

struct Open {
    io: Rc<dyn AsFd>,
    on_ready: RefCell<OnReady>,
}

impl Watcher {
    /// Takes `io`, puts its descriptor in non-blocking mode, and calls `on_ready` with it and with
    /// the part of `interest` that holds.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn new<T: AsFd + 'static>(
        io: T,
        interest: Interest,
        mut on_ready: impl FnMut(&Watcher, &T, Interest) + 'static,
    ) -> io::Result<Self> {
        set_nonblocking(&io)?;
        let (core, io) = (current::get(), Rc::new(io));
        let key = core.watch("Watcher::new", Location::caller(), io.as_fd())?;
        let open = Open {
            io: io.clone(),
            on_ready: RefCell::new(Box::new(move |watcher, ready| on_ready(watcher, &io, ready))),
        };
        let open = RefCell::new(Some(Rc::new(open)));
        let watch = Rc::new(Watch { core, key, interest: Cell::new(interest), open });
        watch.core.set_handler(key, watch.clone());
        Ok(Watcher(watch))
    }

    /// Changes what it waits for.
    pub fn set_interest(&self, interest: Interest) {
        self.0.interest.set(interest);
        self.0.core.revisit(self.0.key);
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.core.set_source_ref(self.0.key, referenced);
    }

    /// Makes no further call, and drops the descriptor and the callback.
    pub fn close(&self) {
        if let Some(open) = self.0.open.take() {
            self.0.core.unwatch(self.0.key, open.io.as_fd());
        }
    }
}

impl Handler for Watch {
    fn ready(self: Rc<Self>) {
        let Some(open) = self.open.borrow().clone() else { return };
        let holds =
            |way| self.core.attempt(self.key, way, || probe(open.io.as_fd(), way)).is_ready();
        let wanted = self.interest.get();
        let readable = wanted.is_readable() && holds(Direction::Read);
        let ready = match (readable, wanted.is_writable() && holds(Direction::Write)) {
            (false, false) => return,
            (true, false) => Interest::Read,
            (false, true) => Interest::Write,
            (true, true) => Interest::ReadWrite,
        };
        // The callback may leave it ready, and no new event would say so.
        self.core.revisit(self.key);
        open.on_ready.borrow_mut()(&Watcher(self), ready);
    }

    fn abandon(&self) {
        self.open.take();
    }
}
