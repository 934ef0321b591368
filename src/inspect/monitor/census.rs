//! How much work of each sort a loop holds.

use crate::inspect::register::Entry;
use crate::observe::Kind;

/// The names under which `net` registers a connected socket. The last two are those of `from_std`.
const CONNECTIONS: [&str; 5] =
    ["accepted connection", "connect", "Socket::connect", "TcpStream", "UnixStream"];

#[derive(Default)]
pub(super) struct Census {
    pub tasks: usize,
    pub timers: usize,
    pub connections: usize,
    pub requests: usize,
    pub running_jobs: usize,
}

impl Census {
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut census = Census::default();
        for Entry { origin, is_queued, .. } in entries {
            match origin.kind {
                Kind::Task => census.tasks += 1,
                Kind::Timer => census.timers += 1,
                Kind::Descriptor if CONNECTIONS.contains(&origin.name) => census.connections += 1,
                Kind::Activity if origin.name == "HTTP request" => census.requests += 1,
                Kind::Job if !is_queued => census.running_jobs += 1,
                _ => {}
            }
        }
        census
    }
}
