//! Holding the virtual clock still.

use crate::messages::LoopId;
use crate::scheduler::{CallSite, Lookup, current};
use crate::simulation::Simulation;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::pin;

/// Awaits `future`, and keeps the virtual clock from jumping until it is done or dropped. On the
/// real clock it only awaits.
///
/// The virtual clock jumps to the next timer as soon as the loop has nothing to do. So a test that
/// waits for the real world, such as a database or a thread, would see every timeout expire at once.
///
/// ```
/// use phaseloop::{Clock, Runtime, time};
/// use std::process::Command;
/// use std::time::Duration;
///
/// Runtime::builder().clock(Clock::Virtual).build()?.block_on(async {
///     let real_work = async { phaseloop::process::output(&mut Command::new("cargo")).await };
///     assert!(time::timeout(Duration::from_secs(1), time::frozen(real_work)).await.is_ok());
///     assert_eq!(time::elapsed(), Duration::ZERO);
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// No timer falls due meanwhile, neither ours nor tokio's. If `future` waits for one, the run ends
/// with [`Error::Frozen`](crate::Error::Frozen): at once if nothing else could wake it, and otherwise
/// after [`Builder::frozen_timeout`](crate::Builder::frozen_timeout).
#[track_caller]
pub fn frozen<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let (future, site) = (future.into_future(), Location::caller());
    async move {
        let (freeze, mut future) = (Freeze::new(site), pin!(future));
        poll_fn(|cx| {
            let polled = future.as_mut().poll(cx);
            freeze.iter().flat_map(|it| Simulation::of(it.0)).for_each(|it| it.note_frozen_poll());
            polled
        })
        .await
    }
}

struct Freeze(LoopId);

impl Freeze {
    fn new(site: CallSite) -> Option<Self> {
        let loop_id = current::id()?;
        Simulation::of(loop_id)?.freeze(site);
        Some(Freeze(loop_id))
    }
}

impl Drop for Freeze {
    fn drop(&mut self) {
        Simulation::run_on(self.0, |simulation| simulation.thaw());
    }
}
