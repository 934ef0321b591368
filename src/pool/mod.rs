//! The threads that do a loop's blocking work. They start as the work asks for them.

mod lane;

use crate::error::{Context, Error, catch};
use crossbeam_channel::{Receiver, Sender};
pub(crate) use lane::Lane;
use lane::Runner;
use std::sync::Arc;
use std::{io, thread};

/// Blocking work, which keeps its own result.
pub(crate) trait Job: Send + Sync {
    /// Does the work, unless it has been cancelled. Returns whether it did.
    fn run(&self) -> bool;
    /// Ends the job with `error`, unless it has begun. Returns whether it did.
    fn cancel(&self, error: io::Error) -> bool;
}

/// Tells the loop that the job with this id is done. Called on the worker.
pub(crate) type Report = Arc<dyn Fn(u64) + Send + Sync>;

pub(crate) struct Order {
    pub job: Arc<dyn Job>,
    pub id: u64,
}

impl Order {
    /// Drops the work unrun, though its request may live on.
    pub fn abandon(self) {
        self.job.cancel(io::Error::other(Error::LoopGone));
    }

    pub fn fulfil(self, report: &Report) {
        let Order { job, id } = self;
        let ran = job.run();
        // If nobody wants the result, it is dropped here, and no `Drop` may cost us a worker.
        let _ = catch(|| drop(job));
        if ran {
            report(id);
        }
    }
}

pub(crate) enum Errand {
    One(Order),
    Lane(Runner),
}

impl Errand {
    pub fn abandon(self) {
        match self {
            Errand::One(order) => order.abandon(),
            Errand::Lane(runner) => runner.work_through(|order, _| order.abandon()),
        }
    }
}

pub(crate) struct Pool {
    /// Dropping this lets the workers go, once they are done with the job in hand.
    sender: Sender<Errand>,
    receiver: Receiver<Errand>,
    report: Report,
    threads: usize,
    max_threads: usize,
}

impl Pool {
    pub fn new(max_threads: usize, report: Report) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Pool { sender, receiver, report, threads: 0, max_threads }
    }

    pub fn report(&self) -> Report {
        self.report.clone()
    }

    /// Makes sure of a thread for each of `jobs` unfinished jobs, up to the pool's size.
    /// If the system refuses one, those that we have will do; it fails only when there is none.
    #[inline]
    pub fn staff_for(&mut self, jobs: usize) -> io::Result<()> {
        while self.threads < jobs.min(self.max_threads) {
            match self.start_thread() {
                Ok(()) => self.threads += 1,
                Err(_) if self.threads > 0 => break,
                refused => return refused.or_cannot(format_args!("start a pool thread")),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn submit(&self, order: Order, lane: Option<&Arc<Lane>>) {
        let errand = match lane {
            None => Some(Errand::One(order)),
            Some(lane) => lane.join(order, self.report()).map(Errand::Lane),
        };
        if let Some(errand) = errand {
            self.sender.send(errand).expect("the pool keeps a receiver");
        }
    }

    /// Returns the work that has not begun. Running jobs are not waited for.
    pub fn close(self) -> Vec<Errand> {
        self.receiver.try_iter().collect()
    }

    fn start_thread(&self) -> io::Result<()> {
        let (errands, report) = (self.receiver.clone(), self.report());
        let work = move || {
            for errand in errands {
                match errand {
                    Errand::One(order) => order.fulfil(&report),
                    Errand::Lane(runner) => runner.work_through(Order::fulfil),
                }
            }
        };
        thread::Builder::new().name("phaseloop-pool".into()).spawn(work).map(drop)
    }
}
