//! One thread of a cluster.

use super::supervisor::{Stage, Supervisor};
use crate::events::{AbortController, AbortSignal};
use crate::net::TcpListener;
use crate::{Error, Reason, next_tick, remote, spawn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// What the script of one worker is given.
#[derive(Debug)]
#[non_exhaustive]
pub struct Worker {
    /// Its number, counted from 0.
    pub index: usize,
    /// Its share of the cluster's port.
    pub listener: TcpListener,
    /// Aborts when the cluster closes. The worker should then let its loop run out.
    pub closing: AbortSignal,
}

pub(super) type MakeRuntime = Arc<dyn Fn() -> crate::Builder + Send + Sync>;

/// The body of a worker's thread.
pub(super) fn work(
    supervisor: &Arc<Supervisor>,
    index: usize,
    make_runtime: &MakeRuntime,
    listener: std::net::TcpListener,
    script: impl FnOnce(Worker) -> Result<(), Reason>,
) {
    let attempt = |step: &mut dyn FnMut() -> Result<(), Error>| {
        let failure = match catch_unwind(AssertUnwindSafe(step)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => format!("failed: {error}"),
            Err(panic) => format!("panicked: {}", Reason::from_panic(panic)),
        };
        supervisor.fail(format!("worker {index} {failure}"));
    };
    let (mut runtime, mut has_tokio, mut start) = (None, false, Some((listener, script)));
    attempt(&mut || {
        runtime.insert(make_runtime().build()?).try_run(|| {
            let (listener, script) = start.take().expect("a worker starts once");
            has_tokio = is_tokio_here();
            supervisor.update(|state| state.workers[index].remote = Some(remote().weak()));
            let closing = closing_signal(supervisor.clone());
            script(Worker { index, listener: TcpListener::from_std(listener)?, closing })
        })
    });
    drop(start);
    if let Some(runtime) = runtime.as_mut().filter(|_| has_tokio) {
        supervisor.update(|state| state.workers[index].stage = Stage::Lingering);
        attempt(&mut || match runtime.block_on(supervisor.over.wait()) {
            Err(Error::Stopped) => Ok(()),
            result => result,
        });
    }
    attempt(&mut || {
        runtime = None;
        Ok(())
    });
    supervisor.update(|state| state.workers[index].stage = Stage::Gone);
}

fn closing_signal(supervisor: Arc<Supervisor>) -> AbortSignal {
    let controller = AbortController::new();
    let closing = controller.signal();
    let listen_for_close = async move {
        supervisor.closing.wait().await;
        // In a callback, so that a listener's panic fails the worker, and not just this task.
        next_tick(move || controller.abort());
    };
    // A worker ends when its own work does, whether or not it has been told to close.
    spawn(listen_for_close).set_ref(false);
    closing
}

fn is_tokio_here() -> bool {
    #[cfg(feature = "tokio")]
    return tokio::runtime::Handle::try_current().is_ok();
    #[cfg(not(feature = "tokio"))]
    false
}
