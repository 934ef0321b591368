//! Watching files and folders, by callback and by `await`.

mod tree;

use crate::error::opaque_debug;
use crate::io::Async;
use crate::phase::poll::{Direction, Handler};
use crate::phase::table::Key;
use crate::runtime::observer::Place;
use crate::runtime::{Core, current};
use std::cell::RefCell;
use std::io;
use std::os::fd::AsFd;
use std::panic::Location;
use std::path::Path;
use std::rc::Rc;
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
    let key = core.watch("fs::watch", Location::caller(), tree.inotify().as_fd())?;
    let open = Open { tree: RefCell::new(tree), on_change: RefCell::new(Box::new(on_change)) };
    let watching = Rc::new(Watching { core, key, open: RefCell::new(Some(Rc::new(open))) });
    watching.core.set_handler(key, watching.clone());
    // The first listing may have left errors to report.
    watching.core.revisit(key);
    Ok(Watch(watching))
}

/// The handle of a [`watch`]. It keeps the loop alive until it is closed or unreferenced; dropping
/// the handle does neither.
#[derive(Clone)]
pub struct Watch(Rc<Watching>);

opaque_debug!(Watch);

struct Watching {
    core: Rc<Core>,
    key: Key,
    /// `None` once closed. Shared with a callback under way.
    open: RefCell<Option<Rc<Open>>>,
}

type OnChange = Box<dyn FnMut(&Watch, io::Result<Change>)>;

struct Open {
    tree: RefCell<Tree>,
    on_change: RefCell<OnChange>,
}

impl Watch {
    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.core.set_source_ref(self.0.key, referenced);
    }

    /// Makes no further call, and drops the callback.
    pub fn close(&self) {
        if let Some(open) = self.0.open.take() {
            self.0.core.unwatch(self.0.key, open.tree.borrow().inotify().as_fd());
        }
    }
}

impl Handler for Watching {
    fn ready(self: Rc<Self>) {
        let Some(open) = self.open.borrow().clone() else { return };
        let (core, key, watch) = (&self.core, self.key, Watch(self.clone()));
        while self.open.borrow().is_some() {
            let next = open.tree.borrow_mut().pop();
            let news = match next {
                Some(news) => news,
                None => {
                    match core.attempt(key, Direction::Read, || open.tree.borrow_mut().read()) {
                        Poll::Pending => return,
                        Poll::Ready(Ok(())) => continue,
                        Poll::Ready(Err(error)) => Err(error),
                    }
                }
            };
            if core.call(|| open.on_change.borrow_mut()(&watch, news)).is_err() {
                // The run is ending. The rest is kept for the next.
                return core.revisit(key);
            }
        }
    }

    fn abandon(&self) {
        self.open.take();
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
    place: Place,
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
