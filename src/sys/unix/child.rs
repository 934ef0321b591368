//! Learning that a child has exited, without `SIGCHLD`: those merge, and other code may want them.

use super::{checked, uninterrupted};
use std::os::fd::OwnedFd;
use std::{io, thread};

/// A descriptor that turns readable when the child `pid` has exited. The child is not reaped.
pub(crate) fn exit_notice(pid: u32) -> io::Result<OwnedFd> {
    // Kernels before 5.3, and some sandboxes, have no pidfd.
    #[cfg(target_os = "linux")]
    if let Ok(pidfd) = pidfd(pid) {
        return Ok(pidfd);
    }
    notice_by_thread(pid)
}

#[cfg(target_os = "linux")]
fn pidfd(pid: u32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes no pointer.
    let fd = checked(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) } as libc::c_int)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) })
}

fn notice_by_thread(pid: u32) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    after_exit(pid, move || drop(writer))?;
    Ok(reader.into())
}

/// Calls `then` on a small thread of its own, once the child `pid` can be reaped.
pub(crate) fn after_exit(pid: u32, then: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let wait = move || {
        let mut info = std::mem::MaybeUninit::uninit();
        let flags = libc::WEXITED | libc::WNOWAIT;
        // SAFETY: the pointer is to room for one `siginfo_t`.
        let wait = || checked(unsafe { libc::waitid(libc::P_PID, pid, info.as_mut_ptr(), flags) });
        // It fails only if the child has been reaped already.
        let _ = uninterrupted(wait);
        then();
    };
    thread::Builder::new()
        .name("phaseloop-child".into())
        .stack_size(128 << 10)
        .spawn(wait)
        .map(drop)
}

#[cfg(test)]
mod tests {
    use crate::sys::fd;
    use std::os::fd::AsFd;
    use std::process::{Command, Stdio};

    #[test]
    fn the_portable_notice_comes_at_exit_and_leaves_the_status() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let notice = super::notice_by_thread(child.id()).unwrap();
        assert!(fd::probe(notice.as_fd(), libc::POLLIN).is_err());
        child.stdin = None;
        fd::wait(notice.as_fd(), libc::POLLIN).unwrap();
        assert!(child.try_wait().unwrap().unwrap().success());
    }
}
