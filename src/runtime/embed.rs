//! Running the loop inside another, which does the sleeping: libuv's `uv_backend_fd`.

use super::entry::Runtime;
use crate::sys::poll::{AsFd, BorrowedFd};
use std::time::Duration;

impl Runtime {
    /// How long a host may sleep before the next [`turn`](Runtime::turn), or `None` for no limit.
    /// It must also wake when the runtime's descriptor ([`AsFd`]) is readable.
    ///
    /// Call it last before each sleep: it is what makes other threads' messages wake the host.
    ///
    /// ```
    /// use phaseloop::{Runtime, Wait};
    /// use std::os::fd::AsFd;
    /// # fn sleep_until_readable(_: std::os::fd::BorrowedFd<'_>, limit: Option<std::time::Duration>) {
    /// #     std::thread::sleep(limit.unwrap());
    /// # }
    ///
    /// let mut runtime = Runtime::builder().build()?;
    /// runtime.enter(|| phaseloop::set_timeout(std::time::Duration::from_millis(5), || ()))?;
    /// while runtime.turn(Wait::No)? {
    ///     let limit = runtime.prepare_to_sleep();
    ///     sleep_until_readable(runtime.as_fd(), limit);
    /// }
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// On the virtual clock, it moves the clock in place of the sleep. tokio's sockets and timers
    /// cannot wake a host, so under `Builder::tokio` the limit is at most a millisecond.
    pub fn prepare_to_sleep(&self) -> Option<Duration> {
        self.core.prepare_for_host()
    }
}

/// The descriptor is readable when a [`turn`](Runtime::turn) has events or messages to deliver. See
/// [`prepare_to_sleep`](Runtime::prepare_to_sleep).
impl AsFd for Runtime {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poll_set.as_fd()
    }
}
