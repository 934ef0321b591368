//! The two owners of a descriptor that is in a poll set.
//!
//! The poll set must forget a descriptor before it is closed, or the number could be given to another
//! file and be used by mistake. So only these types register one. Each owns it, and deregisters it in
//! its `Drop`. The crate's sockets are the only ones whose numbers the registry stores.
#![allow(unsafe_code)]

use super::reactor::Reactor;
use super::registration::Registration;
use crate::containers::Key;
use crate::messages::LoopId;
use crate::scheduler::{CallSite, Event, Lookup, current};
use crate::simulation::Simulation;
use crate::sys::poll::{AsFd, Registry};
use crate::sys::tcp_addresses;
use socket2::Socket;
use std::io;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;

/// A descriptor that stays with one loop, as that of a callback-style handle does.
pub(crate) struct Registered<T: AsFd> {
    io: T,
    registration: Registration,
}

impl<T: AsFd> Registered<T> {
    /// Adds `io` to the running loop. `name` and `site` are for observers.
    #[track_caller]
    pub fn new(name: &'static str, site: CallSite, io: T) -> io::Result<Self> {
        Ok(Registered { registration: register(&Reactor::current(), name, site, &io, false)?, io })
    }

    pub fn registration(&self) -> &Registration {
        &self.registration
    }
}

impl Registered<Socket> {
    /// Like `new`, for a connection. The virtual clock waits for the bytes that it has sent.
    pub fn connection(name: &'static str, site: CallSite, io: Socket) -> io::Result<Self> {
        Ok(Registered { registration: register(&Reactor::current(), name, site, &io, true)?, io })
    }
}

impl<T: AsFd> Deref for Registered<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.io
    }
}

impl<T: AsFd> Drop for Registered<T> {
    fn drop(&mut self) {
        deregister(self.registration.reactor.registry(), &self.io, self.registration.key());
        self.registration.close();
    }
}

/// A descriptor that is `Send`, as that of an await-style handle is. It joins whichever loop of its
/// thread uses it, and may be dropped on any thread.
pub(crate) struct Roaming<T: AsFd> {
    /// `None` only while `into_inner` drops the rest.
    io: Option<T>,
    home: Mutex<Option<Home>>,
    /// A copy of the home's loop and key, so that each read and write needs no lock. Only that loop's
    /// thread uses the key, and it is the thread that stored it.
    home_loop: AtomicU32,
    home_key: AtomicU64,
    referenced: AtomicBool,
    is_connection: bool,
    name: &'static str,
    site: CallSite,
}

/// Where a [`Roaming`] is registered. A `Registration` itself is not `Send`.
struct Home {
    loop_id: LoopId,
    key: Key,
    registry: Weak<Registry>,
}

impl Roaming<Socket> {
    /// Like `new`, for a connection. The virtual clock waits for the bytes that it has sent.
    pub fn connection(name: &'static str, site: CallSite, io: Socket) -> io::Result<Self> {
        Self::with(name, site, io, true)
    }
}

impl<T: AsFd> Roaming<T> {
    /// Adds `io` to the running loop, if there is one. `name` and `site` are for observers.
    pub fn new(name: &'static str, site: CallSite, io: T) -> io::Result<Self> {
        Self::with(name, site, io, false)
    }

    fn with(name: &'static str, site: CallSite, io: T, is_connection: bool) -> io::Result<Self> {
        let this = Roaming {
            io: Some(io),
            home: Mutex::new(None),
            home_loop: AtomicU32::new(LoopId::NONE.0),
            home_key: AtomicU64::new(0),
            referenced: AtomicBool::new(true),
            is_connection,
            name,
            site,
        };
        if current::id().is_some() {
            this.registration()?;
        }
        Ok(this)
    }

    pub fn get_ref(&self) -> &T {
        self.io.as_ref().expect("it is taken only by `into_inner`")
    }

    pub fn into_inner(mut self) -> T {
        self.leave();
        self.io.take().expect("it is taken only here")
    }

    pub fn site(&self) -> CallSite {
        self.site
    }

