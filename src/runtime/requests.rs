//! The loop's side of a request: the job goes out to the pool, and its callback waits here.

use super::choice::Choice;
use super::mailbox::Message;
use super::observer::{Event, Kind, Place, Work};
use super::turn::step;
use super::{Core, Wait, current};
use crate::error::Error;
use crate::phase::callback::Callback;
use crate::phase::table::Key;
use crate::phase::timers::{MILLISECOND, Nanos};
use crate::pool::{Job, Lane, Order};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct RequestSlot {
    kind: Kind,
    on_done: Option<Callback>,
}

/// A job that waits for the virtual clock's next poll phase.
pub(super) struct HeldJob {
    pub order: Order,
    lane: Option<Arc<Lane>>,
    since: Duration,
}

impl Core {
    /// Opens a request, which keeps the loop alive until `Message::Finished` arrives for it.
    #[inline]
    pub fn open_request(&self, kind: Kind, name: &'static str, place: Place) -> Key {
        let key = self.requests.borrow_mut().insert(RequestSlot { kind, on_done: None });
        self.report_created(Work::new(kind, key.to_bits()), name, place);
        key
    }

    #[inline]
    pub fn is_request_open(&self, key: Key) -> bool {
        self.requests.borrow_mut().get_mut(key).is_some()
    }

    /// Sets or replaces what runs when an open request finishes.
    #[inline]
    pub fn on_request_done(&self, key: Key, callback: Callback) {
        let mut swapped = Some(callback);
        if let Some(slot) = self.requests.borrow_mut().get_mut(key) {
            std::mem::swap(&mut slot.on_done, &mut swapped);
        }
    }

    #[inline]
    pub(super) fn finish_request(&self, key: Key) {
        if let Some(slot) = step(&self.requests, |requests| requests.remove(key)) {
            let work = Work::new(slot.kind, key.to_bits());
            self.finishing(work, || slot.on_done.map(Callback::call));
        }
    }

    /// Hands the job of an open request to the pool.
    pub fn submit(&self, key: Key, job: Arc<dyn Job>, lane: Option<&Arc<Lane>>) {
        let mut order = Order { job, id: key.to_bits() };
        if self.clock.is_virtual() {
            let held = HeldJob { order, lane: lane.cloned(), since: self.clock.peek() };
            return self.held_jobs.borrow_mut().push_back(held);
        }
        if self.is_observed() {
            order.job =
                Arc::new(Timed { job: order.job, core: self.id, key, since: Instant::now() });
        }
        let error = match self.pool.borrow_mut().as_mut() {
            None => io::Error::other(Error::LoopGone),
            Some(pool) => match pool.staff_for(self.requests.borrow().len()) {
                Err(error) => error,
                Ok(()) => {
                    self.expects_job.set(true);
                    return pool.submit(order, lane);
                }
            },
        };
        order.job.cancel(error);
        let _ = self.id.send(Message::Finished(key));
    }

    /// The virtual clock's pool. Unless a chooser says otherwise: every held job, oldest first.
    pub(super) fn run_held_jobs(&self, wait: Wait) {
        // Leaving every job unfinished is no option if the loop would then sleep forever.
        let may_wait = || !self.may_sleep(wait) || self.has_timer_to_jump_to();
        while let Some(job) = self.choose_held_job(may_wait) {
            self.run_held_job(job);
        }
    }

    /// Sleeps on the virtual clock, for `span` or until a job finishes.
    pub(super) fn sleep_beside_held_jobs(&self, span: Nanos) {
        let millis = usize::try_from(span / MILLISECOND).unwrap_or(usize::MAX);
        let no_jobs = self.held_jobs.borrow().is_empty();
        let early = if no_jobs { 0 } else { self.choose(Choice::Sleep { millis }) };
        self.clock.spend(span - early as Nanos * MILLISECOND);
        if early > 0 {
            self.choose_held_job(|| false).into_iter().for_each(|job| self.run_held_job(job));
            self.run_held_jobs(Wait::No);
        }
    }

    fn run_held_job(&self, HeldJob { order, since, .. }: HeldJob) {
        let Some(report) = self.pool.borrow().as_ref().map(|pool| pool.report()) else { return };
        let waited = self.clock.peek() - since;
        self.report(|| Event::JobBegan { work: Work::new(Kind::Job, order.id), waited });
        // A job finds no loop on a worker, so it finds none here.
        let _restore = current::set(None);
        order.fulfil(&report);
    }

    fn choose_held_job(&self, may_wait: impl Fn() -> bool) -> Option<HeldJob> {
        if self.chooser.is_none() || self.held_jobs.borrow().is_empty() {
            return self.held_jobs.borrow_mut().pop_front();
        }
        let candidates = self.unblocked_held_jobs();
        let chosen = self.choose(Choice::Job { jobs: candidates.len(), may_wait: may_wait() });
        self.held_jobs.borrow_mut().remove(*candidates.get(chosen)?)
    }

    /// The places of the held jobs that could be running on a real pool.
    fn unblocked_held_jobs(&self) -> Vec<usize> {
        let held = self.held_jobs.borrow();
        let has_room = |place: usize, lane: &Arc<Lane>| {
            let ahead = held.range(..place).filter_map(|job| job.lane.as_ref());
            ahead.filter(|other| Arc::ptr_eq(other, lane)).count() < lane.width()
        };
        let unblocked =
            |&place: &usize| held[place].lane.as_ref().is_none_or(|it| has_room(place, it));
        (0..held.len()).filter(unblocked).take(self.pool_threads).collect()
    }
}

/// A job that tells the observers how long it waited for a worker.
struct Timed {
    job: Arc<dyn Job>,
    core: super::mailbox::LoopId,
    key: Key,
    since: Instant,
}

impl Job for Timed {
    fn run(&self) -> bool {
        let (key, waited) = (self.key, self.since.elapsed());
        self.core.visit(move |core| {
            if core.is_request_open(key) {
                core.report(|| Event::JobBegan {
                    work: Work::new(Kind::Job, key.to_bits()),
                    waited,
                });
            }
        });
        self.job.run()
    }

    fn cancel(&self, error: io::Error) -> bool {
        self.job.cancel(error)
    }
}
