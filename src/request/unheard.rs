//! The failure of a request that was dropped before anyone had asked for its result.

use super::outcome::{Address, Fallible};
use super::table::Requests;
use crate::context::Snapshot;
use crate::error::{Error, Reason};
use crate::scheduler::{CallSite, Lookup, current};
use crate::sys::cancelled;
use std::io::{self, Write};
use std::sync::Arc;

/// Reports the work's failure, if it has one by the time that this is dropped.
pub(super) struct Unheard {
    pub work: Arc<dyn Fallible>,
    pub address: Address,
    pub site: CallSite,
    pub context: Option<Snapshot>,
}

impl Unheard {
    /// Has it dropped on its loop, once the work has ended.
    pub fn report_when_done(self) {
        let Address { loop_id, key } = self.address;
        Requests::run_on(loop_id, move |requests| requests.on_done(key, || drop(self)));
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        let Some(error) = self.work.take_failure().filter(|error| !was_called_off(error)) else {
            return;
        };
        match current::find(self.address.loop_id).filter(|scheduler| !scheduler.is_gone()) {
            Some(scheduler) => {
                let reason = Reason::unplaced(error).placed_at(self.site);
                let reject = || scheduler.queue_rejection(|| Some(reason));
                self.context.take().unwrap_or_default().run(reject);
            }
            // The drop of a runtime finishes its writes, and no run is left that could fail.
            None => drop(writeln!(io::stderr(), "phaseloop: {error} (from {})", self.site)),
        }
    }
}

/// Whether the program itself has ended the work, by a cancel or by dropping its runtime.
fn was_called_off(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    error.raw_os_error() == cancelled().raw_os_error() || matches!(cause, Some(Error::LoopGone))
}
