//! The loop's time.

use crate::sys::clock::monotonic_nanos;
use std::cell::{Cell, OnceCell};
use std::time::{Duration, Instant};

/// Nanoseconds since the loop was made. All arithmetic on it saturates.
pub(crate) type Nanos = u64;
pub(crate) const NEVER: Nanos = Nanos::MAX;
pub(crate) const MILLISECOND: Nanos = 1_000_000;

pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

/// Rounds up, so that a timer is never early.
#[inline]
pub(crate) fn whole_millis(duration: Duration) -> u64 {
    let fraction = duration.subsec_nanos().div_ceil(1_000_000);
    duration.as_secs().saturating_mul(1000).saturating_add(fraction.into())
}

/// Where a loop's time comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// A clock for tests, which moves only by [`time::busy`](crate::time::busy) and when the loop
    /// would sleep. While a timer is set, it waits only for bytes that its own sockets have sent,
    /// unless it is [`frozen`](crate::time::frozen). Pool jobs run one at a time, in order, at the
    /// start of the next poll phase, so that a run repeats exactly. tokio's timers keep the same time.
    Virtual,
}

/// A virtual clock that another runtime owns.
pub(crate) trait SharedClock {
    fn now(&self) -> Instant;
    fn advance(&self, span: Duration);
}

pub(crate) struct LoopClock {
    origin: Cell<Instant>,
    origin_nanos: u64,
    /// `None` on the real clock.
    virtual_now: Option<Cell<Nanos>>,
    /// tokio's, which then takes the place of `virtual_now`.
    shared: OnceCell<Box<dyn SharedClock>>,
    /// The latest time that the program itself was told.
    last_told: Cell<Duration>,
}

impl LoopClock {
    pub fn new(clock: Clock) -> Self {
        let virtual_now = (clock == Clock::Virtual).then(Cell::default);
        LoopClock {
            origin: Cell::new(Instant::now()),
            shared: OnceCell::new(),
            origin_nanos: monotonic_nanos(),
            virtual_now,
            last_told: Cell::default(),
        }
    }

    pub fn is_virtual(&self) -> bool {
        self.virtual_now.is_some()
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        match &self.virtual_now {
            Some(own) => self.virtual_now(own),
            None => monotonic_nanos() - self.origin_nanos,
        }
    }

    /// The time, for the program. The reading is noted, since what the program does next may
    /// depend on it, and the explorer has to know that.
    pub fn elapsed(&self) -> Duration {
        self.last_told.set(self.peek());
        self.last_told.get()
    }

    /// The time, for observers.
    pub fn peek(&self) -> Duration {
        Duration::from_nanos(self.now())
    }

    pub fn last_told(&self) -> Duration {
        self.last_told.get()
    }

    pub fn instant(&self) -> Instant {
        if self.is_virtual() { self.origin.get() + self.elapsed() } else { Instant::now() }
    }

    /// The instant at which the loop's time was zero.
    pub fn origin(&self) -> Instant {
        self.origin.get()
    }

    pub fn time_until(&self, deadline: Nanos) -> Duration {
        Duration::from_nanos(deadline.saturating_sub(self.now()))
    }

    /// Lets `span` pass with no sleep: the real clock is waited out, the virtual one is moved.
    pub fn spend(&self, span: Nanos) {
        let now = self.now();
        let end = now.saturating_add(span).min(NEVER - 1);
        if let Some(shared) = self.shared.get() {
            shared.advance(Duration::from_nanos(end - now));
        } else if let Some(own) = &self.virtual_now {
            own.set(end);
        } else {
            while self.now() < end {
                std::hint::spin_loop();
            }
        }
    }

    /// Makes `clock` the virtual clock, before anything has read the time.
    #[cfg(feature = "tokio")]
    pub fn share(&self, clock: impl SharedClock + 'static) {
        self.origin.set(self.shared.get_or_init(|| Box::new(clock)).now());
    }

    #[cold]
    fn virtual_now(&self, own: &Cell<Nanos>) -> Nanos {
        self.shared.get().map_or(own.get(), |shared| nanos(shared.now() - self.origin.get()))
    }
}
