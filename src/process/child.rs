//! Starting a child, and its handle.

use super::collect::Collector;
use super::exit::{Process, Reaper, Until};
use super::stdin::ChildStdin;
use crate::error::Context;
use crate::io::awaited::Async;
use crate::messages::LoopId;
use crate::request::{Request, Withdrawal};
use crate::scheduler::current;
use crate::signal::Signal;
use crate::stdio::Input;
use crate::sys::child::{ExitNotice, Pipes};
use crate::{sys, task};
use std::panic::Location;
use std::process::{self, Command, ExitStatus, Output};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{fmt, io};

/// Starts `command`. Each stream that it sets to `Stdio::piped()` is a field of the child.
///
/// ```ignore-windows
/// # // Wine has no `sort`.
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
    /// The loop that started it, and reaps it.
    loop_id: LoopId,
    /// What keeps that loop alive. The reaper owns it, until the child has exited.
    exit_notice: Weak<Async<ExitNotice>>,
    referenced: AtomicBool,
}

impl Child {
    #[track_caller]
    fn adopt(mut child: process::Child) -> io::Result<Self> {
        let (site, pipes) = (Location::caller(), sys::child::take_pipes(&mut child));
        let process = Process::new(child);
        let reaper = Reaper(process.clone());
        let input = |name, pipe| {
            let pipe = Async::named(name, site, pipe)?;
            io::Result::Ok(Input::of_pipe(pipe, Box::new(process.open_output())))
        };
        let watch = || {
            let Pipes { stdin, stdout, stderr } = pipes?;
            let exit_notice = sys::child::exit_notice(process.id())?;
            let exit_notice = Arc::new(Async::named("process::spawn", site, exit_notice)?);
            let stdin = stdin.map(|pipe| Async::named("Child::stdin", site, pipe));
            let child = Child {
                stdin: stdin.transpose()?.map(ChildStdin::new),
                stdout: stdout.map(|pipe| input("Child::stdout", pipe)).transpose()?,
                stderr: stderr.map(|pipe| input("Child::stderr", pipe)).transpose()?,
                process: process.clone(),
                loop_id: current::get().id(),
                exit_notice: Arc::downgrade(&exit_notice),
                referenced: AtomicBool::new(true),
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

    /// Sets whether it keeps the loop alive, from any thread. A request for its end does so
    /// regardless, until that is dropped.
    pub fn set_ref(&self, referenced: bool) {
        self.referenced.store(referenced, Relaxed);
        if let Some(exit_notice) = self.exit_notice.upgrade() {
            exit_notice.set_ref(referenced);
        }
    }

    /// What [`set_ref`](Child::set_ref) was last given. At first it is true.
    pub fn has_ref(&self) -> bool {
        self.referenced.load(Relaxed)
    }

    /// Finishes when it has exited, which may be before its output has been read: Node's `exit`.
    /// The pipes are left as they are.
    ///
    /// Dropping the request leaves nothing behind, so it can be one branch of a select loop.
    #[track_caller]
    pub fn exited(&self) -> Request<ExitStatus> {
        self.watched_process().request("Child::exited", Until::Exit)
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
            task::spawn(Collector::default().read_to_end(Some(unwanted)));
        }
        self.watched_process().request("Child::closed", Until::Close)
    }

    /// Closes `stdin`, and collects the status and all that comes from the pipes still in the handle.
    /// Only memory limits the size: stream the output of a child that may never stop.
    ///
    /// If you cancel the request, or stop awaiting it as a timeout does, the child is killed. If you
    /// drop it without ever asking for its result, the child runs on, and its output is thrown away.
    #[track_caller]
    pub fn output(mut self) -> Request<Output> {
        let (stdout, stderr) = (Collector::keeping(), Collector::keeping());
        let (collectors, notice) = ([stdout.clone(), stderr.clone()], self.exit_notice.clone());
        let process = self.process.clone();
        let (request, completer) = Request::wait("Child::output", move |how| {
            collectors.iter().for_each(|collector| drop(collector.take()));
            if let Some(notice) = notice.upgrade().filter(|_| how == Withdrawal::GivenUp) {
                // This fails only if the child now belongs to another user.
                let _ = process.kill(Signal::KILL);
                notice.set_ref(false);
            }
        });
        // Both at once, or the child could block on the one that we are not reading.
        let stdout = task::spawn(stdout.read_to_end(self.stdout.take()));
        let stderr = task::spawn(stderr.read_to_end(self.stderr.take()));
        let both = async {
            let stdout = stdout.await.map_err(io::Error::other)??;
            io::Result::Ok((stdout, stderr.await.map_err(io::Error::other)??))
        };
        let process = self.watched_process().clone();
        task::spawn(async move {
            match both.await {
                Ok((stdout, stderr)) => process.on_exit(|status| {
                    completer.complete(status.map(|status| Output { status, stdout, stderr }));
                }),
                Err(error) => completer.complete(Err(error)),
            }
        });
        request
    }

    /// The process, for a wait on the running loop. If another loop started the child, that one may
    /// not be running, and would leave the wait unanswered.
    fn watched_process(&self) -> &Arc<Process> {
        if current::is_another_running(self.loop_id) {
            self.process.reap_on_thread();
        }
        &self.process
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("id", &self.id()).finish_non_exhaustive()
    }
}
