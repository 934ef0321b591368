//! The same everyday programs on phaseloop and on tokio: channels, time limits, files and axum.

#[cfg(target_os = "linux")]
mod linux;

fn main() {
    #[cfg(target_os = "linux")]
    linux::main();
    #[cfg(not(target_os = "linux"))]
    peers::unsupported("the peers measure on Linux only");
}
