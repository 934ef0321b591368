//! The bytes that the kernel has not taken, and the callbacks that wait for them to go.

use crate::containers::Trim;
use crate::net::copy_of;
use crate::sys::{cancelled, net::broken_pipe};
use std::collections::VecDeque;
use std::io::{self, IoSlice};

pub(super) type OnWritten = Box<dyn FnOnce(io::Result<()>)>;

/// A write's callback, which waits for the outcome.
struct Receipt {
    /// What `sent` must reach for the write to be done, or `None` if it was refused.
    sent_by: Option<u64>,
    callback: OnWritten,
}

#[derive(Default)]
pub(super) struct Outbox {
    bytes: VecDeque<u8>,
    /// How many bytes have gone through the queue.
    sent: u64,
    receipts: VecDeque<Receipt>,
    /// Nothing more will be sent.
    dead: bool,
    /// A delivery of receipts is in the pending queue.
    pub delivery_queued: bool,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub fn slices(&self) -> [IoSlice<'_>; 2] {
        <[&[u8]; 2]>::from(self.bytes.as_slices()).map(IoSlice::new)
    }

    pub fn consume(&mut self, count: usize) {
        self.sent += count as u64;
        if count == self.bytes.len() {
            // An idle connection holds no buffer.
            self.bytes = VecDeque::new();
        } else {
            self.bytes.drain(..count);
        }
    }

    pub fn give_up(&mut self) {
        (self.bytes, self.dead) = (VecDeque::new(), true);
    }

    /// Adds the callback of the latest write. `accepted` is false if that was refused.
    pub fn add_receipt(&mut self, accepted: bool, callback: OnWritten) {
        let sent_by = accepted.then_some(self.sent + self.bytes.len() as u64);
        self.receipts.push_back(Receipt { sent_by, callback });
    }

    pub fn receipt_count(&self) -> usize {
        self.receipts.len()
    }

    pub fn has_settled_receipt(&self) -> bool {
        let is_settled =
            |first: &Receipt| self.dead || first.sent_by.is_none_or(|by| by <= self.sent);
        self.receipts.front().is_some_and(is_settled)
    }

    /// The oldest callback and its outcome, if that is known. `failure` is the socket's own error.
    pub fn take_receipt(
        &mut self,
        failure: Option<&io::Error>,
    ) -> Option<(OnWritten, io::Result<()>)> {
        let Receipt { sent_by, callback } =
            self.has_settled_receipt().then(|| self.receipts.pop_front())??;
        self.receipts.trim();
        let outcome = match (sent_by, failure) {
            (Some(sent_by), _) if sent_by <= self.sent => Ok(()),
            (_, Some(error)) => Err(copy_of(error)),
            (Some(_), None) => Err(cancelled()),
            (None, None) => Err(broken_pipe()),
        };
        Some((callback, outcome))
    }
}
