//! Sending: at once if the kernel can take the bytes, and else later from the queue.

use super::outbox::OnWritten;
use super::state::{Event, Socket, Writing};
use crate::phase::poll::Direction;
use crate::scheduler::{CallSite, Flow};
use crate::sys::net::{send, send_vectored};
use std::io;
use std::task::Poll;

impl Socket {
    pub(super) fn send(&self, bytes: &[u8]) -> bool {
        let may_write_more = self.accept_for_sending(bytes)
            && self.0.peek_extras(|it| it.outbox.len() <= it.high_water_mark).unwrap_or(true);
        self.0.owes_drain.set(self.0.owes_drain.get() || !may_write_more);
        may_write_more
    }

    pub(super) fn send_with_receipt(&self, bytes: &[u8], done: OnWritten, site: CallSite) -> bool {
        let may_write_more = self.send(bytes);
        if !self.0.scheduler().is_gone() {
            let accepted = self.is_writable();
            self.0.extras().outbox.add_receipt(accepted, done);
            self.queue_receipts(site);
        }
        may_write_more
    }

    pub(super) fn is_writable(&self) -> bool {
        self.0.writing.get() == Writing::Open && !self.0.is_closing_or_closed()
    }

    /// Returns whether all of `bytes` is now in the kernel or in the queue.
    #[inline]
    fn accept_for_sending(&self, mut bytes: &[u8]) -> bool {
        if !self.is_writable() {
            return false;
        }
        while !bytes.is_empty() && self.queued_bytes() == 0 {
            let attempt = self.0.with_raw(|raw, registration| {
                registration.attempt_now(Direction::Write, || send(raw, bytes))
            });
            match attempt.unwrap_or(Poll::Pending) {
                Poll::Ready(Ok(count)) => {
                    bytes = &bytes[count..];
                    self.note_sent();
                }
                Poll::Ready(Err(error)) => {
                    self.fail_writing(error);
                    return false;
                }
                Poll::Pending => break,
            }
        }
        if !bytes.is_empty() {
            self.0.extras().outbox.push(bytes);
            self.update_ref();
        }
        true
    }

    /// The writing half of a dispatch.
    #[inline]
    pub(super) fn flush(&self) -> Flow {
        if self.0.extras.borrow().is_none() && !self.0.owes_drain.get() {
            return Ok(());
        }
        self.send_queue();
        self.update_ref();
        self.end_if_sent();
        self.deliver_receipts()?;
        let is_working = self.0.writing.get() != Writing::Failed && !self.0.is_closing_or_closed();
        // After `destroy_soon`, a listener that resumed reading would get requests that it cannot answer.
        let wants_drain = is_working && !self.closes_when_sent();
        if wants_drain && self.queued_bytes() == 0 && self.0.owes_drain.replace(false) {
            self.release_held_sources();
            self.emit(Event::Drain)?;
        }
        Ok(())
    }

    fn send_queue(&self) {
        while self.queued_bytes() > 0 {
            let attempt = self.0.with_raw(|raw, registration| {
                let send = || send_vectored(raw, &self.0.extras().outbox.slices());
                registration.attempt(Direction::Write, send)
            });
            match attempt.unwrap_or(Poll::Pending) {
                Poll::Ready(Ok(count)) => {
                    self.0.extras().outbox.consume(count);
                    self.note_sent();
                }
                Poll::Ready(Err(error)) => self.fail_writing(error),
                Poll::Pending => break,
            }
        }
    }

    /// The socket does not close yet, because what the peer sent last may still be there to read.
    fn fail_writing(&self, error: io::Error) {
        self.0.writing.set(Writing::Failed);
        self.0.extras().error.get_or_insert(error);
        self.0.extras().outbox.give_up();
        self.release_held_sources();
        self.0.with_raw(|_, registration| registration.set_ready(Direction::Read, true));
        self.request_dispatch();
    }

    /// Has the pending phase call the write callbacks whose outcome is known.
    pub(super) fn queue_receipts(&self, site: CallSite) {
        let needed = self.0.peek_extras(|extras| {
            let outbox = &mut extras.outbox;
            outbox.has_settled_receipt() && !std::mem::replace(&mut outbox.delivery_queued, true)
        });
        if needed == Some(true) {
            let socket = self.clone();
            self.0.origin.reactor.queues().queue_pending("write callback", site, move || {
                socket.0.peek_extras(|extras| extras.outbox.delivery_queued = false);
                if socket.deliver_receipts().is_err() {
                    socket.queue_receipts(site);
                }
            });
        }
    }

    pub(super) fn receipt_count(&self) -> usize {
        self.0.peek_extras(|extras| extras.outbox.receipt_count()).unwrap_or(0)
    }

    /// Calls only the callbacks that are here now, so that ones which each write again starve nothing.
    pub(super) fn deliver_receipts(&self) -> Flow {
        for _ in 0..self.receipt_count() {
            let next = self.0.peek_extras(|it| it.outbox.take_receipt(it.error.as_ref())).flatten();
            let Some((callback, outcome)) = next else { break };
            self.0.scheduler().call(|| callback(outcome))?;
        }
        Ok(())
    }
}
