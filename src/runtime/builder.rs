//! A loop's settings.

use super::entry::Runtime;
use super::event_loop::{EventLoop, Settings};
use crate::error::Error;
use crate::scheduler::{Clock, Observer, Profile};
use crate::simulation::Choice;
use std::time::Duration;
use std::{fmt, io};

const DEFAULT_POOL_THREADS: usize = 4;
const DEFAULT_FROZEN_TIMEOUT: Duration = Duration::from_secs(10);

/// Sets up a [`Runtime`].
///
/// ```
/// use phaseloop::{Clock, Profile, Runtime};
///
/// let mut runtime = Runtime::builder().profile(Profile::Node).clock(Clock::Virtual).build()?;
/// runtime.run(|| println!("as Node 24 would, in no time"))?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder(Settings);

impl Runtime {
    /// The default settings, to change and then build.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Default for Builder {
    fn default() -> Self {
        Builder(Settings {
            profile: Profile::default(),
            clock: Clock::default(),
            pool_threads: DEFAULT_POOL_THREADS,
            observers: Vec::new(),
            chooser: None,
            has_tokio: false,
            frozen_timeout: DEFAULT_FROZEN_TIMEOUT,
        })
    }
}

impl Builder {
    /// The ordering rules. The default is [`Profile::PhaseBoundary`].
    pub fn profile(self, profile: Profile) -> Self {
        Builder(Settings { profile, ..self.0 })
    }

    /// The source of time. The default is [`Clock::Real`].
    pub fn clock(self, clock: Clock) -> Self {
        Builder(Settings { clock, ..self.0 })
    }

    /// How long, in real time, a [`frozen`](crate::time::frozen) future may wait for one event: 10
    /// seconds by default. After that it is taken to wait for a timer, and the run fails.
    pub fn frozen_timeout(self, frozen_timeout: Duration) -> Self {
        Builder(Settings { frozen_timeout, ..self.0 })
    }

    /// The most threads that the pool may have: 4 by default. They start as they are needed.
    pub fn pool_threads(self, pool_threads: usize) -> Self {
        Builder(Settings { pool_threads, ..self.0 })
    }

    /// Adds an observer, which hears every step of the loop.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.0.observers.push(Box::new(observer));
        self
    }

    /// Has `choose` answer each [`Choice`] of the virtual clock. The real clock asks none.
    pub fn chooser(self, choose: impl Fn(Choice) -> usize + 'static) -> Self {
        Builder(Settings { chooser: Some(Box::new(choose)), ..self.0 })
    }

    /// Runs tokio on the loop's own thread, so that `tokio::spawn`, `tokio::net`, `tokio::time` and
    /// the crates built on them work inside this runtime. tokio's tasks run in the poll phase.
    ///
    /// They never keep the loop alive. `docs/ecosystem.md` has the rest of the rules.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// phaseloop::Runtime::builder().tokio().build()?.run(|| {
    ///     phaseloop::spawn(async {
    ///         tokio::time::sleep(Duration::from_millis(5)).await;
    ///         println!("{}", tokio::spawn(async { 6 * 7 }).await.unwrap());
    ///     });
    /// })?;
    /// # Ok::<(), phaseloop::Error>(())
    /// ```
    #[cfg(feature = "tokio")]
    pub fn tokio(self) -> Self {
        Builder(Settings { has_tokio: true, ..self.0 })
    }

    /// Makes the runtime.
    ///
    /// # Errors
    /// If the process is out of descriptors, or the pool was given no threads.
    pub fn build(self) -> Result<Runtime, Error> {
        if self.0.pool_threads == 0 {
            let message = "`pool_threads` must be at least 1";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message).into());
        }
        Ok(Runtime::new(EventLoop::new(self.0)?))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("profile", &self.0.profile)
            .field("clock", &self.0.clock)
            .field("pool_threads", &self.0.pool_threads)
            .finish_non_exhaustive()
    }
}
