//! The signal handler, and the pipe by which it wakes the loops.
//!
//! A handler may interrupt any code, so it takes no lock and allocates nothing. It counts the signal,
//! and writes its number to the pipe if the count was zero. The pipe then never fills.
//!
//! # Sharing a signal with other libraries
//! A process has one handler for each signal, so libraries share it by chaining: each handler calls
//! the one that it replaced. tokio and signal-hook do that, and so do we. Two rules follow.
//!
//! - We take our handler out only while it is the installed one. If another library has put its own
//!   on top, ours stays in that library's chain.
//! - We cannot tell whether the handler on top does call ours, so a new listener installs ours again.
//!   If that were the same function, the chain could lead back to itself. So each installation is a
//!   *layer*, with a function of its own, and only the top layer counts the signal.

use super::{checked, fd};
pub(crate) use libc::{SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE};
pub(crate) use libc::{SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};
use libc::{c_int, c_void, sighandler_t, siginfo_t};
use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{mem, ptr};

/// Above every signal's number.
const LIMIT: usize = 129;

/// A handler that returns from one of these would only meet the same fault again.
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// One handler for each layer. It takes eight other libraries on one signal to use them up.
static HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];

/// What the handler needs to know of one signal.
struct Shared {
    count: AtomicU32,
    has_listeners: AtomicBool,
    top_layer: AtomicUsize,
    /// For each layer, the action that it replaced.
    replaced: [Replaced; HANDLERS.len()],
}

/// The address of a handler, in the field for its signature. `plain` may also be `SIG_IGN`.
/// Unused fields hold `SIG_DFL`.
struct Replaced {
    plain: AtomicUsize,
    with_info: AtomicUsize,
}

static SIGNALS: [Shared; LIMIT] = [const {
    Shared {
        count: AtomicU32::new(0),
        has_listeners: AtomicBool::new(false),
        top_layer: AtomicUsize::new(0),
        replaced: [const { Replaced { plain: AtomicUsize::new(0), with_info: AtomicUsize::new(0) } };
            HANDLERS.len()],
    }
}; LIMIT];

/// For each signal, the whole actions that its layers replaced, to be put back.
static LAYERS: Mutex<BTreeMap<c_int, Vec<libc::sigaction>>> = Mutex::new(BTreeMap::new());

/// Never closed, since a handler may be about to write to it on another thread.
static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

/// The usual name of a signal.
pub(crate) fn name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        SIGALRM => "SIGALRM",
        SIGCHLD => "SIGCHLD",
        SIGCONT => "SIGCONT",
        SIGHUP => "SIGHUP",
        SIGINT => "SIGINT",
        SIGKILL => "SIGKILL",
        SIGPIPE => "SIGPIPE",
        SIGQUIT => "SIGQUIT",
        SIGSTOP => "SIGSTOP",
        SIGTERM => "SIGTERM",
        SIGTSTP => "SIGTSTP",
        SIGUSR1 => "SIGUSR1",
        SIGUSR2 => "SIGUSR2",
        SIGWINCH => "SIGWINCH",
        _ => return None,
    })
}

/// Turns readable when [`take_caught`] has something to tell.
pub(crate) type Notifier = PipeReader;

pub(crate) fn notifier() -> io::Result<Notifier> {
    if let Some((reader, _)) = PIPE.get() {
        return reader.try_clone();
    }
    let (reader, writer) = io::pipe()?;
    fd::set_nonblocking(&reader)?;
    fd::set_nonblocking(&writer)?;
    PIPE.get_or_init(|| (reader, writer)).0.try_clone()
}

/// The signals caught since the last call, each with its count, in order of first arrival.
pub(crate) fn take_caught() -> Vec<(c_int, u32)> {
    let mut numbers = Vec::new();
    if let Some(mut reader) = PIPE.get().map(|(reader, _)| reader) {
        // This always ends in `WouldBlock`, and keeps what it has read.
        let _ = reader.read_to_end(&mut numbers);
    }
    let take = |number: u8| (number.into(), SIGNALS[usize::from(number)].count.swap(0, SeqCst));
    numbers.into_iter().map(take).collect()
}

/// Makes sure that our handler is the installed one. A [`notifier`] must have been made first.
pub(crate) fn catch(signal: c_int) -> io::Result<()> {
    let uncatchable = || io::Error::new(io::ErrorKind::InvalidInput, "it cannot be caught");
    let shared = SIGNALS.get(signal as usize).filter(|_| !FAULTS.contains(&signal));
    let shared = shared.ok_or_else(uncatchable)?;
    let mut layers = LAYERS.lock().unwrap_or_else(PoisonError::into_inner);
    let current = installed(signal).map_err(|_| uncatchable())?;
    let layers = layers.entry(signal).or_default();
    shared.has_listeners.store(true, SeqCst);

    if let Some(layer) = layer_of(&current) {
        shared.top_layer.store(layer, SeqCst);
        return Ok(());
    }
    // A layer is free again if what it replaced is back, or if there is no chain at all.
    let replaced_before = layers.iter().position(|it| it.sa_sigaction == current.sa_sigaction);
    let layer =
        if is_function(current.sa_sigaction) { replaced_before.unwrap_or(layers.len()) } else { 0 };
    let handler = HANDLERS.get(layer);
    let handler = handler.ok_or_else(|| io::Error::other("too many libraries handle it"))?;
    shared.replaced[layer].set(&current);
    let mut ours = current;
    ours.sa_sigaction = *handler as sighandler_t;
    ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | current.sa_flags & libc::SA_ONSTACK;
    install(signal, &ours).map_err(|_| uncatchable())?;
    shared.top_layer.store(layer, SeqCst);
    layers.truncate(layer);
    layers.push(current);
    Ok(())
}

