//! Child processes.

use crate::os::{ignore, noise, sh, status_of};
use futures_lite::future::poll_once;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use phaseloop::process::{self, Child};
use phaseloop::signal::{self, Signal};
use phaseloop::{Runtime, Wait, fs};
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use support::allocator::live_bytes;
use support::{Log, bounded, each_profile, in_own_process, run_async, wait_until, with};

pub fn piped(command: &mut Command) -> Child {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    process::spawn(command).unwrap()
}

fn is_reaped(id: u32) -> bool {
    status_of(id, "State").is_none()
}

#[test]
fn output_collects_both_pipes_past_their_capacity() {
    run_async(|| async {
        let script = "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; exit 3";
        let output = process::output(&mut sh(script)).await.unwrap();
        let sizes = (output.stdout.len(), output.stderr.len());
        assert_eq!((output.status.code(), sizes), (Some(3), (200_000, 300_000)));
    });
}

#[test]
fn sends_and_writes_keep_their_order_and_end_the_input() {
    run_async(|| async {
        let (bytes, mut child) = (noise(1_000_000), piped(&mut Command::new("cat")));
        let (mut stdin, output) = (child.stdin.take().unwrap(), child.output());
        bytes[..400_000].chunks(100_000).for_each(|chunk| drop(stdin.send(chunk)));
        stdin.write_all(&bytes[400_000..800_000]).await.unwrap();
        stdin.send(&bytes[800_000..]);
        stdin.close().await.unwrap();
        assert!(output.await.unwrap().stdout == bytes);
        assert_eq!(stdin.send("late").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn writing_to_a_child_that_has_gone_is_a_broken_pipe() {
    run_async(|| async {
        let mut stdin = piped(&mut Command::new("true")).stdin.unwrap();
        let (sent, queued) = (stdin.send(noise(1 << 20)), stdin.send(noise(1 << 20)));
        for result in [sent.await, queued.await, stdin.write_all(b"x").await] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::BrokenPipe);
        }
    });
}

#[test]
fn exit_is_reported_apart_from_close() {
    each_profile(|mut runtime, log| {
        let script = with!(log => move || {
            // The grandchild keeps the output open until its input ends.
            let mut child = piped(&mut sh("exec 3<&0; cat <&3 & exit 7"));
            let mut stdin = child.stdin.take().unwrap();
            let data = with!(log => move |_: &_, bytes: &[u8]| log.push(bytes.escape_ascii()));
            let reading = child.stdout.take().unwrap().on_data(data);
            reading.on_end(with!(log => move |error| log.push(format!("end {error:?}"))));
            child.closed().on_done(with!(log => move |it| log.push(format!("close {}", it.unwrap()))));
            child.exited().on_done(move |status| {
                log.push(status.unwrap());
                stdin.send("late");
            });
        });
        runtime.run(script).unwrap();
        assert_eq!(log.take(), ["exit status: 7", "late", "end None", "close exit status: 7"]);
    });
}

#[test]
fn close_does_not_wait_for_pipes_that_nobody_took() {
    run_async(|| async {
        let mut child = piped(&mut sh("cat; head -c 300000 /dev/zero"));
        assert!(child.closed().await.unwrap().success());
        assert!(child.closed().await.unwrap().success() && child.exited().await.unwrap().success());

        let mut child = piped(&mut sh("echo hi"));
        let (mut stdout, mut text) = (child.stdout.take().unwrap(), String::new());
        stdout.read_to_string(&mut text).await.unwrap();
        assert!(child.closed().await.unwrap().success() && text == "hi\n");
    });
}

#[test]
fn kill_reports_the_signal_and_does_nothing_after_exit() {
    run_async(|| async {
        let child = piped(&mut Command::new("cat"));
        assert!(!child.has_exited());
        child.kill(Signal::TERM).unwrap();
        let status = child.exited().await.unwrap();
        assert_eq!((status.code(), status.signal()), (None, Some(libc::SIGTERM)));
        assert!(child.has_exited() && is_reaped(child.id()));
        child.kill(Signal::KILL).unwrap();
    });
}

#[test]
fn kill_group_reaches_a_grandchild() {
    run_async(|| async {
        let mut child = piped(sh("sleep 200 & echo; wait").process_group(0));
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).await.unwrap();
        process::kill_group(child.id(), Signal::KILL).unwrap();
        assert_eq!(child.closed().await.unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
fn ids_that_would_mean_many_processes_are_refused() {
    let ask = Signal::from_raw(0);
    let results =
        [process::kill(0, ask), process::kill(u32::MAX, ask), process::kill_group(1, ask)];
    results.into_iter().for_each(|it| assert_eq!(it.unwrap_err().kind(), ErrorKind::InvalidInput));
    process::kill(std::process::id(), ask).unwrap();
}

#[test]
fn a_missing_program_is_named_and_leaves_no_zombie() {
    run_async(|| async {
        let error = process::spawn(&mut Command::new("no-such-program")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().starts_with("cannot run 'no-such-program': "), "{error}");
        let error = process::output(sh("").current_dir("/no-such-folder")).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot run 'sh' in '/no-such-folder'"), "{error}");
        assert_eq!(std::fs::read_to_string("/proc/thread-self/children").unwrap(), "");
    });
}

#[test]
fn two_hundred_children_at_once_take_no_pool_thread() {
    in_own_process(|| {
        let mut runtime = Runtime::builder().pool_threads(1).build().unwrap();
        let (gate, opener) = std::io::pipe().unwrap();
        let test = async {
            let start = |code| {
                let mut command = sh(&format!("read line; echo {code}; exit {code}"));
                process::output(command.stdin(gate.try_clone().unwrap()))
            };
            let outputs: Vec<_> = (0..200).map(start).collect();
            assert!(fs::exists(".").await.unwrap());
            drop(opener);
            for (code, output) in (0..).zip(outputs) {
                let output = output.await.unwrap();
                assert_eq!(output.status.code(), Some(code));
                assert_eq!(output.stdout, format!("{code}\n").as_bytes());
            }
        };
        runtime.block_on(test).unwrap();
        assert_eq!(std::fs::read_to_string("/proc/thread-self/children").unwrap(), "");
    });
}

#[test]
fn a_dropped_child_keeps_the_loop_alive_until_it_is_reaped() {
    bounded(|| {
        let mut id = 0;
        phaseloop::run(|| id = piped(&mut Command::new("cat")).id()).unwrap();
        assert!(is_reaped(id));
    });
}

#[test]
fn a_child_that_outlives_its_loop_is_reaped_and_can_be_awaited() {
    bounded(|| {
        let mut runtime = Runtime::builder().build().unwrap();
        let start = || piped(&mut Command::new("cat"));
        let (dropped, mut kept) = runtime.enter(|| (start(), start())).unwrap();
        assert!(runtime.turn(Wait::No).unwrap());
        dropped.set_ref(false);
        kept.set_ref(false);
        assert!(!runtime.turn(Wait::No).unwrap());
        drop(runtime);

        let id = dropped.id();
        drop(dropped);
        wait_until("it is reaped", || is_reaped(id));
        let output = phaseloop::block_on(async {
            kept.stdin.as_mut().unwrap().send("still here");
            kept.output().await
        });
        assert_eq!(output.unwrap().unwrap().stdout, b"still here");
    });
}

#[test]
fn a_child_starts_with_default_signals_and_blocking_streams() {
    in_own_process(|| {
        let _caught = signal::listen([Signal::TERM]).unwrap();
        let test = async {
            let status = process::output(&mut sh("kill -TERM $$")).await.unwrap().status;
            assert_eq!(status.signal(), Some(libc::SIGTERM));
            let child = piped(&mut sh("grep -h ^flags /proc/self/fdinfo/[012]"));
            let flags = String::from_utf8(child.output().await.unwrap().stdout).unwrap();
            assert_eq!(flags, "flags:\t00\nflags:\t01\nflags:\t01\n");
        };
        phaseloop::block_on(test).unwrap();
    });
}

#[test]
fn a_child_that_the_system_reaps_gives_an_error_and_no_hang() {
    in_own_process(|| {
        ignore(Signal::CHLD);
        let log = Log::default();
        let script = with!(log => move || {
            piped(&mut Command::new("cat")).closed().on_done(move |it| log.push(it.unwrap_err()));
        });
        phaseloop::run(script).unwrap();
        assert!(log.take()[0].starts_with("cannot wait for process"));
    });
}

#[test]
fn waits_that_are_given_up_leave_nothing() {
    run_async(|| async {
        let mut child = piped(&mut Command::new("cat"));
        let (stdin, before) = (child.stdin.take(), live_bytes());
        for _ in 0..20_000 {
            assert!(poll_once(child.exited()).await.is_none());
            drop(child.closed());
        }
        assert!(live_bytes() - before < 100_000, "{} bytes", live_bytes() - before);
        let cancelled = child.exited();
        assert!(cancelled.canceller().cancel());
        assert_eq!(cancelled.await.unwrap_err().raw_os_error(), Some(libc::ECANCELED));
        drop(stdin);
        assert!(child.closed().await.unwrap().success());
    });
}

#[test]
fn giving_up_on_the_output_or_the_close_lets_the_loop_end() {
    bounded(|| {
        // Each `cat` keeps its output open until the gate closes.
        let (gate, _opener) = std::io::pipe().unwrap();
        let start = move |script| {
            let mut command = sh(script);
            process::spawn(command.stdin(gate.try_clone().unwrap()).stdout(Stdio::piped())).unwrap()
        };
        let log = Log::default();
        let task = with!(log => async move {
            log.push(poll_once(start("cat").output()).await.is_none());
            log.push(start("cat").output().canceller().cancel());
            log.push(poll_once(start("exec 3<&0; cat <&3 &").closed()).await.is_none());
            drop(start("exec 3<&0; cat <&3 &").output());
        });
        phaseloop::run(|| drop(phaseloop::spawn(task))).unwrap();
        assert_eq!(log.take(), ["true"; 3]);
    });
}

#[test]
fn a_child_whose_output_nobody_asks_for_runs_to_its_end() {
    bounded(|| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = sh("head -c 300000 /dev/zero && touch done");
        phaseloop::run(|| drop(process::output(command.current_dir(&folder)))).unwrap();
        assert!(folder.path().join("done").exists());
    });
}

#[test]
fn a_child_of_a_parked_loop_can_be_awaited_and_unreferenced_from_anywhere() {
    bounded(|| {
        let mut parked = Runtime::builder().build().unwrap();
        let mut child = parked.enter(|| piped(&mut Command::new("cat"))).unwrap();
        assert!(child.has_ref());
        std::thread::scope(|scope| scope.spawn(|| child.set_ref(false)).join().unwrap());
        assert!(!child.has_ref() && !parked.turn(Wait::No).unwrap());
        assert!(phaseloop::block_on(async { child.closed().await }).unwrap().unwrap().success());
    });
}

#[test]
fn output_that_is_given_up_kills_its_child() {
    run_async(|| async {
        let child = piped(Command::new("sleep").arg("100"));
        let id = child.id();
        phaseloop::time::timeout(support::ms(10), child.output()).await.unwrap_err();
        while !is_reaped(id) {
            phaseloop::time::sleep(support::ms(5)).await;
        }
    });
}
