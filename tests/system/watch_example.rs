//! `examples/watch.rs`.

use crate::os::{is_running, status_of};
use phaseloop::process::kill;
use phaseloop::signal::Signal;
use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use support::{bounded, example, ms, wait_until};
use tempfile::TempDir;

/// Prints the id of a grandchild of `watch`, which must be ended too.
const SERVER: &str = "sleep 200 & echo $!; wait";

struct Watch {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl Watch {
    fn start(script: &str) -> Self {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(example("watch")));
        command.arg(folder.path()).args(["--", "sh", "-c", script]);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        Watch { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, folder }
    }

    fn next_run(&mut self) -> u32 {
        self.lines.next().unwrap().unwrap().parse().unwrap()
    }

    /// `watch` is stopped meanwhile, so the changes are one burst however slow this machine is.
    fn burst(&self, change: impl FnOnce(&std::path::Path) -> std::io::Result<()>) {
        let id = self.child.id();
        kill(id, Signal::STOP).unwrap();
        wait_until("it stops", || status_of(id, "State").unwrap().starts_with('T'));
        change(self.folder.path()).unwrap();
        kill(id, Signal::CONT).unwrap();
    }

    /// The output ends only when every process that shares it has.
    fn end(mut self, signal: Signal) {
        kill(self.child.id(), signal).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(128 + signal.as_raw()));
        assert_eq!(self.lines.by_ref().count(), 0, "there was one run too many");
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = [Signal::TERM, Signal::CONT].map(|signal| kill(self.child.id(), signal));
            let _ = self.child.wait();
        }
    }
}

#[test]
fn a_burst_a_save_by_rename_and_a_change_in_a_new_folder_each_restart_it_once() {
    bounded(|| {
        let mut watch = Watch::start(SERVER);
        let mut running = watch.next_run();
        let changes: [fn(&std::path::Path) -> std::io::Result<()>; 4] = [
            |at| (0..30).try_for_each(|name| fs::write(at.join(name.to_string()), "text")),
            |at| fs::rename(at.join("1"), at.join("2")),
            |at| fs::create_dir_all(at.join("new/deep")),
            |at| fs::write(at.join("new/deep/file"), "text"),
        ];
        for change in changes {
            watch.burst(change);
            let earlier = std::mem::replace(&mut running, watch.next_run());
            // Time for a second restart, if there were one.
            std::thread::sleep(ms(250));
            assert!(!is_running(earlier) && is_running(running));
        }
        watch.end(Signal::INT);
    });
}

#[test]
fn a_command_that_ignores_the_signal_is_killed() {
    bounded(|| {
        let mut watch = Watch::start(&format!("trap '' TERM; {SERVER}"));
        watch.next_run();
        watch.end(Signal::TERM);
    });
}

#[test]
fn a_grandchild_may_finish_before_the_next_run() {
    bounded(|| {
        let slow = "trap 'sleep 0.2; echo 2; exit' TERM; echo 1; while :; do sleep 0.05; done";
        let mut watch = Watch::start(&format!("({slow}) 2>/dev/null & wait"));
        assert_eq!(watch.next_run(), 1);
        watch.burst(|at| fs::create_dir(at.join("new")));
        assert_eq!([watch.next_run(), watch.next_run()], [2, 1]);
    });
}

#[test]
fn a_command_that_has_failed_runs_again() {
    bounded(|| {
        let mut watch = Watch::start("echo $$; exit 1");
        let first = watch.next_run();
        wait_until("it is reaped", || status_of(first, "State").is_none());
        watch.burst(|at| fs::create_dir(at.join("new")));
        watch.next_run();
        watch.end(Signal::TERM);
    });
}

#[test]
fn bad_arguments_get_one_line() {
    let cases = [
        (&["src", "true"][..], "usage: watch DIR -- COMMAND..."),
        (&["missing", "--", "true"], "watch: cannot watch 'missing'"),
        (&["src", "--", "no-such-program"], "watch: cannot run 'no-such-program'"),
    ];
    for (arguments, start) in cases {
        let output = Command::new(example("watch")).args(arguments).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.starts_with(start) && said.lines().count() == 1);
    }
}
