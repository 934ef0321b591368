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
mod supervisor;
mod worker;

use crate::{JoinHandle, Promise, Reason, Runtime, net, remote, spawn};
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};
use supervisor::{Stage, Supervisor};
use worker::MakeRuntime;
pub use worker::Worker;

/// A little longer than an HTTP server's own.
const DEFAULT_CLOSE_TIMEOUT: Duration = Duration::from_secs(28);

/// Running workers. They keep the loop that started them alive. Dropping that loop's runtime closes
/// them, and waits until they have ended. Dropping the handle closes nothing.
///
/// A worker fails when its run returns an error or panics. The others are then closed, and
/// [`closed`](Cluster::closed) is rejected.
///
/// A worker's tokio lives until the whole cluster has ended. So the workers may share a connection
/// pool or a client, whichever of them opened its sockets.
#[derive(Clone)]
pub struct Cluster {
    address: SocketAddr,
    workers: usize,
    supervisor: Arc<Supervisor>,
    closed: Promise<()>,
    /// The task that settles `closed`.
    settler: Rc<JoinHandle<()>>,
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
        self.supervisor.close();
    }

    /// Settles when every worker has ended, and is rejected with the first failure.
    /// Like any rejection, one that nobody handles ends the run with an error.
    pub fn closed(&self) -> Promise<()> {
        self.supervisor.update(|state| state.is_awaited = true);
        self.settler.set_ref(true);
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
    close_timeout: Duration,
}

impl Default for Builder {
    fn default() -> Self {
        Builder {
            workers: thread::available_parallelism().map_or(1, usize::from),
            options: net::Options::new(),
            runtime: Arc::new(Runtime::builder),
            close_timeout: DEFAULT_CLOSE_TIMEOUT,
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

    /// How long, in real time, the workers have to end after a close: 28 seconds by default. Those that
    /// have not are stopped, and [`closed`](Cluster::closed) is rejected with what still held each.
    pub fn close_timeout(self, close_timeout: Duration) -> Self {
        Builder { close_timeout, ..self }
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
        let Builder { workers, options, runtime, close_timeout } = self;
        if workers == 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "`workers` must be at least 1",
            ));
        }
        let (address, listeners) = port::share(address, options, workers)?;
        let (supervisor, script, alive) =
            (Arc::<Supervisor>::default(), Arc::new(script), remote());
        let mut owner = Owner { supervisor: supervisor.clone(), thread: None };
        for (index, listener) in listeners.into_iter().enumerate() {
            supervisor.update(|state| state.workers.push(Default::default()));
            let (shared, runtime, script) = (supervisor.clone(), runtime.clone(), script.clone());
            let work = move || worker::work(&shared, index, &runtime, listener, &*script);
            let started = thread::Builder::new().name(format!("worker {index}")).spawn(work);
            started
                .inspect_err(|_| supervisor.update(|it| it.workers[index].stage = Stage::Gone))?;
        }
        let shared = supervisor.clone();
        let supervise = move || shared.supervise(close_timeout);
        owner.thread =
            Some(thread::Builder::new().name("phaseloop-cluster".into()).spawn(supervise)?);

        let (closed, resolver) = Promise::with_resolvers();
        let settler = spawn(async move {
            let owner = owner;
            owner.supervisor.idle.wait().await;
            drop(alive);
            owner.supervisor.closed.wait().await;
            match owner.supervisor.update(|state| state.first_failure.take()) {
                None => resolver.resolve(()),
                Some(failure) => resolver.reject(failure),
            }
        });
        settler.set_ref(false);
        Ok(Cluster { address, workers, supervisor, closed, settler: Rc::new(settler) })
    }
}

/// The main loop's hold on a cluster. Dropping it closes the cluster, and waits for the end.
struct Owner {
    supervisor: Arc<Supervisor>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.supervisor.update(|state| state.is_awaited = true);
        self.supervisor.close();
        match self.thread.take() {
            Some(thread) => drop(thread.join()),
            None => self.supervisor.over.set(),
        }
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
