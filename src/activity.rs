//! Labels, by which observers say whose work a callback is.
//!
//! An *activity* is a stretch of code with a label, such as the handling of one request. It does two
//! things:
//!
//! - It puts its label in the context, so that all the work which it makes inherits the label.
//! - It is announced to observers as work of its own, and each run of it as a nested callback.
//!   Without this they could not see an HTTP/1 request, which runs inside its connection's task.

use crate::context::label::Label;
use crate::error::opaque_debug;
use crate::messages::LoopId;
use crate::scheduler::{CallSite, Event, Kind, Scheduler, Work, current};
use std::cell::Cell;
use std::fmt::{self, Display, Write};
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;

/// Awaits `future` as an [`Activity`], which begins at the first poll. The result is `Send` if the
/// label and the future are.
///
/// ```
/// use phaseloop::observe::labelled;
///
/// phaseloop::run(|| {
///     phaseloop::spawn(labelled("nightly export", async { /* .. */ }));
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[track_caller]
pub fn labelled<F: IntoFuture>(label: impl Display, future: F) -> impl Future<Output = F::Output> {
    let (location, future) = (Location::caller(), future.into_future());
    async move {
        let (activity, mut future) = (Activity::at("labelled", location, label), pin!(future));
        poll_fn(|cx| activity.run(|| future.as_mut().poll(cx))).await
    }
}

/// Some work that observers know by a label, such as one request. It lasts until it is dropped.
///
/// The timers, tasks and pool jobs that are made inside [`run`](Activity::run) get the label too.
/// Unless a loop with an observer is running when it is made, it does nothing, and the label is not
/// even formatted. For a future, use [`labelled`].
///
/// ```
/// use phaseloop::observe::Activity;
///
/// phaseloop::run(|| {
///     for shard in 0..4 {
///         let activity = Activity::new(format_args!("compact shard {shard}"));
///         activity.run(|| phaseloop::spawn_blocking(|| { /* .. */ }));
///     }
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
pub struct Activity(Option<Box<Announced>>);

opaque_debug!(Activity);

struct Announced {
    loop_id: LoopId,
    work: Work,
    label: Label,
}

impl Activity {
    /// The most bytes that a label has. A longer one is cut, and ends in `…`.
    pub const MAX_LABEL: usize = 120;

    /// One that observers place at the caller's line.
    #[track_caller]
    pub fn new(label: impl Display) -> Self {
        Self::at("Activity::new", Location::caller(), label)
    }

    /// For a library: `name` says what sort of thing this is, and `location` is the line of its user.
    #[inline]
    pub fn at(
        name: &'static str,
        location: &'static Location<'static>,
        label: impl Display,
    ) -> Self {
        let observed = current::try_get().filter(|scheduler| scheduler.is_observed());
        Activity(observed.map(|scheduler| Announced::new(&scheduler, name, location, &label)))
    }

    /// Calls `f` as a part of this activity, and returns what it returns.
    #[inline]
    pub fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        let Some(announced) = &self.0 else { return f() };
        let _running = announced.begin();
        f()
    }

    /// For a server whose request this is: tells observers that it has been [answered](Event::Answered).
    pub fn answered(&self, status: u16) {
        self.0.as_ref().map(|it| it.report(|work| Event::Answered { work, status }));
    }
}

impl Announced {
    /// Boxed, so that an activity which nobody observes is cheap to move.
    fn new(
        scheduler: &Scheduler,
        name: &'static str,
        site: CallSite,
        label: &dyn Display,
    ) -> Box<Self> {
        let label = Label::new(format_label(label));
        let _labelled = label.enter();
        let work = scheduler.new_work(Kind::Activity, name, site);
        Box::new(Announced { loop_id: scheduler.id(), work, label })
    }

    /// Begins a callback, which ends when the result is dropped.
    fn begin(&self) -> impl Sized {
        (self.report(Event::CallbackBegan).then(|| Running(self)), self.label.enter())
    }

    /// Returns false if its loop is not the one that runs on this thread.
    fn report(&self, event: impl FnOnce(Work) -> Event) -> bool {
        let scheduler = current::try_get().filter(|scheduler| scheduler.id() == self.loop_id);
        scheduler.map(|scheduler| scheduler.report(|| event(self.work))).is_some()
    }
}

struct Running<'a>(&'a Announced);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.report(Event::CallbackEnded);
    }
}

impl Drop for Announced {
    fn drop(&mut self) {
        let released = Event::Released(self.work);
        current::run_on(self.loop_id, move |scheduler| scheduler.report(|| released));
    }
}

fn format_label(label: &dyn Display) -> Arc<str> {
    thread_local! {
        /// Kept from one label to the next, because an observed server makes one for each request.
        static BUFFER: Cell<String> = const { Cell::new(String::new()) };
    }
    let mut text = Limited(BUFFER.try_with(Cell::take).unwrap_or_default());
    text.0.clear();
    // An error means that the text is full, or that `label` failed. Keep what has been written.
    let _ = write!(text, "{label}");
    let label = text.0.as_str().into();
    let _ = BUFFER.try_with(|buffer| buffer.set(text.0));
    label
}

/// Cuts a label at its limit. The client chooses a request's path, and could make it huge.
struct Limited(String);

impl Write for Limited {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        const CUT: char = '…';
        if self.0.len() + more.len() <= Activity::MAX_LABEL {
            self.0.push_str(more);
            return Ok(());
        }
        self.0.extend(more.chars().take(Activity::MAX_LABEL));
        while self.0.len() + CUT.len_utf8() > Activity::MAX_LABEL {
            self.0.pop();
        }
        self.0.push(CUT);
        Err(fmt::Error)
    }
}