/// The last listener has gone: puts back what our handler replaced, unless another is on top of it.
pub(crate) fn release(signal: c_int) {
    let layers = LAYERS.lock().unwrap_or_else(PoisonError::into_inner);
    let layer = installed(signal).ok().and_then(|current| layer_of(&current));
    if let Some(replaced) = layer.and_then(|layer| layers.get(&signal)?.get(layer)) {
        // The system gave us this action for this signal, so it cannot refuse it.
        let _ = install(signal, replaced);
    }
    SIGNALS[signal as usize].has_listeners.store(false, SeqCst);
}

/// Sends a signal to one process.
pub(crate) fn send(process: u32, signal: c_int) -> io::Result<()> {
    kill(checked_id(process, 1)?, signal)
}

/// Sends a signal to every member of a process group.
pub(crate) fn send_to_group(group: u32, signal: c_int) -> io::Result<()> {
    kill(-checked_id(group, 2)?, signal)
}

/// To `kill`, 0 means our own group, and -1 every process.
fn checked_id(id: u32, lowest: libc::pid_t) -> io::Result<libc::pid_t> {
    let id = libc::pid_t::try_from(id).ok().filter(|&id| id >= lowest);
    id.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the id is out of range"))
}

fn kill(target: libc::pid_t, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::kill(target, signal) }).map(drop)
}

fn installed(signal: c_int) -> io::Result<libc::sigaction> {
    // SAFETY: a `sigaction` is plain data, for which all zeros is valid.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to one `sigaction`, and a null new action changes nothing.
    checked(unsafe { libc::sigaction(signal, ptr::null(), &raw mut action) })?;
    Ok(action)
}

fn install(signal: c_int, action: &libc::sigaction) -> io::Result<()> {
    // SAFETY: the action is the default, one that the system gave us, or one of `HANDLERS`, which do
    // only what a handler may.
    checked(unsafe { libc::sigaction(signal, action, ptr::null_mut()) }).map(drop)
}

fn layer_of(action: &libc::sigaction) -> Option<usize> {
    HANDLERS.iter().position(|&handler| handler as sighandler_t == action.sa_sigaction)
}

fn is_function(handler: sighandler_t) -> bool {
    handler != libc::SIG_DFL && handler != libc::SIG_IGN
}

impl Replaced {
    fn set(&self, action: &libc::sigaction) {
        let takes_info = action.sa_flags & libc::SA_SIGINFO != 0;
        let (used, unused) = if takes_info {
            (&self.with_info, &self.plain)
        } else {
            (&self.plain, &self.with_info)
        };
        unused.store(libc::SIG_DFL, SeqCst);
        used.store(action.sa_sigaction, SeqCst);
    }

    fn is_default(&self) -> bool {
        [&self.plain, &self.with_info].iter().all(|it| it.load(SeqCst) == libc::SIG_DFL)
    }
}

extern "C" fn handle<const LAYER: usize>(signal: c_int, info: *mut siginfo_t, state: *mut c_void) {
    let Some(shared) = SIGNALS.get(signal as usize) else { return };
    let replaced = &shared.replaced[LAYER];
    if !shared.has_listeners.load(SeqCst) {
        if replaced.is_default() {
            take_default_action(signal, LAYER);
        }
    } else if LAYER >= shared.top_layer.load(SeqCst)
        && let Some((_, writer)) = PIPE.get()
        && shared.count.fetch_add(1, SeqCst) == 0
    {
        // The pipe is not full and has a reader, so this succeeds and leaves `errno` as it was.
        let _ = fd::write(writer.as_fd(), &[signal as u8]);
    }

    let (plain, with_info) = (replaced.plain.load(SeqCst), replaced.with_info.load(SeqCst));
    if is_function(with_info) {
        // SAFETY: this was the signal's handler with `SA_SIGINFO`, which gives it this signature.
        unsafe { mem::transmute::<sighandler_t, Handler>(with_info)(signal, info, state) };
    } else if is_function(plain) {
        // SAFETY: this was the signal's handler without `SA_SIGINFO`, which gives it this signature.
        unsafe { mem::transmute::<sighandler_t, extern "C" fn(c_int)>(plain)(signal) };
    }
}

/// A library that leaves may put our handler back after our last listener has gone. Nobody handles
/// the signal then, so it must act as if no handler had ever been installed.
fn take_default_action(signal: c_int, layer: usize) {
    if let Ok(mut action) = installed(signal)
        && layer_of(&action) == Some(layer)
    {
        (action.sa_sigaction, action.sa_flags) = (libc::SIG_DFL, 0);
        let _ = install(signal, &action);
        // SAFETY: the call takes no pointer. The signal arrives when this handler has returned.
        unsafe { libc::raise(signal) };
    }
}
