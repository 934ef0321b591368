//! Readiness by callback.

use crate::error::opaque_debug;
use crate::phase::poll::{Direction, Registered, Registration};
use crate::sys::poll::{AsFd, adopt, probe};
use std::cell::{Cell, RefCell};
use std::io;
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
pub struct Watcher {
    registration: Registration,
    interest: Rc<Cell<Interest>>,
}

opaque_debug!(Watcher);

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
        on_ready: impl FnMut(&Watcher, &T, Interest) + 'static,
    ) -> io::Result<Self> {
        adopt(&io)?;
        let io = Registered::new("Watcher::new", Location::caller(), io)?;
        let registration = io.registration().clone();
        let watcher = Watcher { registration, interest: Rc::new(Cell::new(interest)) };
        let (this, on_ready) = (watcher.clone(), RefCell::new(on_ready));
        watcher.registration.on_ready(move |registration| {
            let ready = this.readiness(&*io);
            if ready != Interest::None {
                // The callback may leave the descriptor ready, and no new event would say so.
                registration.request_dispatch();
                on_ready.borrow_mut()(&this, &io, ready);
            }
        });
        Ok(watcher)
    }

    /// Changes what it waits for.
    pub fn set_interest(&self, interest: Interest) {
        self.interest.set(interest);
        self.registration.request_dispatch();
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.registration.set_ref(referenced);
    }

    /// Whether it is open, and keeps the loop alive.
    pub fn has_ref(&self) -> bool {
        self.registration.has_ref()
    }

    /// Makes no further call, and drops the descriptor and the callback.
    pub fn close(&self) {
        self.registration.close();
    }

    /// The part of its interest that holds now.
    fn readiness(&self, io: &impl AsFd) -> Interest {
        let holds =
            |direction| self.registration.attempt(direction, || probe(io, direction)).is_ready();
        let wanted = self.interest.get();
        let readable = wanted.is_readable() && holds(Direction::Read);
        match (readable, wanted.is_writable() && holds(Direction::Write)) {
            (false, false) => Interest::None,
            (true, false) => Interest::Read,
            (false, true) => Interest::Write,
            (true, true) => Interest::ReadWrite,
        }
    }
}
