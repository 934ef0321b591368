//! Starting a child, and its handle.

use super::ChildStdin;
use super::exit::{Process, Reaper, Unclosed};
use crate::error::Context;
use crate::io::{Async, AsyncRead};
use crate::request::Request;
use crate::runtime::CallSite;
use crate::runtime::current;
use crate::signal::Signal;
use crate::stdio::Input;
use crate::{sys, task};
use std::future::poll_fn;
use std::os::fd::{AsFd, OwnedFd};
use std::panic::Location;
use std::pin::Pin;
use std::process::{self, Command, ExitStatus, Output};
use std::sync::{Arc, Weak};
use std::{fmt, io};

/// Starts `command`. Each stream that it sets to `Stdio::piped()` is a field of the child.
///
/// ```
/// use std::process::{Command, Stdio};
///
/// phaseloop::try_run(|| {
///     let mut sort = Command::new("sort");
///     let mut child = phaseloop::process::spawn(sort.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
///     child.stdin.take().unwrap().send("b\na\n");
///     child.stdout.take().unwrap().on_data(|_, bytes| print!("{}", String::from_utf8_lossy(bytes)));
///     child.closed().on_done(|status| println!("{status:?}"));
///     Ok(())
/// })?;
/// # Ok::<(), phaseloop::Error>(())
/// ```
///
/// # Errors
/// If the program cannot be run. The error names it, and no process is left behind.
///
/// # Panics
/// If no loop is running on this thread.
#[track_caller]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // Without a loop, panic before there is a child.
    current::get();
    let child = match command.spawn() {
        Ok(child) => Child::adopt(child),
        Err(error) => Err(error),
    };
    let program = command.get_program().display();
    match command.get_current_dir() {
        // A missing folder and a missing program are the same error.
        Some(folder) => child.or_cannot(format_args!("run '{program}' in '{}'", folder.display())),
        None => child.or_cannot(format_args!("run '{program}'")),
    }
}

/// A child process. It keeps the loop alive until it exits or is unreferenced.
///
/// Dropping this closes the pipes that are still in it, and lets the child run on. It is `Send`.
pub struct Child {
    /// Its standard input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// Its standard output, if that is piped.
    pub stdout: Option<Input>,
    /// Its standard error, if that is piped.
    pub stderr: Option<Input>,
    process: Arc<Process>,
    unclosed: Weak<Unclosed>,
    exit_notice: Weak<Async<OwnedFd>>,
}

impl Child {
    #[track_caller]
    fn adopt(mut child: process::Child) -> io::Result<Self> {
        let place = Location::caller();
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let process = Process::new(child);
        let unclosed = Unclosed::new(process.clone());
        let reaper = Reaper(unclosed.clone());
        let input = |name, fd: OwnedFd| {
            own_pipe(name, place, fd.into()).map(|pipe| Input::of_pipe(pipe, unclosed.clone()))
        };
        let watch = || {
            let exit_notice = sys::child::exit_notice(process.id())?;
            let exit_notice = Arc::new(Async::named("process::spawn", place, exit_notice)?);
            let stdin = stdin.map(|it| own_pipe("Child::stdin", place, OwnedFd::from(it).into()));
            let child = Child {
                stdin: stdin.transpose()?.map(ChildStdin::new),
                stdout: stdout.map(|it| input("Child::stdout", it.into())).transpose()?,
                stderr: stderr.map(|it| input("Child::stderr", it.into())).transpose()?,
                process: process.clone(),
                unclosed: Arc::downgrade(&unclosed),
                exit_notice: Arc::downgrade(&exit_notice),
            };
            io::Result::Ok((child, exit_notice))
        };
        let (child, exit_notice) = watch().inspect_err(|_| drop(process.kill(Signal::KILL)))?;
        task::spawn(reaper.run(exit_notice));
        Ok(child)
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Whether the loop has seen it exit.
    pub fn has_exited(&self) -> bool {
        self.process.has_exited()
    }

    /// Sends it a signal. Once it has exited, this does nothing.
    ///
    /// # Errors
    /// If the signal is invalid, or the child now belongs to another user.
    pub fn kill(&self, signal: Signal) -> io::Result<()> {
        self.process.kill(signal)
    }

    /// Sets whether it keeps the loop alive. A request for its end does so regardless.
    ///
    /// # Panics
    /// If the loop that started it lives on another thread.
    pub fn set_ref(&self, referenced: bool) {
        if let Some(exit_notice) = self.exit_notice.upgrade() {
            exit_notice.set_ref(referenced);
        }
    }

    /// Finishes when it has exited, which may be before its output has been read: Node's `exit`.
    /// The pipes are left as they are.
    #[track_caller]
    pub fn exited(&self) -> Request<ExitStatus> {
        let (request, completer) = Request::pending("Child::exited");
        self.process.tell(completer);
        request
    }

    /// Finishes when it has exited, and its output pipes have been read to the end or dropped:
    /// Node's `close`.
    ///
    /// Pipes that are still in the handle must not hold that up, so take those that you want first.
    /// `stdin` is closed, and what comes from `stdout` and `stderr` is thrown away.
    #[track_caller]
    pub fn closed(&mut self) -> Request<ExitStatus> {
        self.stdin = None;
        for unwanted in [self.stdout.take(), self.stderr.take()].into_iter().flatten() {
            unwanted.on_data(|_, _| ());
        }
        let (request, completer) = Request::pending("Child::closed");
        match self.unclosed.upgrade() {
            Some(unclosed) => unclosed.tell(completer),
            None => self.process.tell(completer),
        }
        request
    }

    /// Closes `stdin`, and collects the status and all that comes from the pipes still in the handle.
    /// Only memory limits the size: stream the output of a child that may never stop.
    #[track_caller]
    pub fn output(mut self) -> Request<Output> {
        let (request, completer) = Request::pending("Child::output");
        // Both at once, or the child could block on the one that we are not reading.
        let stdout = task::spawn(read_to_end(self.stdout.take()));
        let stderr = task::spawn(read_to_end(self.stderr.take()));
        let exited = self.exited();
        let collect = async {
            let stdout = stdout.await.map_err(io::Error::other)??;
            let stderr = stderr.await.map_err(io::Error::other)??;
            Ok(Output { status: exited.await?, stdout, stderr })
        };
        task::spawn(async { completer.complete(collect.await) });
        request
    }
}

/// Our end of a child's pipe. The child's end is another file, and stays blocking.
fn own_pipe<T: AsFd>(name: &'static str, place: CallSite, pipe: T) -> io::Result<Async<T>> {
    sys::fd::set_nonblocking(pipe.as_fd(), true)?;
    Async::named(name, place, pipe)
}

async fn read_to_end(input: Option<Input>) -> io::Result<Vec<u8>> {
    let Some(mut input) = input else { return Ok(Vec::new()) };
    let (mut bytes, mut chunk) = (Vec::new(), vec![0; 16 << 10]);
    loop {
        match poll_fn(|cx| Pin::new(&mut input).poll_read(cx, &mut chunk)).await? {
            0 => return Ok(bytes),
            count => {
                bytes.try_reserve(count)?;
                bytes.extend_from_slice(&chunk[..count]);
            }
        }
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("id", &self.id()).finish_non_exhaustive()
    }
}
