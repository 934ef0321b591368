//! The signal handler, and the pipe by which it wakes the loops.
//!
//! A handler may interrupt any code, so it takes no lock and allocates nothing. It counts the signal,
//! and writes its number if the count was zero. The pipe then never fills, and no signal is lost.

use super::{checked, fd};
use libc::c_int;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Above every signal's number.
const LIMIT: usize = 129;

static COUNTS: [AtomicU32; LIMIT] = [const { AtomicU32::new(0) }; LIMIT];

/// Never closed, since a handler may be about to write to it on another thread.
static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

/// What a signal did before we caught it.
pub(crate) struct Disposition(libc::sigaction);

/// A new descriptor that turns readable when [`take_caught`] has something to tell.
pub(crate) fn bell() -> io::Result<PipeReader> {
    if let Some((reader, _)) = PIPE.get() {
        return reader.try_clone();
    }
    let (reader, writer) = io::pipe()?;
    fd::set_nonblocking(reader.as_fd(), true)?;
    fd::set_nonblocking(writer.as_fd(), true)?;
    PIPE.get_or_init(|| (reader, writer)).0.try_clone()
}

/// The signals caught since the last call, each with its count, in order of first arrival.
pub(crate) fn take_caught() -> Vec<(c_int, u32)> {
    let mut numbers = Vec::new();
    if let Some(mut reader) = PIPE.get().map(|(reader, _)| reader) {
        // This always ends in `WouldBlock`, and keeps what it has read.
        let _ = reader.read_to_end(&mut numbers);
    }
    let take = |number: u8| (number.into(), COUNTS[usize::from(number)].swap(0, Ordering::SeqCst));
    numbers.into_iter().map(take).collect()
}

/// Installs our handler. A [`bell`] must have been made first.
pub(crate) fn catch(signal: c_int) -> io::Result<Disposition> {
    // SAFETY: a `sigaction` is plain data, and all zeros is the default action with an empty mask.
    let [mut ours, mut earlier]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    ours.sa_sigaction = handle as extern "C" fn(c_int) as libc::sighandler_t;
    ours.sa_flags = libc::SA_RESTART;
    // SAFETY: both pointers are valid, and `handle` does only what a handler may.
    checked(unsafe { libc::sigaction(signal, &raw const ours, &raw mut earlier) })?;
    Ok(Disposition(earlier))
}

pub(crate) fn restore(signal: c_int, earlier: &Disposition) {
    // SAFETY: the action is one that the system gave us. It took this signal then, so this cannot fail.
    unsafe { libc::sigaction(signal, &raw const earlier.0, std::ptr::null_mut()) };
}

/// A negative `target` is a process group.
pub(crate) fn send(target: libc::pid_t, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::kill(target, signal) }).map(drop)
}

extern "C" fn handle(signal: c_int) {
    let (Some(count), Some((_, writer))) = (COUNTS.get(signal as usize), PIPE.get()) else {
        return;
    };
    if count.fetch_add(1, Ordering::SeqCst) == 0 {
        // The pipe has room and a reader, so this succeeds and leaves `errno` as it was.
        let _ = fd::write(writer.as_fd(), &[signal as u8]);
    }
}
