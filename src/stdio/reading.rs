//! Reading an [`Input`] by callback.
//!
//! A task does the reading, one chunk ahead at most. It hands each chunk to the poll phase, so that
//! listeners run, drain and panic as any other callback does.

use super::input::Input;
use crate::context::Snapshot;
use crate::error::opaque_debug;
use crate::phase::poll::Reactor;
use crate::scheduler::{CallSite, Lookup};
use crate::task::{spawn, waker};
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

impl Input {
    /// Calls `listener` in the poll phase with each chunk, of up to 64 KiB.
    ///
    /// ```no_run
    /// phaseloop::run(|| {
    ///     let reading = phaseloop::stdio::stdin().on_data(|_, bytes| println!("{}", bytes.len()));
    ///     reading.on_end(|error| println!("the end: {error:?}"));
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn on_data(self, listener: impl FnMut(&Reading, &[u8]) + 'static) -> Reading {
        let referenced = Cell::new(self.has_ref());
        let open = Open {
            input: self,
            chunk: None,
            context: Snapshot::capture(),
            on_data: Rc::new(RefCell::new(listener)),
            on_end: Vec::new(),
        };
        let reading = Reading(Rc::new(State {
            reactor: Reactor::current(),
            site: Location::caller(),
            open: RefCell::new(Some(open)),
            paused: Cell::new(false),
            referenced,
            task: Cell::new(None),
        }));
        let reader = Reader(reading.clone());
        spawn(poll_fn(move |cx| reader.poll(cx)));
        reading
    }
}

/// The handle of [`Input::on_data`]. It keeps the loop alive until the input ends, unless it is
/// paused, unreferenced or closed. Dropping the handle does none of those.
#[derive(Clone)]
pub struct Reading(Rc<State>);

opaque_debug!(Reading);

struct State {
    reactor: Rc<Reactor>,
    site: CallSite,
    /// `None` once ended or closed.
    open: RefCell<Option<Open>>,
    paused: Cell<bool>,
    referenced: Cell<bool>,
    task: Cell<Option<Waker>>,
}

type OnData = Rc<RefCell<dyn FnMut(&Reading, &[u8])>>;
type OnEnd = Box<dyn FnOnce(Option<&io::Error>)>;

struct Open {
    input: Input,
    /// Read, and not yet delivered. An empty one is the end.
    chunk: Option<io::Result<Vec<u8>>>,
    /// That of `on_data`, for all the listeners, whoever calls `resume`.
    context: Snapshot,
    on_data: OnData,
    on_end: Vec<OnEnd>,
}

impl Reading {
    /// Adds a listener for the end of the input, or for the error that ends it.
    pub fn on_end(&self, listener: impl FnOnce(Option<&io::Error>) + 'static) {
        if let Some(open) = &mut *self.0.open.borrow_mut() {
            open.on_end.push(Box::new(listener));
        }
    }

    /// Makes no call until [`resume`](Reading::resume). Nothing is lost: the writer has to wait.
    pub fn pause(&self) {
        self.0.paused.set(true);
        self.set_ref(self.0.referenced.get());
    }

    /// Undoes [`pause`](Reading::pause).
    pub fn resume(&self) {
        if self.0.paused.replace(false) {
            self.set_ref(self.0.referenced.get());
            self.queue_delivery();
        }
    }

    /// Sets whether it keeps the loop alive.
    pub fn set_ref(&self, referenced: bool) {
        self.0.referenced.set(referenced);
        if let Some(open) = &mut *self.0.open.borrow_mut() {
            open.input.set_ref(referenced && !self.0.paused.get());
        }
    }

    /// What [`set_ref`](Reading::set_ref) was last given, or else the input's own setting.
    pub fn has_ref(&self) -> bool {
        self.0.referenced.get()
    }

    /// Makes no further call, not even for the end, and drops the input and the listeners.
    pub fn close(&self) {
        self.0.open.take();
        self.wake_task();
    }

    fn queue_delivery(&self) {
        let State { reactor, site, open, .. } = &*self.0;
        let Some(context) = open.borrow().as_ref().map(|open| open.context.clone()) else { return };
        let reading = self.clone();
        let deliver = move || reading.deliver();
        // The queue keeps the context in which it is called.
        context.run(|| reactor.queues().queue_message("Input::on_data", site, deliver));
    }

    fn deliver(&self) {
        if self.0.paused.get() {
            return;
        }
        self.wake_task();
        let take = |open: &mut Open| Some((open.chunk.take()?, open.on_data.clone()));
        let taken = self.0.open.borrow_mut().as_mut().and_then(take);
        match taken {
            None => {}
            Some((Ok(bytes), on_data)) if !bytes.is_empty() => on_data.borrow_mut()(self, &bytes),
            Some((end, _)) => {
                for listener in self.0.open.take().into_iter().flat_map(|open| open.on_end) {
                    let _ = self.0.reactor.scheduler().guard(|| listener(end.as_ref().err()));
                }
            }
        }
    }

    fn wake_task(&self) {
        if let Some(task) = self.0.task.take() {
            task.wake();
        }
    }
}

/// The reading task's handle. It closes the `Reading` when the runtime drops that task.
struct Reader(Reading);

impl Reader {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let state = &self.0.0;
        let mut borrowed = state.open.borrow_mut();
        let Some(open) = &mut *borrowed else { return Poll::Ready(()) };
        state.task.set(Some(waker::keep(cx.waker())));
        if open.chunk.is_none() && !state.paused.get() {
            open.chunk = Some(ready!(state.reactor.with_read_buffer(|buffer| {
                open.input.poll_source(cx, buffer).map_ok(|count| buffer[..count].to_vec())
            })));
            drop(borrowed);
            self.0.queue_delivery();
        }
        Poll::Pending
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.close();
    }
}
