//! What becomes of a dropped [`TcpStream`] whose last bytes are still in the kernel.
//!
//! A write is done when the kernel has its bytes. But the kernel answers input on a closed socket with
//! a reset, and drops all that it has not delivered. So the connection stays open in the background, as
//! a [`Socket`] after `destroy_soon`, until the peer has those bytes.

use super::origin::Origin;
use super::{Raw, Socket, TcpStream};
use crate::context::Snapshot;
use crate::io::awaited::Async;
use crate::phase::poll::Direction;
use crate::scheduler::current;
use crate::sys::net::send_queue_size;
use std::sync::Arc;
use std::time::Duration;

impl Drop for TcpStream {
    fn drop(&mut self) {
        let Some(last) = Arc::get_mut(&mut self.0) else { return };
        // Lingering ends the connection for all who share it, so it must be ours alone.
        if !*last.is_shared.get_mut() && should_linger(&last.socket) {
            linger(&last.socket);
        }
    }
}

fn should_linger(socket: &Async<Raw>) -> bool {
    // Acknowledgements come in real time, which must not change a run on the virtual clock.
    let has_real_loop =
        current::try_get().is_some_and(|it| !it.is_gone() && !it.clock().is_virtual());
    has_real_loop
        && send_queue_size(socket.get_ref()).is_ok_and(|size| size > 0)
        && socket.get_ref().linger().is_ok_and(|linger| linger != Some(Duration::ZERO))
        // If the last write had to wait, the program has given up on this peer in mid-message.
        && socket.registration_here().is_some_and(|it| it.is_ready(Direction::Write))
}

/// If the system has no descriptor to spare, the connection just closes.
fn linger(socket: &Async<Raw>) {
    let origin = Snapshot::default().run(|| Origin::new(socket.site(), true));
    let adopt = |raw| origin.context.run(|| Socket::accepted(origin.clone(), raw, None));
    if let Ok(lingering) = socket.get_ref().try_clone().and_then(adopt) {
        lingering.set_ref(socket.has_ref());
        origin.context.run(|| lingering.destroy_soon());
    }
}
