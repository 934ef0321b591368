//! What one server allows its clients. `Builder` explains each limit.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub max_header_size: usize,
    pub max_body_size: usize,
    pub max_connections: usize,
    pub header_timeout: Duration,
    pub idle_timeout: Duration,
    pub close_timeout: Duration,
    pub half_close: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            max_header_size: 32 << 10,
            max_body_size: 2 << 20,
            max_connections: usize::MAX,
            header_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(75),
            close_timeout: Duration::from_secs(25),
            half_close: true,
        }
    }
}
