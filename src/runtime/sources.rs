//! The readiness of descriptors, as both styles of I/O use it.

use super::observer::{Event, Kind, Place, Work};
use super::turn::step;
use super::{Core, current, waker};
use crate::phase::callback::Callback;
use crate::phase::poll::{self, Direction, Handler, Owner, Permit, Source};
use crate::phase::table::Key;
use std::io;
use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::task::{Poll, Waker};

const READ_BUFFER: usize = 64 << 10;

#[inline(always)]
fn work(key: Key) -> Work {
    Work::new(Kind::Descriptor, key.to_bits())
}

impl Core {
    /// Starts to watch `fd`, which keeps the loop alive. Tasks may wait on it, until `set_handler`.
    pub fn watch(&self, name: &'static str, place: Place, fd: BorrowedFd<'_>) -> io::Result<Key> {
        let key = self.poller.borrow_mut().register(fd)?;
        self.report_created(work(key), name, place);
        Ok(key)
    }

    pub fn set_handler(&self, key: Key, handler: Rc<dyn Handler>) {
        self.with_source(key, |source| source.owner = Owner::Handler(handler));
    }

    /// Call this before `fd` is closed.
    pub fn unwatch(&self, key: Key, fd: BorrowedFd<'_>) {
        if let Some(registry) = self.poller.borrow().registry() {
            poll::deregister(registry, fd);
        }
        self.forget_source(key);
    }

    pub fn forget_source(&self, key: Key) {
        if let Some(_source) = step(&self.poller, |poller| poller.remove(key)) {
            self.report(|| Event::Released(work(key)));
        }
    }

    pub fn set_source_ref(&self, key: Key, referenced: bool) {
        if self.poller.borrow_mut().set_ref(key, referenced) {
            self.report(|| Event::Referenced { work: work(key), referenced });
        }
    }

    #[inline]
    pub fn with_source<R>(&self, key: Key, f: impl FnOnce(&mut Source) -> R) -> Option<R> {
        self.poller.borrow_mut().source(key).map(f)
    }

    #[inline]
    pub fn with_read_buffer<R>(&self, use_it: impl FnOnce(&mut [u8]) -> R) -> R {
        // Taken out, so that a use inside a use gets a buffer of its own.
        let mut buffer = self.read_buffer.take().unwrap_or_else(|| vec![0; READ_BUFFER].into());
        let result = use_it(&mut buffer);
        self.read_buffer.set(Some(buffer));
        result
    }

    /// Makes a system call, if the descriptor is ready for it and has not had its share of this turn.
    /// After `Pending`, its owner will be visited when there is a point in trying again.
    #[inline]
    pub fn attempt<R>(
        &self,
        key: Key,
        direction: Direction,
        call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        match step(&self.poller, |poller| poller.permit(key, direction)) {
            Permit::Granted => return self.attempt_now(key, direction, call),
            Permit::Later => self.revisit(key),
            Permit::NotReady => {}
        }
        Poll::Pending
    }

    /// Makes a system call, whatever is known of the descriptor.
    #[inline]
    pub fn attempt_now<R>(
        &self,
        key: Key,
        direction: Direction,
        mut call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        loop {
            match call() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.with_source(key, |source| source.set_ready(direction, false));
                    return Poll::Pending;
                }
                result => return Poll::Ready(result),
            }
        }
    }

    /// A short read has emptied a TCP socket, which saves the call that would say so. But data and
    /// FIN can share one edge, so after a hang-up we must read on to the end.
    #[inline]
    pub fn note_short_read(&self, key: Key) {
        self.with_source(key, |source| source.set_ready(Direction::Read, source.has_hung_up()));
    }

    /// Has the next visit wake `waker`, if the descriptor is ready in that direction.
    pub fn wake_when_ready(&self, key: Key, direction: Direction, waker: &Waker) {
        let mut kept = Some(waker::keep(waker));
        self.with_source(key, |source| {
            let Owner::Tasks(waiting) = &mut source.owner else { return };
            let waiting = &mut waiting[direction as usize];
            // Most descriptors only ever have one.
            waiting.reserve_exact(usize::from(waiting.is_empty()));
            let is_new = |new: &mut Waker| !waiting.iter().any(|old| old.will_wake(new));
            let new = kept.take_if(is_new);
            waiting.extend(new);
        });
    }

    /// Asks for a visit in the next poll phase, event or not.
    pub fn revisit(&self, key: Key) {
        if self.with_source(key, |source| std::mem::replace(&mut source.queued, true))
            == Some(false)
        {
            self.queue_visit(key);
        }
    }

    #[inline]
    pub(super) fn queue_visit(&self, key: Key) {
        self.ready.push(Callback::new(move || current::get().visit(key)));
    }

    /// The key has gone stale if an earlier callback closed the descriptor.
    fn visit(&self, key: Key) {
        let handler = self.with_source(key, |source| {
            source.queued = false;
            match &source.owner {
                Owner::Handler(handler) => Some(handler.clone()),
                Owner::Tasks(_) => None,
            }
        });
        match handler {
            Some(Some(handler)) => self.on_behalf_of(work(key), || handler.ready()),
            Some(None) => self.on_behalf_of(work(key), || self.wake_waiting_tasks(key)),
            None => {}
        }
    }

    fn wake_waiting_tasks(&self, key: Key) {
        for direction in [Direction::Read, Direction::Write] {
            let oldest = |source: &mut Source| match (source.is_ready(direction), &mut source.owner)
            {
                (true, Owner::Tasks(waiting)) => {
                    let waiting = &mut waiting[direction as usize];
                    (!waiting.is_empty()).then(|| waiting.remove(0))
                }
                _ => None,
            };
            while let Some(waker) = self.with_source(key, oldest).flatten() {
                waker.wake();
            }
        }
    }
}
