//! From one socket into another, at the pace of the slower.

use super::Socket;
use super::state::Reading;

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
        let to = destination.clone();
        self.on_data(move |source, bytes| {
            if !to.write(bytes) && to.is_writable() {
                source.0.holds.set(source.0.holds.get() + 1);
                to.0.extras().held_sources.push(source.clone());
            }
        });
        let to = destination.clone();
        self.listen_for_end(move |_| to.end());
        let (source, to) = (self.clone(), destination.clone());
        self.on_close(move |error| {
            if error.is_some() || !source.has_ended_both_ways() {
                to.destroy_soon();
            }
        });
    }

    /// This socket has drained, or never will: either way, its sources need wait no longer.
    pub(super) fn release_held_sources(&self) {
        let held = self.0.peek_extras(|extras| std::mem::take(&mut extras.held_sources));
        for source in held.unwrap_or_default() {
            source.0.holds.set(source.0.holds.get() - 1);
            source.revisit();
        }
    }
}
