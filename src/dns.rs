//! Name lookups, by the system's resolver, on the thread pool.

use crate::error::Context;
use crate::pool::{JobQueue, Threads};
use crate::request::{Request, Requests};
use crate::scheduler::{Lookup, Part, current};
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

/// Lookups can hang for seconds, so they get at most half of the pool, and file work goes on.
struct Lookups(Arc<JobQueue>);

impl Part for Lookups {}

/// The addresses of `host`, in the order that the system prefers.
///
/// ```
/// let addresses = phaseloop::block_on(async { phaseloop::dns::lookup("localhost").await })??;
/// assert!(addresses.iter().all(|address| address.is_loopback()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn lookup(host: &str) -> Request<Vec<IpAddr>> {
    let host = host.to_owned();
    start_lookup(move || Ok(resolve(&host, 0)?.map(|address| address.ip()).collect()))
}

/// Runs `work` within the lookups' share of the pool.
#[track_caller]
pub(crate) fn start_lookup<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Request<T> {
    let scheduler = current::get();
    let lookups = scheduler.local(|| {
        Lookups(JobQueue::new((Requests::current().pool_threads() / 2).max(1), Threads::Shared))
    });
    Request::in_queue("dns::lookup", &lookups.0, work)
}

/// Asks the system's resolver, which blocks.
pub(crate) fn resolve(
    host: &str,
    port: u16,
) -> io::Result<impl Iterator<Item = std::net::SocketAddr> + use<>> {
    (host, port).to_socket_addrs().or_cannot(format_args!("look up {host:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::RwLock;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    #[test]
    fn stuck_lookups_leave_half_of_the_pool_to_other_work() {
        static GATE: RwLock<()> = RwLock::new(());
        static BEGUN: AtomicUsize = AtomicUsize::new(0);
        let closed = GATE.write().unwrap();
        let stuck = || {
            BEGUN.fetch_add(1, SeqCst);
            drop(GATE.read());
            Ok(())
        };
        crate::block_on(async {
            let lookups: Vec<_> = (0..8).map(|_| start_lookup(stuck)).collect();
            while crate::spawn_blocking(|| BEGUN.load(SeqCst)).await.unwrap() < 2 {}
            crate::time::sleep(std::time::Duration::from_millis(20)).await;
            assert_eq!(BEGUN.load(SeqCst), 2);
            drop(closed);
            for lookup in lookups {
                lookup.await.unwrap();
            }
        })
        .unwrap();
    }
}
