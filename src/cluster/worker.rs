//! One thread of a cluster.

use super::latch::{Latch, SetOnDrop};
use crate::events::{AbortController, AbortSignal};
use crate::net::TcpListener;
use crate::{Reason, spawn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::{io, thread};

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

/// What all the threads of a cluster share.
pub(super) struct Shared<F> {
    pub script: F,
    pub runtime: MakeRuntime,
    pub closing: Latch,
    pub first_failure: OnceLock<Reason>,
}

impl<F: Fn(Worker) -> Result<(), Reason> + Send + Sync + 'static> Shared<F> {
    /// Starts a worker. The latch is set when its runtime is gone.
    pub fn start(
        self: Arc<Self>,
        index: usize,
        listener: std::net::TcpListener,
    ) -> io::Result<Latch> {
        let ended = Latch::default();
        let on_exit = SetOnDrop(ended.clone());
        thread::Builder::new().name(format!("worker {index}")).spawn(move || {
            let _on_exit = on_exit;
            let failure = match catch_unwind(AssertUnwindSafe(|| self.run(index, listener))) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => format!("failed: {error}"),
                Err(panic) => format!("panicked: {}", Reason::from_panic(panic)),
            };
            self.first_failure.get_or_init(|| Reason::msg(format!("worker {index} {failure}")));
            self.closing.set();
        })?;
        Ok(ended)
    }

    fn run(&self, index: usize, listener: std::net::TcpListener) -> Result<(), crate::Error> {
        (self.runtime)().build()?.try_run(|| {
            let (controller, latch) = (AbortController::new(), self.closing.clone());
            let closing = controller.signal();
            let listen_for_close = async move {
                latch.wait().await;
                // In a callback, so that a listener's panic fails the worker, and not just this task.
                crate::next_tick(move || controller.abort());
            };
            // A worker ends when its own work does, whether or not it has been told to close.
            spawn(listen_for_close).set_ref(false);
            (self.script)(Worker { index, listener: TcpListener::from_std(listener)?, closing })
        })
    }
}
