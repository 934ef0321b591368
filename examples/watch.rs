//! Runs a command, and restarts it when anything under a folder changes. Linux only.
//!
//!     cargo run --example watch -- src -- cargo check
//!
//! It restarts after 100 ms without a change, or after 2 s of changes without a break. To end the
//! command, it sends `SIGTERM` to its process group, and `SIGKILL` 2 s later. `SIGINT`, `SIGTERM` or
//! `SIGHUP` ends the command and then this program, with 128 plus the signal's number. The command gets
//! no input from a terminal, and one that writes under the folder restarts itself.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (folder, mut command) = match &arguments[..] {
        [folder, dashes, program, rest @ ..] if dashes == "--" => {
            (folder.as_ref(), linux::command(program, rest))
        }
        _ => {
            eprintln!("usage: watch DIR -- COMMAND...");
            return ExitCode::from(2);
        }
    };
    let ended = phaseloop::block_on(linux::supervise(folder, &mut command));
    match ended.unwrap_or_else(|error| Err(std::io::Error::other(error))) {
        // What a shell reports for a program that this signal ended.
        Ok(signal) => ExitCode::from(128 + signal.as_raw() as u8),
        Err(error) => {
            eprintln!("watch: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("watch: this example needs Linux");
    ExitCode::FAILURE
}

#[cfg(target_os = "linux")]
mod linux {
    use futures_lite::FutureExt;
    use phaseloop::fs::{self, Changes, Depth};
    use phaseloop::process::{self, Child};
    use phaseloop::signal::{self, Signal, Signals};
    use phaseloop::spawn_blocking;
    use phaseloop::time::{sleep, timeout};
    use std::ffi::OsString;
    use std::io::{self, IsTerminal};
    use std::os::unix::process::CommandExt;
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    /// A burst of changes is over after this much quiet,
    const QUIET: Duration = Duration::from_millis(100);
    /// or after this long, so that a file which never rests cannot keep the command from running.
    const LONGEST_BURST: Duration = Duration::from_secs(2);
    /// How long the command has to end itself before it is killed.
    const GRACE: Duration = Duration::from_secs(2);

    /// The command gets a process group of its own, so that what it starts can be ended with it.
    pub fn command(program: &OsString, arguments: &[OsString]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).process_group(0);
        // Outside the terminal's foreground group, a read would stop it.
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        command
    }

    /// Returns the signal that ended it.
    pub async fn supervise(folder: &Path, command: &mut Command) -> io::Result<Signal> {
        let mut signals = signal::listen([Signal::INT, Signal::TERM, Signal::HUP])?;
        let mut changes = fs::changes(folder, Depth::Recursive)?;
        let mut child = Some(start(command)?);
        loop {
            let interruption = unless_signalled(&mut signals, change(&mut changes)).await;
            if let Some(child) = child {
                stop(&child).await?;
            }
            if let Some(signal) = interruption? {
                return Ok(signal);
            }
            if let Some(signal) = unless_signalled(&mut signals, quiet(&mut changes)).await? {
                return Ok(signal);
            }
            // The program may be the very thing that is being rebuilt, so the next change tries again.
            child = start(command).inspect_err(|error| eprintln!("watch: {error}")).ok();
        }
    }

    async fn unless_signalled(
        signals: &mut Signals,
        work: impl Future<Output = io::Result<()>>,
    ) -> io::Result<Option<Signal>> {
        async { signals.recv().await.map(Some) }.or(async { work.await.map(|()| None) }).await
    }

    /// Fails only when the folder has gone.
    async fn change(changes: &mut Changes) -> io::Result<()> {
        loop {
            match changes.recv().await {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    eprintln!("watch: {error}")
                }
                result => return result.map(drop),
            }
        }
    }

    async fn quiet(changes: &mut Changes) -> io::Result<()> {
        let burst = async {
            while let Ok(change) = timeout(QUIET, change(changes)).await {
                change?;
            }
            Ok(())
        };
        timeout(LONGEST_BURST, burst).await.unwrap_or(Ok(()))
    }

    fn start(command: &mut Command) -> io::Result<Child> {
        let child = process::spawn(command)?;
        child.exited().on_done(|status| {
            if let Ok(Some(code @ 1..)) = status.map(|status| status.code()) {
                eprintln!("watch: the command failed with exit code {code}");
            }
        });
        Ok(child)
    }

    /// Ends the child's whole group. If the child ended by itself, its id may be another's by now.
    async fn stop(child: &Child) -> io::Result<()> {
        if child.has_exited() {
            return Ok(());
        }
        let group = child.id();
        let _ = process::kill_group(group, Signal::TERM);
        let all_gone = async {
            let _ = child.exited().await;
            while let Ok(true) = spawn_blocking(move || has_living_member(group)).await {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(GRACE, all_gone).await.is_err() {
            let _ = process::kill_group(group, Signal::KILL);
            // It may have left its group.
            child.kill(Signal::KILL)?;
        }
        child.exited().await.map(drop)
    }

    /// Signal 0 would count zombies too, and a container's first process may never reap them.
    fn has_living_member(group: u32) -> bool {
        let group = group.to_string();
        std::fs::read_dir("/proc").into_iter().flatten().flatten().any(|process| {
            // The line is "id (name) state parent group ...".
            let stat = std::fs::read(process.path().join("stat")).unwrap_or_default();
            let stat = String::from_utf8_lossy(&stat);
            let fields: Vec<_> = stat.rsplit(')').next().unwrap_or("").split_whitespace().collect();
            matches!(fields[..], [state, _, its_group, ..] if state != "Z" && its_group == group)
        })
    }
}
