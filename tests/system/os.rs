//! What these tests need of the system, and `std` does not offer.
#![allow(unsafe_code)]

use phaseloop::signal::Signal;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

/// Bytes in which a lost, doubled or misplaced chunk shows.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length + 8);
    for word in 0..length.div_ceil(8) as u64 {
        bytes.extend_from_slice(&word.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}

pub fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

pub fn make_fifo(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// The handler has run when this returns.
pub fn raise(signal: Signal) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::raise(signal.as_raw()) }, 0);
}

pub fn signal_thread(thread: libc::pid_t, signal: Signal) {
    // SAFETY: the call takes no pointer.
    let sent = unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, signal.as_raw()) };
    assert_eq!(sent, 0);
}

pub fn thread_id() -> libc::pid_t {
    // SAFETY: the call takes no pointer.
    unsafe { libc::gettid() }
}

pub fn ignore(signal: Signal) {
    // SAFETY: no handler is installed.
    assert_ne!(unsafe { libc::signal(signal.as_raw(), libc::SIG_IGN) }, libc::SIG_ERR);
}

pub fn replace_stdin(with: impl AsFd) {
    // SAFETY: descriptor 0 stays open, so its users are unharmed.
    assert_eq!(unsafe { libc::dup2(with.as_fd().as_raw_fd(), 0) }, 0);
}

pub fn is_nonblocking(fd: impl AsFd) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), libc::F_GETFL) & libc::O_NONBLOCK != 0 }
}

pub fn make_nonblocking(fd: impl AsFd) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) }, 0);
}

/// A pseudo-terminal: the side of the user at the keyboard, and the side of the program.
pub fn terminal() -> (File, File) {
    let mut options = File::options();
    let user =
        options.read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: the calls take no pointer, and the second makes a descriptor that nothing else owns.
    unsafe {
        assert_eq!(libc::unlockpt(user.as_raw_fd()), 0);
        let program = libc::ioctl(user.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(program >= 0);
        (user, File::from_raw_fd(program))
    }
}

/// A line of `/proc/ID/status`, if the process or thread exists.
pub fn status_of(id: impl std::fmt::Display, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    line.map(|line| line.trim().to_owned())
}

/// A zombie is not running.
pub fn is_running(id: u32) -> bool {
    status_of(id, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}
