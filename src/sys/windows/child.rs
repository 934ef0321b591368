//! A child's pipes, and learning that it has exited. Each takes a thread.

use super::notice::Notice;
use super::process::Process;
pub(crate) use super::thread_writer::ThreadWriter as PipeWriter;
pub(crate) use crate::sys::thread_reader::ThreadReader as PipeReader;
use std::process::Child;
use std::{io, thread};

/// Our ends of a child's pipes, non-blocking.
pub(crate) struct Pipes {
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
}

pub(crate) fn take_pipes(child: &mut Child) -> io::Result<Pipes> {
    Ok(Pipes {
        stdin: child.stdin.take().map(PipeWriter::new).transpose()?,
        stdout: child.stdout.take().map(PipeReader::new).transpose()?,
        stderr: child.stderr.take().map(PipeReader::new).transpose()?,
    })
}

/// Whether the system has all that was written, so that a flush has nothing to wait for.
pub(crate) fn is_flushed(pipe: &PipeWriter) -> bool {
    pipe.is_flushed()
}

/// Turns readable when a child has exited.
pub(crate) type ExitNotice = Notice;

pub(crate) fn exit_notice(pid: u32) -> io::Result<ExitNotice> {
    let notice = Notice::new()?;
    let theirs = notice.clone();
    after_exit(pid, move || theirs.raise()).map(|()| notice)
}

/// Calls `then` on a small thread of its own, once the child `pid` has exited.
pub(crate) fn after_exit(pid: u32, then: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let process = Process::to_wait_for(pid)?;
    let wait = move || {
        process.wait();
        then();
    };
    thread::Builder::new()
        .name("phaseloop-child".into())
        .stack_size(128 << 10)
        .spawn(wait)
        .map(drop)
}
