//! Standard input, and reading by callback. `cat_example` covers standard output.

use crate::children::piped;
use crate::exit::stuck_runtime;
use crate::os::{is_nonblocking, make_nonblocking, replace_output, replace_stdin, sh, terminal};
use futures_lite::AsyncReadExt;
use phaseloop::time::timeout;
use phaseloop::{Runtime, Wait, current_phase, fs, next_tick, queue_microtask, spawn, stdio};
use std::io::{Seek, Write};
use std::os::fd::AsFd;
use std::process::Command;
use support::{Log, each_profile, holding, in_own_process, ms, on_drop, with};

fn read_stdin_by_callback() -> Vec<String> {
    let log = Log::default();
    let script = with!(log => move || {
        let data = with!(log => move |_: &_, bytes: &[u8]| log.push(bytes.escape_ascii()));
        stdio::stdin().on_data(data).on_end(move |error| log.push(format!("{error:?}")));
    });
    phaseloop::run(script).unwrap();
    log.take()
}

#[test]
fn stdin_may_be_a_file_a_pipe_a_socket_a_terminal_or_null() {
    in_own_process(|| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"file").unwrap();
        file.rewind().unwrap();
        replace_stdin(file);
        assert_eq!(read_stdin_by_callback(), ["file", "None"]);

        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"pipe").unwrap();
        drop(writer);
        replace_stdin(reader);
        assert_eq!(read_stdin_by_callback(), ["pipe", "None"]);

        let (near, mut far) = std::os::unix::net::UnixStream::pair().unwrap();
        far.write_all(b"socket").unwrap();
        drop(far);
        replace_stdin(near);
        assert_eq!(read_stdin_by_callback(), ["socket", "None"]);

        let (mut user, program) = terminal();
        user.write_all(b"one\ntwo\n\x04").unwrap();
        replace_stdin(program);
        assert_eq!(read_stdin_by_callback(), ["one\\n", "two\\n", "None"]);

        replace_stdin(std::fs::File::open("/dev/null").unwrap());
        assert_eq!(read_stdin_by_callback(), ["None"]);

        replace_stdin(std::fs::File::open(".").unwrap());
        assert!(read_stdin_by_callback()[0].contains("cannot read standard input: Is a directory"));
    });
}

#[test]
fn an_unfinished_read_takes_no_thread_no_input_and_does_not_hold_up_exit() {
    in_own_process(|| {
        for nonblocking in [false, true] {
            let (reader, mut writer) = std::io::pipe().unwrap();
            if nonblocking {
                make_nonblocking(&reader);
            }
            replace_stdin(&reader);
            let (mut runtime, log) =
                (Runtime::builder().pool_threads(1).build().unwrap(), Log::default());
            let task = with!(log => async move {
                let mut stdin = stdio::stdin();
                log.push(timeout(ms(5), stdin.read(&mut [0; 8])).await.is_err());
                log.push(fs::exists(".").await.unwrap());
                log.push(is_nonblocking(&reader) == nonblocking);
            });
            runtime.run(|| drop(spawn(task))).unwrap();
            assert_eq!(log.take(), ["true"; 3]);

            writer.write_all(b"kept").unwrap();
            drop(writer);
            assert_eq!(read_stdin_by_callback(), ["kept", "None"]);
        }
    });
}

#[test]
fn waiting_for_stdin_keeps_the_loop_alive_unless_paused_unreferenced_or_closed() {
    in_own_process(|| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        replace_stdin(reader);
        let (mut runtime, log) = (Runtime::builder().build().unwrap(), Log::default());
        let data = with!(log => move |reading: &stdio::Reading, bytes: &[u8]| {
            log.push(bytes.escape_ascii());
            reading.close();
        });
        let reading = runtime.enter(|| stdio::stdin().on_data(data)).unwrap();
        assert!(runtime.turn(Wait::No).unwrap());
        reading.set_ref(false);
        assert!(!runtime.turn(Wait::No).unwrap());
        reading.set_ref(true);
        reading.pause();
        writer.write_all(b"waited").unwrap();
        assert!(!runtime.turn(Wait::No).unwrap());
        assert_eq!(log.take(), [""; 0]);
        runtime.run(|| reading.resume()).unwrap();
        assert_eq!(log.take(), ["waited"]);
    });
}

