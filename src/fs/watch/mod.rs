//! Watching files and folders, by callback and by `await`.

mod tree;

use crate::error::opaque_debug;
use crate::io::Async;
use crate::runtime::CallSite;
use crate::runtime::{Direction, Registration, current};
use std::cell::RefCell;
use std::io;
use std::panic::Location;
use std::path::Path;
use std::task::Poll;
use tree::Tree;
pub use tree::{Change, ChangeKind, Depth};

/// Calls `on_change` in the poll phase for each change to a file, or in a folder. Linux only.
///
/// A file is watched by its name, so the watch outlasts an editor's save by rename. Links inside a
/// folder are not followed. Folders are listed on the loop's thread, so that none is missed.
///
/// The callback gets an error for a subfolder that cannot be watched, and the rest goes on. After
/// `NotFound`, the watched folder itself has gone, and nothing more will come.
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
    let (core, tree) = (current::get(), Tree::new(path.as_ref(), depth)?);
    let registration =
        Registration::new(&core.reactor, "fs::watch", Location::caller(), tree.inotify())?;
    let state = RefCell::new((tree, on_change));
    registration.on_ready(move |registration| {
        let (tree, on_change) = &mut *state.borrow_mut();
        deliver(&Watch(registration.clone()), tree, on_change);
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

    /// Makes no further call, and drops the callback.
    pub fn close(&self) {
        self.0.close();
    }
}

fn deliver(watch: &Watch, tree: &mut Tree, mut on_change: impl FnMut(&Watch, io::Result<Change>)) {
    while watch.0.is_open() {
        let news = match tree.pop() {
            Some(news) => news,
            None => match watch.0.attempt(Direction::Read, || tree.read()) {
                Poll::Pending => return,
                Poll::Ready(Ok(())) => continue,
                Poll::Ready(Err(error)) => Err(error),
            },
        };
        if watch.0.scheduler().call(|| on_change(watch, news)).is_err() {
            // The run is ending. The rest is kept for the next.
            return watch.0.request_dispatch();
        }
    }
}

/// Like [`watch`], for `await`. It watches from now until the result is dropped. Linux only.
///
/// # Errors
/// If `path` is missing or unreadable, or the system allows no more watches.
#[track_caller]
pub fn changes(path: impl AsRef<Path>, depth: Depth) -> io::Result<Changes> {
    Ok(Changes { tree: Tree::new(path.as_ref(), depth)?, place: Location::caller() })
}

/// Changes to be awaited one by one. It is `Send`.
#[must_use = "dropping this stops the watching"]
pub struct Changes {
    tree: Tree,
    place: CallSite,
}

opaque_debug!(Changes);

impl Changes {
    /// The next change, which may have happened before this call. While the future waits, it keeps
    /// the loop alive. Dropping it loses no change.
    ///
    /// # Errors
    /// Those that the callback of [`watch`] gets.
    pub async fn recv(&mut self) -> io::Result<Change> {
        loop {
            if let Some(news) = self.tree.pop() {
                return news;
            }
            let inotify = Async::named("fs::changes", self.place, self.tree.inotify().clone())?;
            inotify.read_with(|_| self.tree.read()).await?;
        }
    }
}
