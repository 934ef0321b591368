//! What these tests need of the system, and `std` does not offer.
#![allow(unsafe_code)]

use phaseloop::signal::Signal;
use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
pub use support::noise;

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

pub fn replace_output(number: libc::c_int, with: impl AsFd) {
    // SAFETY: the descriptor stays open, so its users are unharmed.
    assert_eq!(unsafe { libc::dup2(with.as_fd().as_raw_fd(), number) }, number);
}

pub fn evict_from_cache(file: &File) {
    // SAFETY: the call takes no pointer.
    let status = unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    assert_eq!(status, 0);
}

/// Swaps two names in one step.
pub fn exchange(first: &Path, second: &Path) {
    let [first, second] = [first, second].map(|it| CString::new(it.to_str().unwrap()).unwrap());
    let (here, how) = (libc::AT_FDCWD, libc::RENAME_EXCHANGE);
    // SAFETY: both paths are C strings that outlive the call.
    assert_eq!(unsafe { libc::renameat2(here, first.as_ptr(), here, second.as_ptr(), how) }, 0);
}

/// A library that handles a signal as tokio does: it calls the handler that it replaced.
pub mod other_library {
    use libc::{c_int, c_void, siginfo_t};
    use phaseloop::signal::Signal;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    static HEARD: AtomicUsize = AtomicUsize::new(0);
    static REPLACED: OnceLock<libc::sigaction> = OnceLock::new();

    extern "C" fn handle(signal: c_int, info: *mut siginfo_t, state: *mut c_void) {
        HEARD.fetch_add(1, SeqCst);
        if let Some(replaced) = REPLACED.get().filter(|it| it.sa_flags & libc::SA_SIGINFO != 0) {
            // SAFETY: `SA_SIGINFO` gives the handler this signature.
            unsafe {
                std::mem::transmute::<usize, Handler>(replaced.sa_sigaction)(signal, info, state)
            }
        }
    }

    pub fn install(signal: Signal) {
        // SAFETY: zeros are a valid `sigaction`, the pointers are valid, and the handler takes no lock.
        unsafe {
            let [mut ours, mut replaced]: [libc::sigaction; 2] = std::mem::zeroed();
            (ours.sa_sigaction, ours.sa_flags) = (handle as Handler as usize, libc::SA_SIGINFO);
            assert_eq!(libc::sigaction(signal.as_raw(), &raw const ours, &raw mut replaced), 0);
            assert!(REPLACED.set(replaced).is_ok());
        }
    }

    pub fn uninstall(signal: Signal) {
        // SAFETY: the action is one that the system gave us.
        unsafe { libc::sigaction(signal.as_raw(), REPLACED.get().unwrap(), std::ptr::null_mut()) };
    }

    pub fn heard() -> usize {
        HEARD.load(SeqCst)
    }
}
