//! Signals by `await`.

use super::Signal;
use super::subscription::{Subscription, broadcast};
use crate::error::opaque_debug;
use crate::io::Async;
use crate::runtime::CallSite;
use crate::runtime::waker;
use crate::sys;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, PipeReader};
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// With this many unreceived, a repeat merges with the one that waits, so memory stays bounded.
const BACKLOG: usize = 1024;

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
    let (bell, place) = (sys::signal::bell()?, Location::caller());
    let mut signals = Vec::from_iter(signals);
    signals.sort_unstable();
    signals.dedup();
    let inbox = Arc::new(Inbox::default());
    let subscribe = |signal| {
        let inbox = inbox.clone();
        Subscription::new(signal, move |signal| inbox.put(signal))
    };
    let _subscriptions = signals.into_iter().map(subscribe).collect::<io::Result<_>>()?;
    Ok(Signals { _subscriptions, bell, inbox, place })
}

/// Signals that are being caught, to be awaited one by one. It is `Send`.
#[must_use = "dropping this stops catching the signals"]
pub struct Signals {
    _subscriptions: Vec<Subscription>,
    bell: PipeReader,
    inbox: Arc<Inbox>,
    place: CallSite,
}

opaque_debug!(Signals);

impl Signals {
    /// The next signal, which may have arrived before this call. While the future waits, it keeps
    /// the loop alive. Dropping it loses no signal.
    ///
    /// # Errors
    /// If the loop cannot watch one more descriptor.
    pub async fn recv(&mut self) -> io::Result<Signal> {
        // Watched only for as long as this future lives.
        let bell = Async::named("signal::listen", self.place, &self.bell)?;
        poll_fn(|cx| {
            // The news comes through the inbox, whoever it is that empties the pipe.
            let _ = bell.poll_read_with(cx, |_| {
                broadcast();
                io::Result::<()>::Err(io::ErrorKind::WouldBlock.into())
            })?;
            self.inbox.poll_take(cx).map(Ok)
        })
        .await
    }
}

#[derive(Default)]
struct Inbox(Mutex<(VecDeque<Signal>, Option<Waker>)>);

impl Inbox {
    fn put(&self, signal: Signal) {
        let waker = {
            let (signals, waker) = &mut *self.lock();
            if signals.len() < BACKLOG || !signals.contains(&signal) {
                signals.push_back(signal);
            }
            waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    fn poll_take(&self, cx: &mut Context<'_>) -> Poll<Signal> {
        let (signals, waker) = &mut *self.lock();
        *waker = signals.is_empty().then(|| waker::keep(cx.waker()));
        signals.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    fn lock(&self) -> MutexGuard<'_, (VecDeque<Signal>, Option<Waker>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
