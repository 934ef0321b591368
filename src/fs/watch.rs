//! Watching files and folders, by callback and by `await`.

use crate::error::opaque_debug;
use crate::io::awaited::Async;
use crate::phase::poll::{Direction, Registered, Registration};
use crate::scheduler::CallSite;
pub use crate::sys::watch::{Change, ChangeKind, Depth};
use crate::sys::watch::{Follower, Source};
use futures_core::Stream;
use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::io;
use std::panic::Location;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// Calls `on_change` in the poll phase for each change to a file, or in a folder.
///
/// The watch follows the path. It outlasts an editor's save by rename, and if a link on the way is
/// swapped, it reports `Created` and goes on with what the path leads to now. Links inside a folder
/// are not followed. A watched file is heard through any of its names, such as a hard link, but a
/// folder's watch hears only what is done through that folder. Folders are listed on the loop's thread, so that none is missed.
///
/// On macOS and Windows, links on the way are resolved once, at the start. And a folder that is moved
/// in is reported without what it holds.
///
/// The callback gets an error for a subfolder that cannot be watched, and the rest goes on. After
/// `NotFound`, the watched folder, or the watched file's, has gone, and the watch closes.
///
/// ```no_run
/// use phaseloop::fs::{self, Depth};
///
/// phaseloop::try_run(|| {
///     fs::watch("src", Depth::Recursive, |_watch, change| println!("{change:?}"))?;
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Errors
/// If `path` is missing or unreadable, or the system allows no more watches.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn watch(
    path: impl AsRef<Path>,
    depth: Depth,
    on_change: impl FnMut(&Watch, io::Result<Change>) + 'static,
) -> io::Result<Watch> {
    let follower = Follower::new(path.as_ref(), depth)?;
    let source = Registered::new("fs::watch", Location::caller(), follower.source().clone())?;
    let registration = source.registration().clone();
    let state = RefCell::new((source, follower, on_change));
    registration.on_ready(move |registration| {
        let (_, follower, on_change) = &mut *state.borrow_mut();
        deliver(&Watch(registration.clone()), follower, on_change);
    });
    // The first listing may have left errors to report.
    registration.request_dispatch();
    Ok(Watch(registration))
}

/// The handle of a [`watch`]. It keeps the loop alive until it is closed or unreferenced; dropping
/// the handle does neither.
#[derive(Clone)]
pub struct Watch(Registration);

opaque_debug!(Watch);

impl Watch {
    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.set_ref(referenced);
    }

    /// Whether it keeps the loop alive. A closed one does not.
    pub fn has_ref(&self) -> bool {
        self.0.has_ref()
    }

    /// Makes no further call, and drops the callback.
    pub fn close(&self) {
        self.0.close();
    }
}

fn deliver(
    watch: &Watch,
    follower: &mut Follower,
    mut on_change: impl FnMut(&Watch, io::Result<Change>),
) {
    while watch.0.is_open() {
        let report = match follower.pop() {
            Some(report) => report,
            None if follower.has_ended() => return watch.close(),
            None => match watch.0.attempt(Direction::Read, || follower.read()) {
                Poll::Pending => return,
                Poll::Ready(Ok(())) => continue,
                Poll::Ready(Err(error)) => Err(error),
            },
        };
        if watch.0.scheduler().call(|| on_change(watch, report)).is_err() {
            // The run is ending. The rest is kept for the next.
            return watch.0.request_dispatch();
        }
    }
}

/// Like [`watch`], for `await`. It watches from now until the result is dropped.
///
/// # Errors
/// If `path` is missing or unreadable, or the system allows no more watches.
#[track_caller]
pub fn changes(path: impl AsRef<Path>, depth: Depth) -> io::Result<Changes> {
    let follower = Follower::new(path.as_ref(), depth)?;
    Ok(Changes { follower, waiting: None, site: Location::caller() })
}

/// Changes to be awaited one by one. It is `Send`.
///
/// It is also a `Stream`, which ends after `NotFound`. A stream cannot tell when its reader gives up,
/// so once a poll has found no change, it keeps the loop alive until it yields one or is dropped.
#[must_use = "dropping this stops the watching"]
pub struct Changes {
    follower: Follower,
    /// The source of events, on the loop of the task that waits. This is what keeps that loop alive.
    waiting: Option<Async<Arc<Source>>>,
    site: CallSite,
}

opaque_debug!(Changes);

impl Changes {
    /// The next change, which may have happened before this call. While the future waits, it keeps
    /// the loop alive. Dropping it loses no change.
    ///
    /// # Errors
    /// Those that the callback of [`watch`] gets. After `NotFound`, a further call never finishes.
    pub async fn recv(&mut self) -> io::Result<Change> {
        let wait = Wait(self);
        if let Some(report) = poll_fn(|cx| Pin::new(&mut *wait.0).poll_next(cx)).await {
            return report;
        }
        // Giving the error again would make a caller that only logs errors spin.
        let _keeps_loop_alive = wait.0.join_loop()?;
        pending().await
    }

    fn join_loop(&self) -> io::Result<Async<Arc<Source>>> {
        Async::named("fs::changes", self.site, self.follower.source().clone())
    }
}

/// Frees the loop and the waker when a `recv` is given up.
struct Wait<'a>(&'a mut Changes);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.waiting = None;
    }
}

impl Stream for Changes {
    type Item = io::Result<Change>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            let report = this.follower.pop();
            if report.is_some() || this.follower.has_ended() {
                this.waiting = None;
                return Poll::Ready(report);
            }
            let source = this.waiting.take().map_or_else(|| this.join_loop(), Ok)?;
            ready!(this.waiting.insert(source).poll_read_with(cx, |_| this.follower.read()))?;
        }
    }
}