    pub fn set_ref(&self, referenced: bool) {
        self.referenced.store(referenced, Relaxed);
        let home = self.home().as_ref().map(|home| (home.loop_id, home.key));
        if let Some((loop_id, key)) = home {
            let set = move |reactor: &_| Registration::from_key(reactor, key).set_ref(referenced);
            Reactor::run_on(loop_id, set);
        }
    }

    pub fn has_ref(&self) -> bool {
        self.referenced.load(Relaxed)
    }

    /// Its registration. It first joins the running loop, if it is not part of that.
    #[inline]
    pub fn registration(&self) -> io::Result<Registration> {
        self.registration_here().map_or_else(|| self.registration_elsewhere(), Ok)
    }

    /// Its registration, if it is part of the running loop.
    #[inline]
    pub fn registration_here(&self) -> Option<Registration> {
        let home = LoopId(self.home_loop.load(Relaxed));
        let reactor = if current::id() == Some(home) { Reactor::of(home)? } else { return None };
        Some(Registration { reactor, key: Key::from_bits(self.home_key.load(Relaxed)) })
    }

    #[cold]
    fn registration_elsewhere(&self) -> io::Result<Registration> {
        let at_home = self.home().as_ref().and_then(|&Home { loop_id, key, .. }| {
            Some(Registration { reactor: Reactor::owner(loop_id, "socket or descriptor")?, key })
        });
        match at_home {
            Some(between_runs) if current::id().is_none() => Ok(between_runs),
            earlier => self.move_to_running_loop(earlier),
        }
    }

    fn move_to_running_loop(&self, earlier: Option<Registration>) -> io::Result<Registration> {
        let reactor = Reactor::current();
        // The tasks that wait in the earlier loop must poll again, which fetches the descriptor back.
        earlier.iter().flat_map(Registration::take_waiters).for_each(Waker::wake);
        self.leave();
        let mut home = self.home();
        // Two threads may make the first use at once. The second must not replace the first's home.
        assert!(home.is_none(), "this socket or descriptor belongs to the loop of another thread");
        let joined = register(&reactor, self.name, self.site, self.get_ref(), self.is_connection)?;
        let (loop_id, registry) = (reactor.scheduler().id(), reactor.registry().clone());
        *home = Some(Home { loop_id, key: joined.key(), registry });
        self.home_key.store(joined.key().to_bits(), Relaxed);
        self.home_loop.store(loop_id.0, Relaxed);
        joined.set_ref(self.has_ref());
        Ok(joined)
    }

    /// Leaves the poll set at once, on whichever thread. The loop may hear of it later.
    fn leave(&self) {
        let Some(Home { loop_id, key, registry }) = self.home().take() else { return };
        self.home_loop.store(LoopId::NONE.0, Relaxed);
        deregister(&registry, self.get_ref(), key);
        Reactor::run_on(loop_id, move |reactor| Registration::from_key(reactor, key).close());
    }

    fn home(&self) -> MutexGuard<'_, Option<Home>> {
        self.home.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: AsFd> Drop for Roaming<T> {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The caller must own `io`, and [`deregister`] it before it lets go of it.
fn register(
    reactor: &Rc<Reactor>,
    name: &'static str,
    site: CallSite,
    io: &impl AsFd,
    is_connection: bool,
) -> io::Result<Registration> {
    let is_virtual = reactor.scheduler().clock().is_virtual();
    let is_tracked = is_connection && is_virtual;
    let key = reactor.insert(name, site, |registry, token| {
        // SAFETY: both callers own `io`, and deregister it before they drop it or give it back. A
        // user's value, which might only borrow its descriptor, is never tracked, and exists only on
        // Unix.
        unsafe { registry.register(io.as_fd(), token, is_tracked) }
    })?;
    let registration = Registration::from_key(reactor, key);
    if is_virtual && let Some((local, peer)) = tcp_addresses(io.as_fd()) {
        let (scheduler, work) = (reactor.scheduler(), registration.work());
        scheduler.report(|| Event::Addressed { work, local, peer });
        if !is_connection && peer.is_none() {
            Simulation::of(scheduler.id()).inspect(|it| it.note_listener(local));
        }
    }
    Ok(registration)
}

fn deregister(registry: &Weak<Registry>, io: &impl AsFd, key: Key) {
    if let Some(registry) = registry.upgrade() {
        registry.deregister(io.as_fd(), key.token());
    }
}
