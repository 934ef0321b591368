//! Letting the loop go round.

use super::waker;
use crate::containers::Callback;
use crate::messages::LoopId;
use crate::phase::immediates::Immediates;
use crate::scheduler::{CallSite, Lookup, current};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Resumes in the check phase, after I/O has had its turn: `await setImmediate()`.
///
/// ```
/// phaseloop::block_on(async {
///     phaseloop::yield_now().await;
///     assert_eq!(phaseloop::current_phase(), phaseloop::Phase::Check);
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// When polled with no loop running on the thread.
#[track_caller]
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + Unpin {
    YieldNow::new(Location::caller())
}

pub(crate) struct YieldNow {
    site: CallSite,
    /// The immediate that will wake the task.
    immediate: Option<(LoopId, u64)>,
}

impl YieldNow {
    pub fn new(site: CallSite) -> Self {
        YieldNow { site, immediate: None }
    }
}

impl Future for YieldNow {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (immediates, waker) = (Immediates::current(), waker::keep(cx.waker()));
        let wake = Callback::new(|| waker.wake());
        match self.immediate {
            Some((loop_id, id)) if Some(loop_id) == current::id() => {
                if !immediates.replace_callback(id, wake) {
                    return Poll::Ready(());
                }
            }
            _ => {
                let id = immediates.push("yield_now", self.site, wake);
                self.immediate = current::id().map(|loop_id| (loop_id, id));
            }
        }
        Poll::Pending
    }
}
