//! Letting the loop go round.

use crate::phase::callback::Callback;
use crate::runtime::{current, waker};
use crate::schedule::queue_immediate;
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
    let (place, mut queued) = (Location::caller(), None);
    poll_fn(move |cx| {
        let core = current::get();
        let waiting = queued.filter(|&(loop_id, _)| loop_id == core.id).map(|(_, id)| id);
        if waiting.is_some_and(|id| core.immediates.borrow_mut().get_mut(id).is_none()) {
            return Poll::Ready(());
        }
        let waker = waker::keep(cx.waker());
        let mut wake = Callback::new(|| waker.wake());
        match waiting {
            None => queued = Some((core.id, queue_immediate(&core, "yield_now", place, wake))),
            Some(id) => {
                if let Some(earlier) = core.immediates.borrow_mut().get_mut(id) {
                    std::mem::swap(earlier, &mut wake);
                }
            }
        }
        Poll::Pending
    })
}
