//! One loop per core, all on one port.
//!
//! Each worker is a thread with a loop of its own. On Linux each has a listener too, and the kernel
//! deals out the connections (`SO_REUSEPORT`). On macOS and Windows they all accept from one.
//!
//! ```
//! use phaseloop::cluster::{Cluster, Worker};
//!
//! phaseloop::try_run(|| {
//!     let cluster = Cluster::listen("127.0.0.1:0", |Worker { index, listener, closing, .. }| {
//!         phaseloop::spawn(closing.guard(async move {
//!             while let Ok((_stream, peer)) = listener.accept().await {
//!                 println!("worker {index} met {peer}");
//!             }
//!         }));
//!         Ok(())
//!     })?;
//!     println!("listening on {}", cluster.local_addr()?);
//!     cluster.close();
//!     Ok(())
//! })?;
//! # Ok::<(), phaseloop::Error>(())
//! ```

mod latch;
mod port;
mod worker;

use crate::{Promise, Reason, Runtime, net, remote, spawn};
use latch::{Latch, SetOnDrop};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::{fmt, io, thread};
pub use worker::Worker;
use worker::{MakeRuntime, Shared};

/// Running workers. They keep the loop that started them alive, and close if its runtime is dropped.
/// Dropping the handle closes nothing.
///
/// A worker fails when its run returns an error or panics. The others are then closed, and
/// [`closed`](Cluster::closed) is rejected.
#[derive(Clone)]
pub struct Cluster {
    address: SocketAddr,
    workers: usize,
    closing: Latch,
    closed: Promise<()>,
}

impl Cluster {
    /// Starts a worker on every core, as [`Builder::listen`] does.
    #[track_caller]
    pub fn listen(
        address: impl ToSocketAddrs,
        script: impl Fn(Worker) -> Result<(), Reason> + Send + Sync + 'static,
    ) -> io::Result<Cluster> {
        Self::builder().listen(address, script)
    }

    /// The default settings, to change and then listen with.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The address that the workers share, with the real port if it was given port 0.
    /// It has the shape of every listener's `local_addr`, and never fails.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    /// How many workers were started.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// Aborts the [`closing`](Worker::closing) signal of every worker.
    pub fn close(&self) {
        self.closing.set();
    }

    /// Settles when every worker has ended, and is rejected with the first failure.
    /// Like any rejection, one that nobody handles ends the run with an error.
    pub fn closed(&self) -> Promise<()> {
        self.closed.clone()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("address", &self.address)
            .field("workers", &self.workers)
            .finish_non_exhaustive()
    }
}

/// Sets up a [`Cluster`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `listen` is called"]
pub struct Builder {
    workers: usize,
    options: net::Options,
    runtime: MakeRuntime,
}

impl Default for Builder {
    fn default() -> Self {
        Builder {
            workers: thread::available_parallelism().map_or(1, usize::from),
            options: net::Options::new(),
            runtime: Arc::new(Runtime::builder),
        }
    }
}

impl Builder {
    /// How many workers to start: by default, one for each core that the process may use.
    pub fn workers(self, workers: usize) -> Self {
        Builder { workers, ..self }
    }

    /// The listeners' options. With `reuse_port`, the cluster may share its port with another, as
    /// the new server of a restart does with the old.
    pub fn options(self, options: net::Options) -> Self {
        Builder { options, ..self }
    }

    /// Gives the settings of each worker's loop. It is called on the worker's thread.
    pub fn runtime(self, settings: impl Fn() -> crate::Builder + Send + Sync + 'static) -> Self {
        Builder { runtime: Arc::new(settings), ..self }
    }

    /// Runs `script` on each worker's loop, as [`try_run`](crate::try_run) would.
    /// Clients can connect as soon as this returns.
    ///
    /// # Errors
    /// If the address is bad or in use (by another cluster too, unless the [`options`](Builder::options)
    /// allow that), if `workers` is 0, or if a thread
    /// cannot start.
    ///
    /// # Panics
    /// If no loop is running on this thread.
    #[track_caller]
    pub fn listen(
        self,
        address: impl ToSocketAddrs,
        script: impl Fn(Worker) -> Result<(), Reason> + Send + Sync + 'static,
    ) -> io::Result<Cluster> {
        let Builder { workers, options, runtime } = self;
        if workers == 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "`workers` must be at least 1",
            ));
        }
        let (address, listeners) = port::share(address, options, workers)?;
        let closing = Latch::default();
        let (alive, orphaned) = (remote(), SetOnDrop(closing.clone()));
        let shared =
            Shared { script, runtime, closing: closing.clone(), first_failure: OnceLock::new() };
        let shared = Arc::new(shared);
        let started = listeners
            .into_iter()
            .enumerate()
            .map(|(index, listener)| shared.clone().start(index, listener));
        let exits = started.collect::<io::Result<Vec<_>>>()?;

        let (closed, resolver) = Promise::with_resolvers();
        spawn(async move {
            let _held = (alive, orphaned);
            for exit in exits {
                exit.wait().await;
            }
            match shared.first_failure.get() {
                None => resolver.resolve(()),
                Some(failure) => resolver.reject(failure.clone()),
            }
        });
        Ok(Cluster { address, workers, closing, closed })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("workers", &self.workers)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
