//! Starts a child process for one job, in a folder of its own.

use super::job::{ANSWER_FILE, Answer, JOB_FILE, Job, SCRIPT_FOLDER};
use phaseloop::process::{self, Child};
use phaseloop::signal::Signal;
use phaseloop::{fs, time};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

/// A child that is still there after this long is stuck in a call that cannot be interrupted.
const KILL_AFTER: Duration = Duration::from_secs(20);

/// A full recorder stays well below this.
const MOST_ANSWER_BYTES: u64 = 128 << 20;

/// Kills a child that nobody waits for any more.
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill(Signal::KILL);
    }
}

/// Gives the JSON of an `Answer`.
pub async fn run(mut job: Job) -> io::Result<Vec<u8>> {
    let folder = tempfile::Builder::new().prefix("phaseloop-playground-").tempdir()?;
    job.pid = std::process::id();
    fs::write(folder.path().join(JOB_FILE), serde_json::to_vec(&job)?).await?;

    let mut command = Command::new(env::current_exe()?);
    command.arg("--playground-job").current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::null());
    // So that what a script leaves in `os.tmpdir()` does not reach the next run either.
    command.envs(["TMPDIR", "TMP"].map(|name| (name, folder.path().join(SCRIPT_FOLDER))));
    let child = KillOnDrop(process::spawn(&mut command)?);
    let Ok(status) = time::timeout(KILL_AFTER, child.0.exited().into_future()).await else {
        let seconds = KILL_AFTER.as_secs();
        let reason = format!("The script was still blocked after {seconds} s, and was killed.");
        return Ok(serde_json::to_vec(&Answer::refusal(reason))?);
    };
    let status = status?;
    if !status.success() {
        return Err(io::Error::other(format!("its process ended with {status}")));
    }
    let answer = folder.path().join(ANSWER_FILE);
    if fs::metadata(&answer).await?.len() > MOST_ANSWER_BYTES {
        return Err(io::Error::other(format!(
            "its result is over {} MiB",
            MOST_ANSWER_BYTES >> 20
        )));
    }
    fs::read(answer).await
}
