//! `requestAnimationFrame`, and the rendering step that calls its callbacks.
//!
//! Callbacks wait in one list for each loop. The first of them sets a timer for the next frame, and
//! that timer queues the rendering step as a task. The step does not run in the timer itself, because
//! the timers that its callbacks set would then count as nested, and be slowed down.

use super::task::call_with_checkpoint;
use crate::containers::Key;
use crate::context::bind;
use crate::error::opaque_debug;
use crate::phase::queues::Queues;
use crate::phase::timers::Timers;
use crate::scheduler::{CallSite, Event, Kind, Lookup, Part, Scheduler, Work, current};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;

/// About 60 frames a second, in the whole milliseconds that timers count.
const FRAME_MILLIS: u64 = 16;

/// Runs `f` once, in the next rendering step, with the time at which that step began.
///
/// Frames fall every 16 ms on the loop's clock. A step calls the callbacks that were waiting when it
/// began, in order, with a microtask checkpoint after each. One that is requested meanwhile waits
/// for the next frame. A waiting callback keeps the loop alive.
///
/// ```
/// use phaseloop::browser::request_animation_frame;
/// use phaseloop::{Clock, Profile, Runtime};
///
/// Runtime::builder().profile(Profile::Browser).clock(Clock::Virtual).build()?.run(|| {
///     request_animation_frame(|time| {
///         assert_eq!(time.as_millis(), 16);
///         request_animation_frame(|time| assert_eq!(time.as_millis(), 32));
///     });
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn request_animation_frame(f: impl FnOnce(Duration) + 'static) -> AnimationFrame {
    let (scheduler, site) = (current::get(), Location::caller());
    if scheduler.is_gone() {
        return AnimationFrame { scheduler, id: 0 };
    }
    let frames = scheduler.local(Frames::default);
    let work = scheduler.new_work(Kind::Frame, "request_animation_frame", site);
    let id = frames.next_id.replace(frames.next_id.get() + 1);
    frames.waiting.borrow_mut().insert(id, Waiting { work, callback: Box::new(bind(f)) });
    frames.await_frame(&scheduler, site);
    AnimationFrame { scheduler, id }
}

/// The handle of a [`request_animation_frame`] callback. Dropping it cancels nothing.
#[derive(Clone)]
pub struct AnimationFrame {
    scheduler: Rc<Scheduler>,
    id: u64,
}

opaque_debug!(AnimationFrame);

impl AnimationFrame {
    /// Drops the callback, unless it has begun. This works within its own rendering step too.
    pub fn clear(&self) {
        if self.scheduler.is_gone() {
            return;
        }
        let frames = self.scheduler.local(Frames::default);
        let Some(cleared) = frames.waiting.borrow_mut().remove(&self.id) else { return };
        self.scheduler.report(|| Event::Released(cleared.work));
        if let NextFrame::Timer(timer) = frames.next_frame.get()
            && frames.waiting.borrow().is_empty()
        {
            frames.next_frame.set(NextFrame::None);
            Timers::run_on(self.scheduler.id(), move |timers| timers.clear(timer));
        }
        current::within(&self.scheduler, || drop(cleared));
    }
}

struct Waiting {
    work: Work,
    callback: Box<dyn FnOnce(Duration)>,
}

/// What will bring about the next rendering step.
#[derive(Clone, Copy, Default)]
enum NextFrame {
    #[default]
    None,
    Timer(Key),
    /// The timer has fired, and the step waits for the poll phase.
    Task,
}

#[derive(Default)]
struct Frames {
    /// By id, which is the order of request.
    waiting: RefCell<BTreeMap<u64, Waiting>>,
    next_id: Cell<u64>,
    next_frame: Cell<NextFrame>,
}

impl Part for Frames {}

impl Frames {
    /// Sees to it that a rendering step will come, if any callback waits for one.
    fn await_frame(self: Rc<Self>, scheduler: &Scheduler, site: CallSite) {
        if !matches!(self.next_frame.get(), NextFrame::None) || self.waiting.borrow().is_empty() {
            return;
        }
        let into_frame = scheduler.clock().peek().as_millis() % u128::from(FRAME_MILLIS);
        let delay = Duration::from_millis(FRAME_MILLIS - into_frame as u64);
        let frames = self.clone();
        let timer = Timers::current().set_timeout("next frame", site, delay, move || {
            frames.next_frame.set(NextFrame::Task);
            Queues::current().queue_message("rendering", site, move || frames.render(site));
        });
        self.next_frame.set(NextFrame::Timer(timer));
    }

    fn render(self: Rc<Self>, site: CallSite) {
        let scheduler = current::get();
        let (time, first_new_id) = (scheduler.clock().peek(), self.next_id.get());
        self.next_frame.set(NextFrame::None);
        while let Some(Waiting { work, callback }) = self.pop_before(first_new_id) {
            let call = || scheduler.run_last(work, || callback(time));
            if !call_with_checkpoint(&scheduler, call) {
                // A failure has ended the run. The rest get a frame if the loop is run again.
                return self.await_frame(&scheduler, site);
            }
        }
    }

    fn pop_before(&self, id: u64) -> Option<Waiting> {
        let mut waiting = self.waiting.borrow_mut();
        waiting.first_entry().filter(|first| *first.key() < id).map(|first| first.remove())
    }
}
