//! Child processes.

use super::cat;
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use phaseloop::signal::Signal;
use phaseloop::{Runtime, Wait, current_phase, process, time};
use std::io::ErrorKind;
use std::process::{Command, Stdio};
use support::{bounded, each_profile, ms, noise, run_async, with};

#[test]
fn sends_and_writes_come_back_whole_and_in_order() {
    run_async(|| async {
        let (bytes, mut child) = (noise(1_000_000), process::spawn(&mut cat()).unwrap());
        let (mut stdin, output) = (child.stdin.take().unwrap(), child.output());
        bytes[..400_000].chunks(100_000).for_each(|chunk| drop(stdin.send(chunk)));
        stdin.write_all(&bytes[400_000..800_000]).await.unwrap();
        stdin.send(&bytes[800_000..]);
        stdin.close().await.unwrap();
        let output = output.await.unwrap();
        assert!(output.status.success() && output.stdout == bytes);
    });
}

#[test]
fn a_failure_has_its_code_and_its_words() {
    run_async(|| async {
        let output = process::output(cat().arg("missing")).await.unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(output.stderr.starts_with(b"cat: cannot open 'missing'"), "{output:?}");
    });
}

#[test]
fn a_missing_program_is_not_found() {
    run_async(|| async {
        let error = process::spawn(&mut Command::new("no-such-program")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    });
}

#[test]
fn output_that_nobody_reads_holds_the_writer_back() {
    run_async(|| async {
        let (bytes, mut child) = (noise(8 << 20), process::spawn(&mut cat()).unwrap());
        let mut sent = child.stdin.take().unwrap().send(bytes.clone());
        assert!(time::timeout(ms(500), &mut sent).await.is_err());
        assert!(child.output().await.unwrap().stdout == bytes);
        sent.await.unwrap();
    });
}

#[test]
fn a_send_to_a_child_that_has_gone_is_a_broken_pipe() {
    run_async(|| async {
        let mut child = process::spawn(cat().arg("missing")).unwrap();
        child.exited().await.unwrap();
        let error = child.stdin.take().unwrap().send("x").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BrokenPipe);
    });
}

#[test]
fn kill_ends_a_child_and_does_nothing_after_that() {
    run_async(|| async {
        for signal in [Signal::TERM, Signal::KILL] {
            let mut child = process::spawn(&mut cat()).unwrap();
            child.stdin.as_mut().unwrap().send("up");
            child.stdout.as_mut().unwrap().read_exact(&mut [0; 2]).await.unwrap();
            process::kill(child.id(), Signal::from_raw(0)).unwrap();
            child.kill(signal).unwrap();
            assert!(!child.exited().await.unwrap().success());
            child.kill(signal).unwrap();
            process::kill(child.id(), Signal::from_raw(0)).unwrap_err();
        }
    });
}

#[test]
fn callbacks_come_in_the_poll_phase_and_the_close_comes_last() {
    each_profile(|mut runtime, log| {
        let script = with!(log => move || {
            let mut child = process::spawn(&mut cat()).unwrap();
            child.stdin.take().unwrap().send("x");
            let data = with!(log => move |_: &_, _: &[u8]| log.push(current_phase()));
            let reading = child.stdout.take().unwrap().on_data(data);
            reading.on_end(with!(log => move |error| log.push(format!("end {error:?}"))));
            child.closed().on_done(move |status| log.push(status.unwrap().success()));
        });
        runtime.run(script).unwrap();
        assert_eq!(log.take(), ["poll", "end None", "true"]);
    });
}

#[test]
fn a_child_keeps_its_loop_alive_and_can_be_awaited_on_the_next() {
    bounded(|| {
        let mut first = Runtime::builder().build().unwrap();
        let mut child =
            first.enter(|| process::spawn(cat().stderr(Stdio::null()))).unwrap().unwrap();
        assert!(first.turn(Wait::No).unwrap());
        child.set_ref(false);
        assert!(!first.turn(Wait::No).unwrap());
        drop(first);
        let output = phaseloop::block_on(async {
            child.stdin.as_mut().unwrap().send("still here");
            child.output().await
        });
        assert_eq!(output.unwrap().unwrap().stdout, b"still here");
    });
}
