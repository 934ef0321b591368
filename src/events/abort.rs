//! Cancelling a group of operations together.

use super::emitter::{EventEmitter, ListenerId};
use crate::context::Snapshot;
use crate::error::{Reason, catch, opaque_debug};
use crate::scheduler::current;
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::{fmt, io};

/// Cancels every operation that was given its [`signal`](AbortController::signal), as JavaScript's
/// `AbortController` does. Dropping it cancels nothing.
///
/// ```
/// use phaseloop::events::AbortController;
/// use std::time::Duration;
///
/// phaseloop::run(|| {
///     let controller = AbortController::new();
///     let (signal, hour) = (controller.signal(), Duration::from_secs(3600));
///
///     // A future is guarded; a handle is cancelled by a listener.
///     phaseloop::spawn(signal.guard(phaseloop::time::sleep(hour)));
///     let timer = phaseloop::set_timeout(hour, || unreachable!());
///     signal.on_abort(move || timer.clear());
///
///     phaseloop::set_immediate(move || controller.abort());
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct AbortController {
    signal: AbortSignal,
}

impl AbortController {
    /// A controller that has not aborted.
    pub fn new() -> Self {
        Self::default()
    }

    /// The side to hand to operations.
    pub fn signal(&self) -> AbortSignal {
        self.signal.clone()
    }

    /// Calls the signal's listeners at once, and ends its guarded futures. Only the first call counts.
    ///
    /// # Panics
    /// With the first panic of a listener, once all have been called. Any further panics go to the
    /// [`on_panic`](crate::on_panic) hooks.
    pub fn abort(&self) {
        if self.signal.aborted.replace(true) {
            return;
        }
        let mut panics = Vec::new();
        self.signal
            .listeners
            .for_each_listener(|listener| panics.extend(catch(|| listener(&())).err()));
        let mut panics = panics.into_iter();
        let Some(first) = panics.next() else { return };
        if let Some(scheduler) = current::try_get() {
            panics.for_each(|panic| {
                scheduler.report_orphaned_panic(Reason::from_panic(panic), Snapshot::capture())
            });
        }
        std::panic::resume_unwind(first);
    }
}

/// Tells operations that their [`AbortController`] has aborted. The default one never does.
#[derive(Clone, Default)]
pub struct AbortSignal {
    aborted: Rc<Cell<bool>>,
    listeners: EventEmitter<()>,
}

opaque_debug!(AbortSignal);

impl AbortSignal {
    /// Whether the controller has aborted.
    pub fn is_aborted(&self) -> bool {
        self.aborted.get()
    }

    /// Calls `f` when the controller aborts, or now if it has already.
    pub fn on_abort(&self, f: impl FnOnce() + 'static) -> ListenerId {
        if !self.is_aborted() {
            return self.listeners.once(|()| f());
        }
        f();
        ListenerId::next()
    }

    /// Removes a listener whose operation has ended, and returns whether it was there.
    pub fn off(&self, id: ListenerId) -> bool {
        self.listeners.off(id)
    }

    /// Awaits `future`, unless the controller aborts first, which drops it.
    pub fn guard<F: IntoFuture>(
        &self,
        future: F,
    ) -> impl Future<Output = Result<F::Output, Aborted>> + use<F> {
        let (signal, future) = (self.clone(), future.into_future());
        async move {
            let (mut future, mut abort) = (pin!(future), signal.listeners.next_event());
            poll_fn(|cx| {
                if signal.is_aborted() || Pin::new(&mut abort).poll(cx).is_ready() {
                    return Poll::Ready(Err(Aborted(())));
                }
                future.as_mut().poll(cx).map(Ok)
            })
            .await
        }
    }
}

/// What a [guarded](AbortSignal::guard) future gives when it is aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted(());

impl fmt::Display for Aborted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the operation was aborted")
    }
}

impl std::error::Error for Aborted {}

impl From<Aborted> for io::Error {
    fn from(aborted: Aborted) -> Self {
        io::Error::other(aborted)
    }
}
