//! From one socket into another, at the pace of the slower.

use super::state::{Event, Listener, Reading, Socket};
use std::cell::RefCell;
use std::rc::Rc;

impl Socket {
    /// Writes all that arrives here to `destination`, and reads no faster than that takes it.
    ///
    /// When the peer ends, so does the destination, and the other direction stays open: two pipes
    /// make a proxy. If this socket fails or is destroyed, the destination closes once its queue has
    /// been sent. If the destination closes first, what arrives here is dropped.
    pub fn pipe(&self, destination: &Socket) {
        if self.0.is_closing_or_closed() && !self.has_ended_both_ways() {
            return destination.destroy_soon();
        } else if self.0.reading.get() == Reading::Ended {
            return destination.end();
        }
        destination.0.half_open.set(true);
        let pipe = Rc::new(Pipe(RefCell::new(Some((self.clone(), destination.clone())))));
        if !destination.0.is_closing_or_closed() {
            self.0.listeners.add(Box::new(AtSource(pipe.clone())));
            if !Rc::ptr_eq(&self.0, &destination.0) {
                destination.0.listeners.add(Box::new(AtDestination(pipe)));
            }
        }
        self.start_reading();
    }

    /// Whether a pipe from here waits for its destination to drain.
    pub(super) fn is_held(&self) -> bool {
        self.0.peek_extras(|extras| extras.holds > 0).unwrap_or(false)
    }

    /// Spent listeners stay until they are half of the list, so that dropping them costs little.
    pub(super) fn note_spent_listener(&self) {
        self.0.extras().spent_listeners += 1;
        self.0.listeners.with_list(|listeners| {
            if self.0.extras().spent_listeners * 2 > listeners.len() {
                listeners.retain(|listener| !listener.is_spent());
                listeners.shrink_to_fit();
                self.0.extras().spent_listeners = 0;
            }
        });
    }

    /// This socket has drained, or never will: either way, its sources need wait no longer.
    pub(super) fn release_held_sources(&self) {
        let held = self.0.peek_extras(|extras| std::mem::take(&mut extras.held_sources));
        for source in held.unwrap_or_default() {
            source.0.peek_extras(|extras| extras.holds -= 1);
            source.request_dispatch();
        }
    }
}

/// The source and the destination, until one of them closes. Then the pipe lets go of both, so
/// that a long-lived socket keeps nothing of the short-lived ones at the other ends of its pipes.
struct Pipe(RefCell<Option<(Socket, Socket)>>);

impl Pipe {
    fn destination(&self) -> Option<Socket> {
        self.0.borrow().as_ref().map(|(_, destination)| destination.clone())
    }

    fn is_broken(&self) -> bool {
        self.0.borrow().is_none()
    }
}

struct AtSource(Rc<Pipe>);

impl Listener for AtSource {
    fn hear(&mut self, source: &Socket, event: Event<'_>) {
        let Some(destination) = self.0.destination() else { return };
        match event {
            Event::Data(bytes) if !destination.write(bytes) && destination.is_writable() => {
                source.0.extras().holds += 1;
                destination.0.extras().held_sources.push(source.clone());
            }
            Event::End => destination.end(),
            Event::Close(error) => {
                self.0.0.take();
                destination.note_spent_listener();
                if error.is_some() || !source.has_ended_both_ways() {
                    destination.destroy_soon();
                }
            }
            _ => {}
        }
    }

    fn is_spent(&self) -> bool {
        self.0.is_broken()
    }
}

struct AtDestination(Rc<Pipe>);

impl Listener for AtDestination {
    fn hear(&mut self, _: &Socket, event: Event<'_>) {
        if let Event::Close(_) = event
            && let Some((source, _)) = self.0.0.take()
        {
            source.note_spent_listener();
        }
    }

    fn is_spent(&self) -> bool {
        self.0.is_broken()
    }
}
