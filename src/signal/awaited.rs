//! Signals by `await`.

use super::inbox::{Inbox, Tag};
use super::number::Signal;
use super::subscription::{Subscription, broadcast};
use crate::error::opaque_debug;
use crate::io::awaited::Async;
use crate::scheduler::CallSite;
use crate::sys::signal::{Notifier, notifier};
use crate::task::waker;
use futures_core::Stream;
use std::future::poll_fn;
use std::io;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Catches `signals` from now until the result is dropped.
///
/// ```no_run
/// use phaseloop::signal::{self, Signal};
///
/// phaseloop::block_on(async {
///     let signal = signal::listen([Signal::INT, Signal::TERM])?.recv().await?;
///     println!("{signal}: shutting down");
///     std::io::Result::Ok(())
/// })??;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// `InvalidInput` for a signal that cannot be caught: `KILL`, `STOP`, or a fault such as `SIGSEGV`.
#[track_caller]
pub fn listen(signals: impl IntoIterator<Item = Signal>) -> io::Result<Signals> {
    let (notifier, site) = (Arc::new(notifier()?), Location::caller());
    let mut signals = Vec::from_iter(signals);
    signals.sort_unstable();
    signals.dedup();
    let inbox = Arc::default();
    let subscribe = |signal: Signal| Subscription::new(signal, &inbox, signal.as_raw() as Tag);
    let _subscriptions = signals.into_iter().map(subscribe).collect::<io::Result<_>>()?;
    Ok(Signals { _subscriptions, inbox, notifier, waiting: None, site })
}

/// Signals that are being caught, to be awaited one by one. It is `Send`.
///
/// It is also an endless `Stream`. A stream cannot tell when its reader gives up, so once a poll has
/// found no signal, it keeps the loop alive until it yields one or is dropped.
#[must_use = "dropping this stops catching the signals"]
pub struct Signals {
    _subscriptions: Vec<Subscription>,
    inbox: Arc<Inbox>,
    notifier: Arc<Notifier>,
    /// The notifier, on the loop of the task that waits. This is what keeps that loop alive.
    waiting: Option<Async<Arc<Notifier>>>,
    site: CallSite,
}

opaque_debug!(Signals);

impl Signals {
    /// The next signal, which may have arrived before this call. While the future waits, it keeps
    /// the loop alive. Dropping it loses no signal.
    ///
    /// # Errors
    /// If the loop cannot watch one more descriptor.
    pub async fn recv(&mut self) -> io::Result<Signal> {
        let wait = Wait(self);
        poll_fn(|cx| wait.0.poll_recv(cx)).await
    }

    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Signal>> {
        let notifier = match &mut self.waiting {
            Some(notifier) => notifier,
            none => none.insert(Async::named("signal::listen", self.site, self.notifier.clone())?),
        };
        // Signals always come through the inbox, whichever loop empties the pipe.
        let _ = notifier.poll_read_with(cx, |_| {
            broadcast();
            io::Result::<()>::Err(io::ErrorKind::WouldBlock.into())
        })?;
        self.inbox.set_receiver(Some(waker::keep(cx.waker())));
        let Some(number) = self.inbox.take() else { return Poll::Pending };
        self.stop_waiting();
        Poll::Ready(Ok(Signal::from_raw(number as i32)))
    }

    fn stop_waiting(&mut self) {
        self.waiting = None;
        self.inbox.set_receiver(None);
    }
}

/// Frees the loop and the waker when a `recv` is given up.
struct Wait<'a>(&'a mut Signals);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.stop_waiting();
    }
}

impl Stream for Signals {
    type Item = io::Result<Signal>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_recv(cx).map(Some)
    }
}
