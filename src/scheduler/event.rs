//! What an observer is told.

use super::clock::{Clock, LoopClock};
use super::phase::Phase;
use super::profile::Profile;
use std::fmt;
use std::net::SocketAddr;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// The line of a user's program that asked for some work.
pub(crate) type CallSite = &'static Location<'static>;

/// Is told of every step of a loop. Add one with [`Builder::observer`](crate::Builder::observer).
///
/// An observer only watches: it should neither schedule work nor panic.
///
/// ```
/// use phaseloop::observe::{Event, Now, Observer};
///
/// struct PrintPhases;
///
/// impl Observer for PrintPhases {
///     fn observe(&self, event: Event, now: Now<'_>) {
///         if let Event::PhaseBegan(phase) = event {
///             println!("{:?}: {phase}", now.elapsed());
///         }
///     }
/// }
///
/// let mut runtime = phaseloop::Runtime::builder().observer(PrintPhases).build()?;
/// runtime.run(|| drop(phaseloop::set_immediate(|| ())))?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
pub trait Observer: 'static {
    /// Called on the loop's thread, as `event` happens.
    fn observe(&self, event: Event, now: Now<'_>);
}

/// The loop's clock, which is read only if the observer asks.
#[derive(Clone, Copy)]
pub struct Now<'a> {
    time: Time<'a>,
    profile: Profile,
}

#[derive(Clone, Copy)]
enum Time<'a> {
    Live(&'a LoopClock),
    Stored(Duration),
}

impl<'a> Now<'a> {
    pub(super) fn live(clock: &'a LoopClock, profile: Profile) -> Self {
        Now { time: Time::Live(clock), profile }
    }

    /// A time on the real clock, with which to replay a stored event to an observer.
    pub fn stored(elapsed: Duration, profile: Profile) -> Self {
        Now { time: Time::Stored(elapsed), profile }
    }

    /// The same as [`time::elapsed`](crate::time::elapsed), which needs the loop to be running.
    pub fn elapsed(self) -> Duration {
        match self.time {
            Time::Live(clock) => clock.peek(),
            Time::Stored(elapsed) => elapsed,
        }
    }

    /// What [`time::elapsed`](crate::time::elapsed) last told the program, or zero. On the virtual
    /// clock, [`time::now`](crate::time::now) counts too.
    pub fn last_read(self) -> Duration {
        match self.time {
            Time::Live(clock) => clock.last_told(),
            Time::Stored(_) => Duration::ZERO,
        }
    }

    /// Where the loop's time comes from.
    pub fn clock(self) -> Clock {
        match self.time {
            Time::Live(clock) if clock.is_virtual() => Clock::Virtual,
            _ => Clock::Real,
        }
    }

    /// The ordering rules that the loop follows.
    pub fn profile(self) -> Profile {
        self.profile
    }
}

impl fmt::Debug for Now<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Now").field(&self.elapsed()).finish()
    }
}

/// One step of a loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[repr(u8)] // A plain tag is cheaper to match than one that shares a byte with a field.
pub enum Event {
    /// A turn begins.
    TurnBegan,
    /// A phase begins. It lasts, with its drain, until the next one begins or the loop returns.
    PhaseBegan(Phase),
    /// `run`, `block_on`, `enter` or `turn` returns to its caller.
    Returned,
    /// The poll phase goes to sleep, or moves the virtual clock. tokio's tasks run outside this.
    Sleeping,
    /// That sleep is over.
    Woke,
    /// Under `Builder::tokio`, the loop gives tokio the thread, to run its tasks or to sleep.
    TokioBegan,
    /// The loop has the thread again.
    TokioEnded,
    /// New work exists. It is referenced, if its kind can keep a loop alive and is not a task.
    #[non_exhaustive]
    Created {
        /// Its identity in later events.
        work: Work,
        /// The call that made it, such as `"set_timeout"`.
        name: &'static str,
        /// Where that call stands.
        location: &'static Location<'static>,
        /// The label of the [`Activity`](crate::observe::Activity) that made it, or that it is.
        label: Option<Arc<str>>,
    },
    /// The descriptor that has just been created is a TCP socket. Only the virtual clock tells this.
    #[non_exhaustive]
    Addressed {
        /// The socket.
        work: Work,
        /// Its own address.
        local: SocketAddr,
        /// `None` for a listener, and for a connection that is not established.
        peer: Option<SocketAddr>,
    },
    /// A timer starts to wait, or starts again. It waits until its callback begins.
    #[non_exhaustive]
    Armed {
        /// The timer.
        work: Work,
        /// Its deadline, on the loop's clock.
        due: Duration,
    },
    /// A task has been woken, and waits in the microtask queue. When tasks have spent their budget,
    /// an immediate is created in place of this, and polls the task.
    Woken(Work),
    /// Work starts or stops keeping the loop alive.
    #[non_exhaustive]
    Referenced {
        /// The handle's work.
        work: Work,
        /// Whether it does so now.
        referenced: bool,
    },
    /// A worker has taken up a request's job. Reported after the fact, in the poll phase.
    #[non_exhaustive]
    JobBegan {
        /// The request.
        work: Work,
        /// How long the job stood in the pool's queue, on the loop's clock.
        waited: Duration,
    },
    /// A callback begins. They can nest: the job of an awaited promise polls its task.
    CallbackBegan(Work),
    /// That callback has returned or panicked.
    CallbackEnded(Work),
    /// A server has the head of its answer to a request. The body may still be to come.
    #[non_exhaustive]
    Answered {
        /// The request's activity.
        work: Work,
        /// The answer's status, such as 200.
        status: u16,
    },
    /// The work is done or cleared. If its callback is running, that has yet to end.
    Released(Work),
}

/// The identity of something that a loop holds or runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    kind: Kind,
    number: u64,
}

impl Work {
    pub(crate) fn new(kind: Kind, number: u64) -> Self {
        Work { kind, number }
    }

    pub(crate) fn number(self) -> u64 {
        self.number
    }

    /// What sort of work it is, which also says where it waits.
    pub fn kind(self) -> Kind {
        self.kind
    }
}

/// The sorts of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// A main script, or a hook for beforeExit, a rejection or a panic: called at once, not queued.
    Script,
    /// In the tick queue.
    Tick,
    /// In the microtask queue: a `queue_microtask` callback or a promise job.
    Microtask,
    /// A future, polled from the microtask queue each time that it is woken.
    Task,
    /// A timeout, an interval or a sleep.
    Timer,
    /// In the pending queue.
    Pending,
    /// An idle hook.
    Idle,
    /// A prepare hook.
    Prepare,
    /// A socket or other descriptor, served in the poll phase when it is ready.
    Descriptor,
    /// A pool job, whose callback runs in the poll phase.
    Job,
    /// A request that needs no worker, whose callback runs in the poll phase.
    Request,
    /// In the poll phase's queue: a message from a port or another thread.
    Message,
    /// A [`Remote`](crate::Remote) and its clones.
    Remote,
    /// In the check phase's queue.
    Immediate,
    /// A check hook.
    Check,
    /// In the close queue.
    Close,
    /// An animation frame callback, which waits for the next rendering step.
    Frame,
    /// Labelled code, such as an HTTP request. It waits in no queue, but runs inside other callbacks.
    Activity,
}
