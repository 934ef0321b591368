//! The console's events, as signals.
//!
//! Windows calls a console handler on a new thread, so unlike a Unix handler it may take a lock. If it
//! says that it has not handled the event, Windows tries the handler before it, and at last ends the
//! process.

use super::notice::Notice;
use super::process::{Process, not_found};
use super::{checked, lock};
use std::collections::BTreeSet;
use std::io;
use std::sync::{LazyLock, Mutex};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT};
use windows_sys::Win32::System::Console::{CTRL_CLOSE_EVENT, CTRL_SHUTDOWN_EVENT};
use windows_sys::Win32::System::Console::{GenerateConsoleCtrlEvent, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

// The numbers of the C runtime. It has no `SIGKILL`, which has Unix's number.
pub(crate) const SIGINT: i32 = 2;
pub(crate) const SIGKILL: i32 = 9;
pub(crate) const SIGTERM: i32 = 15;
pub(crate) const SIGBREAK: i32 = 21;

struct Signals {
    listened_for: BTreeSet<i32>,
    /// Each signal with its count, in order of first arrival.
    caught: Vec<(i32, u32)>,
}

static SIGNALS: Mutex<Signals> =
    Mutex::new(Signals { listened_for: BTreeSet::new(), caught: Vec::new() });

static NOTICE: LazyLock<Notice> = LazyLock::new(Notice::default);

/// The usual name of a signal.
pub(crate) fn name(signal: i32) -> Option<&'static str> {
    Some(match signal {
        SIGBREAK => "SIGBREAK",
        SIGINT => "SIGINT",
        SIGKILL => "SIGKILL",
        SIGTERM => "SIGTERM",
        _ => return None,
    })
}

/// Turns readable when [`take_caught`] has something to tell.
pub(crate) type Notifier = Notice;

pub(crate) fn notifier() -> io::Result<Notifier> {
    Ok(NOTICE.clone())
}

/// The signals caught since the last call, each with its count, in order of first arrival.
pub(crate) fn take_caught() -> Vec<(i32, u32)> {
    std::mem::take(&mut lock(&SIGNALS).caught)
}

/// The handler is installed once, and stays. It passes on what nobody listens for.
pub(crate) fn catch(signal: i32) -> io::Result<()> {
    static IS_INSTALLED: Mutex<bool> = Mutex::new(false);
    if ![SIGINT, SIGTERM, SIGBREAK].contains(&signal) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it cannot be caught"));
    }
    let mut is_installed = lock(&IS_INSTALLED);
    if !*is_installed {
        // SAFETY: the handler has the signature that Windows calls, and lasts as long as the process.
        checked(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })?;
        *is_installed = true;
    }
    lock(&SIGNALS).listened_for.insert(signal);
    Ok(())
}

/// The last listener has gone.
pub(crate) fn release(signal: i32) {
    lock(&SIGNALS).listened_for.remove(&signal);
}

extern "system" fn handle(event: u32) -> BOOL {
    let signal = match event {
        CTRL_C_EVENT => SIGINT,
        CTRL_BREAK_EVENT => SIGBREAK,
        // Only a service is told of a shutdown.
        CTRL_CLOSE_EVENT | CTRL_SHUTDOWN_EVENT => SIGTERM,
        _ => return 0,
    };
    if !note(signal) {
        return 0;
    }
    // After these events the process ends as soon as the handler returns. So it does not, and the
    // program has the few seconds that Windows allows.
    if signal == SIGTERM {
        loop {
            std::thread::park();
        }
    }
    1
}

/// Returns whether anyone listens for it.
fn note(signal: i32) -> bool {
    let mut signals = lock(&SIGNALS);
    if !signals.listened_for.contains(&signal) {
        return false;
    }
    match signals.caught.iter_mut().find(|(caught, _)| *caught == signal) {
        Some((_, count)) => *count = count.saturating_add(1),
        None => signals.caught.push((signal, 1)),
    }
    drop(signals);
    NOTICE.raise();
    true
}

/// Windows cannot send an event to one process. It can only end it.
pub(crate) fn send(process: u32, signal: i32) -> io::Result<()> {
    let process = checked_id(process)?;
    match signal {
        0 if Process::to_wait_for(process)?.has_exited() => Err(not_found()),
        0 => Ok(()),
        SIGKILL | SIGTERM => Process::terminate(process),
        _ => Err(unsupported("on Windows, a process can be sent only SIGKILL and SIGTERM")),
    }
}

/// Sends Ctrl-Break to those members of a process group that share our console.
pub(crate) fn send_to_group(group: u32, signal: i32) -> io::Result<()> {
    let group = checked_id(group)?;
    if signal != SIGBREAK {
        return Err(unsupported("on Windows, a group can be sent only SIGBREAK"));
    }
    // SAFETY: the call takes no pointer.
    checked(unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) })
}

/// Group 0 means every process of the console.
fn checked_id(id: u32) -> io::Result<u32> {
    let id = Some(id).filter(|id| (1..=i32::MAX as u32).contains(id));
    id.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "the id is out of range"))
}

fn unsupported(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, message)
}

#[cfg(test)]
mod tests {
    use crate::signal::{self, Signal};

    /// Wine cannot send Ctrl-Break, so this calls the handler as Windows would.
    #[test]
    fn ctrl_break_is_handled_while_it_has_a_listener() {
        let press =
            || std::thread::spawn(|| super::handle(super::CTRL_BREAK_EVENT)).join().unwrap();
        let mut signals = signal::listen([Signal::BREAK]).unwrap();
        assert_eq!(press(), 1);
        assert_eq!(crate::block_on(signals.recv()).unwrap().unwrap(), Signal::BREAK);
        drop(signals);
        assert_eq!(press(), 0);
    }
}
