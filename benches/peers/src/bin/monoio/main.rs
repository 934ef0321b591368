//! The monoio peer: thread-local tasks without atomics, on io_uring.

#[cfg(target_os = "linux")]
mod linux;

fn main() {
    #[cfg(target_os = "linux")]
    linux::main();
    #[cfg(not(target_os = "linux"))]
    peers::unsupported("io_uring needs Linux");
}
