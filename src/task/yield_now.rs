//! Letting the loop go round.

use crate::runtime::{current, waker};
use std::future::poll_fn;
use std::panic::Location;
use std::task::Poll;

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
#[inline]
#[track_caller]
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + Unpin {
    let (site, mut queued) = (Location::caller(), None);
    poll_fn(move |cx| {
        let (core, waker) = (current::get(), waker::keep(cx.waker()));
        let wake = || waker.wake();
        match queued {
            Some((loop_id, id)) if loop_id == core.id => {
                if !core.immediates.replace_callback(id, wake) {
                    return Poll::Ready(());
                }
            }
            _ => queued = Some((core.id, core.immediates.set("yield_now", site, wake))),
        }
        Poll::Pending
    })
}
