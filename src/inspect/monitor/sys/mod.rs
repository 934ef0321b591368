//! Taking stacks. This is all of the monitor that is `unsafe`, or that differs between systems.
//!
//! Every system can walk the caller's own stack. To see another thread's, a port provides:
//!
//! - `Thread`, with `current`, `blocked_in`, `sample_cpu` and `interrupt`
//! - `Sampler`, with `has_stacks` and `take_stacks`
#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod port;

pub(super) use port::{Sampler, Thread};
use std::ops::Range;

/// A deeper stack loses its outermost frames.
pub(super) const MAX_DEPTH: usize = 256;

/// A stack before it has names: its return addresses, innermost first.
pub(super) type Addresses = Vec<usize>;

/// A system call in which a thread waits.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub name: &'static str,
    /// Whether it is a sleep or a wait for a lock, which its callers repeat after a signal.
    pub is_safe_to_interrupt: bool,
}

/// A position on the caller's stack. Stacks grow downwards, so an outer function has a higher one.
pub(super) fn position_of<T>(local: &T) -> usize {
    std::ptr::from_ref(std::hint::black_box(local)).addr()
}

/// The frames of the caller's stack whose positions are in `span`. A frame's position is below those
/// of its own local variables.
pub(super) fn own_stack(span: Range<usize>) -> Addresses {
    let mut addresses = Vec::new();
    walk(|frame| {
        let position = frame.sp().addr();
        addresses.extend(span.contains(&position).then_some(frame.ip().addr()));
        position < span.end && addresses.len() < MAX_DEPTH
    });
    addresses
}

/// Gives `visit` each frame, innermost first, for as long as it returns true.
fn walk(mut visit: impl FnMut(&backtrace::Frame) -> bool) {
    // `backtrace::trace` would take that crate's lock, which is held for as long as debug information
    // is being read. A loop must not wait for that, and a signal handler must not lock at all.
    //
    // SAFETY: the lock is for the symbol tables and for 32-bit Windows' dbghelp. On 64-bit systems,
    // this only calls the system's unwinder, which any number of threads may use at once.
    unsafe {
        backtrace::trace_unsynchronized(|frame| !frame.ip().is_null() && visit(frame));
    }
}
