//! The hooks that run when nothing keeps the loop alive: Node's `beforeExit`.

use crate::context::Bound;
use crate::scheduler::{Flow, Lookup, Part, RunHooks, Scheduler, Sweep, add_hook, lookup};
use std::panic::Location;

/// Adds a hook that runs each time that nothing is left alive. If it schedules work, the run goes on.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn on_before_exit(f: impl FnMut() + 'static) {
    let mut f = Bound::new(f);
    add_hook(&BeforeExit::current().0, "on_before_exit", Location::caller(), move |()| {
        f.call(|f| f())
    });
}

#[derive(Default)]
pub(crate) struct BeforeExit(RunHooks<()>);

lookup!(BeforeExit);

impl BeforeExit {
    pub fn run(&self, scheduler: &Scheduler) -> Flow {
        scheduler.hook_calls(&self.0, ()).try_for_each(|call| scheduler.guard(call))
    }
}

impl Part for BeforeExit {
    fn sweep(&self, sweep: &mut Sweep) {
        sweep.each(self.0.take(), drop);
    }
}