#[test]
fn a_chunk_is_a_callback_of_the_poll_phase() {
    each_profile(|mut runtime, log| {
        let script = with!(log => move || {
            phaseloop::on_panic(with!(log => move |reason| log.push(reason)));
            let reading = piped(&mut sh("echo")).stdout.unwrap().on_data(with!(log => move |_, _| {
                log.push(current_phase());
                queue_microtask(log.says("microtask"));
                next_tick(log.says("tick"));
                panic!("oops");
            }));
            reading.on_end(move |_| log.push("end"));
        });
        runtime.run(script).unwrap();
        assert_eq!(log.take(), ["poll", "oops", "tick", "microtask", "end"]);
    });
}

#[test]
fn pausing_at_every_chunk_loses_nothing() {
    each_profile(|mut runtime, log| {
        let script = with!(log => move || {
            piped(Command::new("seq").arg("50000")).stdout.unwrap().on_data(move |reading, bytes| {
                log.push(String::from_utf8_lossy(bytes));
                reading.pause();
                phaseloop::set_timeout(ms(1), with!(reading => move || reading.resume()));
            });
        });
        runtime.run(script).unwrap();
        assert!(log.take().concat() == (1..=50_000).map(|n| format!("{n}\n")).collect::<String>());
    });
}

#[test]
fn dropping_the_runtime_drops_the_listeners() {
    each_profile(|mut runtime, log| {
        let mut child = runtime.enter(|| piped(&mut Command::new("cat"))).unwrap();
        let unrun = holding(on_drop(log.says("dropped")));
        let _handle = runtime.enter(|| child.stdout.take().unwrap().on_data(move |_, _| unrun()));
        drop(runtime);
        assert_eq!(log.take(), ["dropped"]);
    });
}

/// Runs `body` with standard output and error led elsewhere. The test harness needs them back.
fn with_outputs(stdout: impl AsFd, stderr: impl AsFd, body: impl FnOnce()) {
    let saved = [std::io::stdout().as_fd(), std::io::stderr().as_fd()]
        .map(|fd| fd.try_clone_to_owned().unwrap());
    replace_output(1, stdout);
    replace_output(2, stderr);
    body();
    replace_output(1, &saved[0]);
    replace_output(2, &saved[1]);
}

#[test]
fn output_and_errors_that_lead_to_one_file_are_all_there_in_order() {
    in_own_process(|| {
        let (mut file, streams) =
            (tempfile::tempfile().unwrap(), [stdio::stdout(), stdio::stderr()]);
        let send = |line: usize| drop(streams[line % 2].send(format!("{line}\n")));
        with_outputs(&file, &file, || {
            phaseloop::block_on(async { (0..2000).for_each(send) }).unwrap()
        });
        file.rewind().unwrap();
        let expected: String = (0..2000).map(|line| format!("{line}\n")).collect();
        assert!(std::io::read_to_string(file).unwrap() == expected);
    });
}

#[test]
fn streams_wait_neither_for_slow_jobs_nor_for_a_stalled_output() {
    in_own_process(|| {
        let [(input, mut typed), (_unread, output), (errors, error)] =
            [(); 3].map(|()| std::io::pipe().unwrap());
        typed.write_all(b"echoed").unwrap();
        replace_stdin(input);
        with_outputs(output, error, || {
            let echo = async {
                (0..3).for_each(|_| drop(stdio::stdout().send(vec![0; 1 << 20])));
                let mut bytes = [0; 6];
                stdio::stdin().read_exact(&mut bytes).await?;
                stdio::stderr().send(bytes).await
            };
            let (mut runtime, _release) = stuck_runtime();
            runtime.block_on(echo).unwrap().unwrap();
        });
        assert_eq!(std::io::read_to_string(errors).unwrap(), "echoed");
    });
}
