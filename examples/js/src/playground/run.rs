//! One run of a script, as a child process in a folder of its own.

use futures_lite::AsyncReadExt;
use futures_lite::future::try_zip;
use phaseloop::process::{self, Child};
use phaseloop::signal::Signal;
use phaseloop::stdio::Input;
use phaseloop::{fs, time};
use serde::{Deserialize, Serialize};
use std::path::{MAIN_SEPARATOR, Path};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

pub const MOST_CODE_BYTES: usize = 256 << 10;

/// The child keeps these three itself, so that it can still write its trace and say why it stopped.
const TIMEOUT: Duration = Duration::from_secs(5);
const MOST_CALLBACKS: u32 = 20_000;
const MOST_HEAP_MIB: u32 = 256;

/// A child that is still there after this long is stuck in a call that cannot be interrupted.
const KILL_AFTER: Duration = Duration::from_secs(20);

/// How much of the start of each stream is kept, and how much of its end.
const HEAD_BYTES: usize = 128 << 10;
const TAIL_BYTES: usize = 4 << 10;

/// A full recorder stays well below this.
const MOST_TRACE_BYTES: u64 = 128 << 20;

const TRACE_FILE: &str = "trace.html";

/// What the page asks for. The child checks the options, as it would on a command line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub code: String,
    profile: String,
    wants: Wants,
    /// As `--page`, and a list for `--click`.
    page: Option<String>,
    #[serde(default)]
    clicks: Vec<String>,
    /// One of the explorer's schedules, to replay.
    schedule: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Wants {
    Output,
    Trace,
    Orders,
}

#[derive(Serialize)]
pub struct Ran {
    /// `None` if a signal ended the child.
    code: Option<i32>,
    out: String,
    errors: String,
    /// The viewer's HTML.
    trace: Option<String>,
}

/// Kills a child that nobody waits for any more.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill(Signal::KILL);
    }
}

impl Job {
    pub async fn run(self) -> io::Result<Ran> {
        let folder = tempfile::Builder::new().prefix("phaseloop-playground-").tempdir()?;
        let is_page = self
            .code
            .trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}')
            .starts_with('<');
        let script = if is_page { "page.html" } else { "script.js" };
        let mut command = self.command(script)?;
        fs::write(folder.path().join(script), self.code).await?;

        let mut child = KillOnDrop(process::spawn(command.current_dir(&folder))?);
        let streams = try_zip(excerpt(child.0.stdout.take()), excerpt(child.0.stderr.take()));
        let ended =
            time::timeout(KILL_AFTER, try_zip(streams, child.0.exited().into_future())).await;
        let Ok(ended) = ended else {
            let errors = format!(
                "The script was still blocked after {} s, and was killed.",
                KILL_AFTER.as_secs()
            );
            return Ok(Ran { code: None, out: String::new(), errors, trace: None });
        };
        let ((out, errors), status) = ended?;
        let trace =
            if self.wants == Wants::Trace { read_trace(folder.path()).await? } else { None };
        // The folder's random name would crowd each error, and make equal outputs differ.
        let prefix = format!("{}{MAIN_SEPARATOR}", folder.path().display());
        let tidy = |text: String| text.replace(&prefix, "");
        Ok(Ran {
            code: status.code(),
            out: tidy(out),
            errors: tidy(errors),
            trace: trace.map(tidy),
        })
    }

    /// Each value is joined to its option by `=`, so none can be read as an option itself.
    fn command(&self, script: &str) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.args([
            format!("--profile={}", self.profile),
            format!("--timeout={}", TIMEOUT.as_secs()),
            format!("--max-callbacks={MOST_CALLBACKS}"),
            format!("--max-heap={MOST_HEAP_MIB}"),
        ]);
        command.args(self.page.iter().map(|page| format!("--page={page}")));
        command.args(self.clicks.iter().map(|class| format!("--click={class}")));
        match (self.wants, &self.schedule) {
            (Wants::Orders, _) => {
                let budget = format!("--budget-seconds={}", TIMEOUT.as_secs());
                command.args(["--explore", "--schedules", &budget])
            }
            (_, Some(schedule)) => command.arg(format!("--replay={schedule}")),
            (_, None) => command.arg("--virtual-clock"),
        };
        command.args((self.wants == Wants::Trace).then(|| format!("--trace={TRACE_FILE}")));
        command.arg(script).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }
}

/// Reads a stream to its end. Of a long one it keeps the start, and the end, where an error is.
async fn excerpt(stream: Option<Input>) -> io::Result<String> {
    let Some(mut stream) = stream else { return Ok(String::new()) };
    let (mut kept, mut chunk, mut left_out) = (Vec::new(), vec![0; 64 << 10], 0);
    while let count @ 1.. = stream.read(&mut chunk).await? {
        kept.extend_from_slice(&chunk[..count]);
        if kept.len() > HEAD_BYTES + TAIL_BYTES {
            left_out += kept.drain(HEAD_BYTES..kept.len() - TAIL_BYTES).len();
        }
    }
    if left_out > 0 {
        kept.splice(
            HEAD_BYTES..HEAD_BYTES,
            format!("\n[{left_out} bytes are left out]\n").into_bytes(),
        );
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

/// There is no trace if the child refused its options or its script.
async fn read_trace(folder: &Path) -> io::Result<Option<String>> {
    let path = folder.join(TRACE_FILE);
    match fs::metadata(&path).await {
        Ok(file) if file.len() <= MOST_TRACE_BYTES => fs::read_to_string(path).await.map(Some),
        Ok(_) => Err(io::Error::other(format!("its trace is over {} MiB", MOST_TRACE_BYTES >> 20))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
