//! Letting go of everything, when the runtime is dropped.

use super::turn::step;
use super::{Core, mailbox};
use crate::error::{Panic, catch};
use crate::phase::poll::Owner;
use crate::pool::{Errand, Pool};

/// Drops values one at a time, so that a `Drop` that panics keeps no other from running.
#[derive(Default)]
struct Sweep {
    found_any: bool,
    first_panic: Option<Panic>,
}

impl Sweep {
    fn each<T>(&mut self, values: impl IntoIterator<Item = T>, end: impl Fn(T)) {
        for value in values {
            self.found_any = true;
            if let Err(panic) = catch(|| end(value)) {
                self.first_panic.get_or_insert(panic);
            }
        }
    }
}

impl Core {
    /// Returns the first panic of a `Drop`, if there was one.
    pub(super) fn shut_down(&self) -> Option<Panic> {
        self.gone.set(true);
        mailbox::close(self.id);
        let mut sweep = Sweep::default();
        sweep.each(self.pool.take().into_iter().flat_map(Pool::close), Errand::abandon);
        if let Some(inbox) = self.inbox.take() {
            sweep.each(inbox.messages.try_iter().take(inbox.messages.len()), drop);
            sweep.each([inbox], drop);
        }
        // A `Drop` may schedule more work, so go round until there is none.
        sweep.found_any = true;
        while std::mem::take(&mut sweep.found_any) {
            self.sweep_once(&mut sweep);
        }
        self.swept.set(true);
        self.poller.borrow_mut().close();
        sweep.first_panic
    }

    fn sweep_once(&self, sweep: &mut Sweep) {
        sweep.each(step(&self.tasks, |tasks| tasks.take_all()), |slot| slot.task.as_ref().cancel());
        sweep.each(step(&self.poller, |poller| poller.take_all()), |source| {
            if let Owner::Handler(handler) = source.owner {
                handler.abandon();
            }
        });
        sweep.each(step(&self.timers, |timers| timers.take_all()), drop);
        sweep.each(step(&self.immediates, |immediates| immediates.take_all()), drop);
        sweep.each(step(&self.requests, |requests| requests.take_all()), drop);
        sweep.each(self.held_jobs.take(), |held| held.order.abandon());
        for queue in [&self.ticks, &self.microtasks, &self.pending, &self.ready, &self.closing] {
            sweep.each(queue.take_all(), drop);
        }
        for hooks in [&self.idle, &self.prepare, &self.check] {
            sweep.each(step(hooks, |hooks| hooks.take_all()), drop);
        }
        sweep.each(self.rejections.take(), drop);
        sweep.each(self.before_exit.take_all(), drop);
        sweep.each(self.on_rejection.take_all(), drop);
        sweep.each(self.on_panic.take_all(), drop);
        sweep.each(self.locals.take(), drop);
    }
}
