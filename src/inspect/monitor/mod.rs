//! A web server that says what some loops are doing, also when they are stuck.
//!
//! A stuck loop can answer no question. So its observer keeps a *state* up to date behind a lock,
//! which it holds for one event at a time and never while a callback runs. The monitor's threads read
//! those states. A reader only copies under the lock, a bounded amount at a time, and formats and
//! sends afterwards, so a slow client costs a loop nothing.
//!
//! Events tell which callback runs, but not its line. For that there are stacks, which are taken only
//! for a stall or a request: `hold.rs` takes that of a held loop, `waits.rs` those of waiting tasks,
//! and `profile.rs` samples.

// A file imports only from the groups above its own.
mod census;
mod history;
mod query;
mod recordings;
mod running;
mod slowest;
mod sys;
mod tape;

mod groups;
mod guard;
mod symbols;

mod profile;
mod stall;

mod state;

mod loops;

mod hold;
mod prometheus;
mod waits;

mod json;

mod stacks;

mod routes;
mod watchdog;

mod server;

use crate::observe::Observer;
use loops::{LoopObserver, Loops};
use server::ServerThread;
pub use stall::Stall;
use std::io::Write;
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};
use symbols::Symbols;
use watchdog::{StallHook, Watchdog};

const DEFAULT_STALL_LIMIT: Duration = Duration::from_secs(1);

/// Serves a page, metrics, tasks, stacks, profiles and traces of some loops, and reports their stalls.
/// It needs the feature `http` too.
///
/// ```
/// use phaseloop::{Runtime, inspect::Monitor};
///
/// let monitor = Monitor::listen("127.0.0.1:0")?;
/// println!("see http://{}/", monitor.local_addr()?);
/// Runtime::builder().observer(monitor.observer()).build()?.run(|| {
///     // Start the server here.
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// | route | answers |
/// |---|---|
/// | `/` | a page for people |
/// | `/metrics` | Prometheus's text format |
/// | `/tasks` | JSON: for each loop, what runs now, what waits, and what keeps it alive |
/// | `/stacks` | JSON: for each loop, the stack that holds it, or else where its tasks are waiting |
/// | `/profile?ms=5000` | a flame graph of the loops' CPU time |
/// | `/trace?ms=500&loop=0` | the step-through viewer, of that loop's next 500 ms |
///
/// It works from threads of its own, and keeps no loop alive. It stops when the last of its clones
/// and observers is dropped.
#[derive(Clone)]
pub struct Monitor {
    loops: Arc<Loops>,
    threads: Arc<(ServerThread, Watchdog)>,
}

impl Monitor {
    /// Starts one with the default settings of [`MonitorBuilder`].
    ///
    /// # Errors
    /// If the address is not on loopback, or cannot be bound.
    #[track_caller]
    pub fn listen(address: impl ToSocketAddrs) -> io::Result<Monitor> {
        Self::builder().listen(address)
    }

    /// The default settings, to change and then listen with.
    pub fn builder() -> MonitorBuilder {
        MonitorBuilder::default()
    }

    /// The address that it listens on, with the real port if it was given port 0.
    ///
    /// # Errors
    /// None at present. It has the form of every other `local_addr`.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.threads.0.address)
    }

    /// An observer for one loop, which is shown from when it first runs until it is dropped.
    pub fn observer(&self) -> impl Observer + Send + use<> {
        LoopObserver::new(self.loops.clone(), self.threads.clone())
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("address", &self.threads.0.address).finish_non_exhaustive()
    }
}

/// Sets up a [`Monitor`].
///
/// ```
/// use phaseloop::inspect::Monitor;
/// use std::time::Duration;
///
/// let monitor = Monitor::builder()
///     .stall_limit(Duration::from_millis(200))
///     .on_stall(|stall| eprintln!("WARN {stall}"))
///     .listen("127.0.0.1:0")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "a builder does nothing until `listen` is called"]
pub struct MonitorBuilder {
    allows_remote: bool,
    stall_limit: Duration,
    on_stall: StallHook,
}

impl Default for MonitorBuilder {
    fn default() -> Self {
        MonitorBuilder {
            allows_remote: false,
            stall_limit: DEFAULT_STALL_LIMIT,
            // Unlike `eprintln!`, this does not panic when nobody reads the log any more.
            on_stall: Box::new(|stall| drop(writeln!(io::stderr(), "phaseloop: {stall}"))),
        }
    }
}

impl MonitorBuilder {
    /// Whether the address may be one that other machines can reach. The default is no: the monitor
    /// asks for no password, and shows the paths of requests and the names of source files.
    pub fn allow_remote(self, allows_remote: bool) -> Self {
        MonitorBuilder { allows_remote, ..self }
    }

    /// How long one turn may hold a loop before that is a [`Stall`]. The default is a second, and
    /// `Duration::MAX` turns the reports off.
    pub fn stall_limit(self, stall_limit: Duration) -> Self {
        MonitorBuilder { stall_limit, ..self }
    }

    /// Has `hook` called once for each stall, in place of a line on standard error. It runs on a
    /// thread of the monitor's, and does not wait for the stall to end.
    pub fn on_stall(self, hook: impl FnMut(&Stall) + Send + 'static) -> Self {
        MonitorBuilder { on_stall: Box::new(hook), ..self }
    }

    /// Starts the monitor.
    ///
    /// # Errors
    /// If the address is not on loopback and that was not allowed, if it cannot be bound, or if the
    /// stall limit is zero.
    #[track_caller]
    pub fn listen(self, address: impl ToSocketAddrs) -> io::Result<Monitor> {
        if self.stall_limit.is_zero() {
            let message = "`stall_limit` must be more than zero";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let addresses = Vec::from_iter(address.to_socket_addrs()?);
        let remote = addresses.iter().find(|address| !guard::is_loopback(address.ip()));
        if let Some(address) = remote.filter(|_| !self.allows_remote) {
            let message = format!(
                "the monitor has no password, and {address} is not a loopback address: \
                 use 127.0.0.1, or `Monitor::builder().allow_remote(true)`"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        let loops = Arc::new(Loops::default());
        let symbols = Arc::new(Symbols::new(Location::caller()));
        let server = ServerThread::start(addresses, loops.clone(), symbols.clone())?;
        let watchdog = Watchdog::start(loops.clone(), symbols, self.stall_limit, self.on_stall)?;
        Ok(Monitor { loops, threads: Arc::new((server, watchdog)) })
    }
}

impl fmt::Debug for MonitorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MonitorBuilder")
            .field("allows_remote", &self.allows_remote)
            .field("stall_limit", &self.stall_limit)
            .finish_non_exhaustive()
    }
}
