//! Running code on a loop from another thread.

use crate::context;
use crate::error::{Error, opaque_debug};
use crate::messages::{LoopId, Message};
use crate::scheduler::{Event, Kind, Scheduler, Work, current};
use std::panic::Location;
use std::sync::Arc;

/// A [`Remote`] of the current loop.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn remote() -> Remote {
    Remote::new(&current::get())
}

/// Lets any thread run code on a loop, which stays alive while a clone of this exists.
///
/// ```
/// phaseloop::run(|| {
///     let remote = phaseloop::remote();
///     std::thread::spawn(move || remote.post(|| println!("on the loop's thread")));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[derive(Clone)]
pub struct Remote {
    loop_id: LoopId,
    /// `None` in a weak remote.
    _hold: Option<Arc<Hold>>,
}

opaque_debug!(Remote);

/// Shared by the clones of one remote, and keeps the loop alive until the last of them goes.
struct Hold {
    loop_id: LoopId,
    work: Work,
}

impl Remote {
    #[track_caller]
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        scheduler.add_reference();
        let work = scheduler.new_work(Kind::Remote, "remote", Location::caller());
        Remote {
            loop_id: scheduler.id(),
            _hold: Some(Arc::new(Hold { loop_id: scheduler.id(), work })),
        }
    }

    /// Runs `f` on the loop's thread, in the poll phase. One thread's posts run in order.
    ///
    /// This never blocks, so the queue has no limit. A thread that can outrun the loop should watch
    /// the [`backlog`](Remote::backlog), or send through a bounded channel instead.
    ///
    /// # Errors
    /// [`Error::LoopGone`], if the runtime has been dropped.
    #[track_caller]
    pub fn post(&self, f: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        let site = Location::caller();
        let call = context::bind(move |()| {
            let scheduler = current::get();
            scheduler.run_last(scheduler.new_work(Kind::Message, "Remote::post", site), f);
        });
        self.loop_id.send(Message::Call(Box::new(|| call(()))))
    }

    /// How many posts, from all threads, wait for the loop: zero once it is gone. A few of the
    /// crate's own messages count too.
    ///
    /// ```
    /// let runtime = phaseloop::Runtime::builder().build()?;
    /// let remote = runtime.remote();
    /// for sample in 0..100_000 {
    ///     // Drop samples while the loop is behind.
    ///     if remote.backlog() < 1000 {
    ///         remote.post(move || println!("{sample}"))?;
    ///     }
    /// }
    /// assert_eq!(remote.backlog(), 1000);
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    pub fn backlog(&self) -> usize {
        self.loop_id.backlog()
    }

    /// A remote that posts to the same loop, but does not keep it alive.
    pub fn weak(&self) -> Remote {
        Remote { loop_id: self.loop_id, _hold: None }
    }
}

impl Drop for Hold {
    /// Queued behind the posts, so that the loop does not end before they have run.
    fn drop(&mut self) {
        let work = self.work;
        let _ = self.loop_id.send(Message::Call(Box::new(move || {
            let scheduler = current::get();
            scheduler.remove_reference();
            scheduler.report(|| Event::Released(work));
        })));
    }
}
