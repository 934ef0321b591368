//! `cluster`, and its example.

#[cfg(all(feature = "http", target_os = "linux"))] // It needs `SO_REUSEPORT` and `SIGTERM`.
mod example;
mod workers;
