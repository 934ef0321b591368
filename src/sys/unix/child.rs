//! A child's pipes, and learning that it has exited. `SIGCHLD` is not used: those signals merge, and
//! other code may want them.

use super::fd;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use std::io;
pub(crate) use std::io::{PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::thread;
use std::time::Duration;

/// Our ends of a child's pipes, non-blocking. The child's ends are other files, and stay blocking.
pub(crate) struct Pipes {
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
}

pub(crate) fn take_pipes(child: &mut Child) -> io::Result<Pipes> {
    fn ours<T: From<OwnedFd>>(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<T>> {
        let Some(pipe) = pipe.map(Into::into) else { return Ok(None) };
        fd::set_nonblocking(&pipe)?;
        Ok(Some(pipe.into()))
    }
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    Ok(Pipes { stdin: ours(stdin)?, stdout: ours(stdout)?, stderr: ours(stderr)? })
}

/// Whether the system has all that was written. Here each write goes straight to it.
pub(crate) fn is_flushed(_: &PipeWriter) -> bool {
    true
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
    let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

fn notice_by_thread(pid: u32) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    after_exit(pid, move || drop(writer))?;
    Ok(reader.into())
}

/// Calls `then` on a small thread of its own, once the child `pid` can be reaped.
pub(crate) fn after_exit(pid: u32, then: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let wait = move || {
        wait_for_exit(pid, WaitIdOptions::EXITED);
        then();
    };
    thread::Builder::new()
        .name("phaseloop-child".into())
        .stack_size(128 << 10)
        .spawn(wait)
        .map(drop)
}

/// macOS also returns when the child has only stopped, and does so again for as long as it is stopped.
fn wait_for_exit(pid: u32, events: WaitIdOptions) {
    let Some(pid) = Pid::from_raw(pid as i32) else { return };
    // The call fails only if the child has been reaped already.
    while let Ok(Some(status)) =
        retry_on_intr(|| waitid(WaitId::Pid(pid), events | WaitIdOptions::NOWAIT))
        && !(status.exited() || status.killed() || status.dumped())
    {
        thread::sleep(Duration::from_millis(50));
    }
}

#[cfg(test)]
mod tests {
    use super::fd;
    use rustix::event::PollFlags;
    use std::os::fd::AsFd;
    use std::process::{Command, Stdio};

    #[test]
    fn the_portable_notice_comes_at_exit_and_leaves_the_status() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let notice = super::notice_by_thread(child.id()).unwrap();
        assert!(fd::probe(notice.as_fd(), PollFlags::IN).is_err());
        child.stdin = None;
        fd::wait(notice.as_fd(), PollFlags::IN).unwrap();
        assert!(child.try_wait().unwrap().unwrap().success());
    }

    #[test]
    fn a_child_that_has_only_stopped_is_still_waited_for() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let id = child.id();
        crate::sys::signal::send(id, libc::SIGSTOP).unwrap();
        // With `STOPPED`, every system answers as macOS does without it.
        let events = super::WaitIdOptions::EXITED | super::WaitIdOptions::STOPPED;
        let waiter = std::thread::spawn(move || super::wait_for_exit(id, events));
        std::thread::sleep(std::time::Duration::from_millis(100));
        let has_returned_early = waiter.is_finished();
        child.kill().unwrap();
        waiter.join().unwrap();
        child.wait().unwrap();
        assert!(!has_returned_early);
    }
}
