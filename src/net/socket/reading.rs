//! Receiving, and the end of the peer's data.

use super::state::{Event, Reading, Socket, Writing};
use crate::phase::poll::Direction;
use crate::scheduler::Flow;
use crate::sys::net::{confirm_end, take_failure};
use crate::sys::read_stream;
use std::io;
use std::mem::MaybeUninit;
use std::task::Poll;

impl Socket {
    /// The reading half of a dispatch.
    #[inline]
    pub(super) fn receive(&self) -> Flow {
        match self.0.reading.get() {
            Reading::NotStarted | Reading::Started if self.is_lingering() => {
                self.0.origin.reactor.with_read_buffer(|buffer| self.discard_input(buffer));
                Ok(())
            }
            Reading::Started => {
                self.0.origin.reactor.with_read_buffer(|buffer| self.read_all(buffer))
            }
            // Nobody reads yet, so bytes wait for a listener, and the peer's end behind them. With no
            // bytes, the end waits only if the socket is to stay half open.
            Reading::NotStarted if self.has_hung_up() => match self.peek() {
                Some(Ok(0))
                    if !self.0.half_open.get() || self.0.writing.get() == Writing::Ended =>
                {
                    self.reach_end()
                }
                Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => self.fail(error),
                _ => Ok(()),
            },
            Reading::NotStarted => Ok(()),
            // Reading is over, so a reset can only be learned from the socket's pending error.
            Reading::Ended => {
                let error = self.0.with_raw(|raw, _| take_failure(raw)).flatten();
                error.map_or(Ok(()), |error| self.fail(error))
            }
        }
    }

    #[inline]
    fn read_all(&self, buffer: &mut [u8]) -> Flow {
        while !self.0.paused.get() && !self.is_held() {
            let attempt = self.0.with_raw(|raw, registration| {
                let attempt = registration.attempt(Direction::Read, || read_stream(raw, buffer));
                if self.0.origin.is_tcp
                    && matches!(attempt, Poll::Ready(Ok(count)) if count < buffer.len())
                {
                    registration.note_short_read();
                }
                attempt
            });
            let bytes = match attempt.unwrap_or(Poll::Pending) {
                Poll::Ready(Ok(0)) => return self.reach_end(),
                Poll::Ready(Ok(count)) => &buffer[..count],
                Poll::Ready(Err(error)) => return self.fail(error),
                Poll::Pending => break,
            };
            self.note_activity();
            self.emit(Event::Data(bytes))?;
        }
        Ok(())
    }

    /// The program is done with the socket, so the peer's end closes it without an event.
    fn discard_input(&self, buffer: &mut [u8]) {
        loop {
            let attempt = self.0.with_raw(|raw, registration| {
                registration.attempt(Direction::Read, || read_stream(raw, buffer))
            });
            match attempt.unwrap_or(Poll::Pending) {
                Poll::Ready(Ok(1..)) => {}
                Poll::Ready(outcome) => return self.close(outcome.err()),
                Poll::Pending => return,
            }
        }
    }

    fn reach_end(&self) -> Flow {
        // The system reports a reset once. If a write got that report, this is no clean end.
        if self.0.writing.get() == Writing::Failed {
            return Ok(());
        }
        self.0.reading.set(Reading::Ended);
        let flow = self.emit(Event::End);
        if !self.0.half_open.get() {
            self.end();
        }
        flow
    }

    fn fail(&self, error: io::Error) -> Flow {
        self.close(Some(error));
        Ok(())
    }

    /// Whether there is input that the program has yet to get, and will ask for.
    pub(super) fn has_input_to_deliver(&self) -> bool {
        // A reader that has paused until its writes are sent would never resume.
        let is_stuck = self.0.paused.get() && self.0.owes_drain.get();
        self.0.reading.get() == Reading::Started
            && !is_stuck
            && matches!(self.peek(), Some(Ok(1..)))
    }

    pub(super) fn has_hung_up(&self) -> bool {
        self.0.with_raw(|_, registration| registration.has_hung_up()).unwrap_or(false)
    }

    fn peek(&self) -> Option<io::Result<usize>> {
        self.0.with_raw(|raw, _| confirm_end(raw, raw.peek(&mut [MaybeUninit::uninit()])?))
    }
}
