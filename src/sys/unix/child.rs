//! A child's pipes, and learning that it has exited. `SIGCHLD` is not used: those signals merge, and
//! other code may want them.

use super::{checked, fd, uninterrupted};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::process::Child;
use std::thread;

/// Our ends of a child's pipes, non-blocking. The child's ends are other files, and stay blocking.
pub(crate) struct Pipes {
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
}

pub(crate) fn take_pipes(child: &mut Child) -> io::Result<Pipes> {
    fn ours<T: From<OwnedFd>>(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<T>> {
        let Some(pipe) = pipe.map(Into::into) else { return Ok(None) };
        fd::set_nonblocking(pipe.as_fd(), true)?;
        Ok(Some(pipe.into()))
    }
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    Ok(Pipes { stdin: ours(stdin)?, stdout: ours(stdout)?, stderr: ours(stderr)? })
}

/// Turns readable when a child has exited.
pub(crate) type ExitNotice = OwnedFd;

/// The notice leaves the child `pid` unreaped.
pub(crate) fn exit_notice(pid: u32) -> io::Result<ExitNotice> {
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
    use super::fd;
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
