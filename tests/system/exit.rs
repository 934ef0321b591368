//! What dropping a runtime finishes, and what it does not wait for.

use futures_lite::future::{pending, poll_once};
use futures_lite::{AsyncReadExt, AsyncWriteExt};
use phaseloop::fs::{self, File};
use phaseloop::{Profile, Runtime, block_on, spawn, spawn_blocking};
use std::io::Write;
use std::sync::mpsc;
use support::{bounded, noise, on_drop, pipe_as_file, virtual_runtime, wait_until};

/// A runtime whose one worker is stuck in a user's job, until the sender is dropped.
pub fn stuck_runtime() -> (Runtime, mpsc::Sender<()>) {
    let mut runtime = Runtime::builder().pool_threads(1).build().unwrap();
    let ((release, gate), (started, running)) = (mpsc::channel(), mpsc::channel());
    runtime.enter(|| drop(spawn_blocking(move || (started.send(()), gate.recv())))).unwrap();
    running.recv().unwrap();
    (runtime, release)
}

/// Starts every kind of write, drops the runtime at once, and checks the files.
fn assert_writes_are_finished(mut runtime: Runtime) {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    std::fs::write(at("original"), "copied").unwrap();
    let script = || {
        fs::write(at("large"), noise(8 << 20));
        (0..500).for_each(|_| drop(fs::append(at("log"), "line\n")));
        fs::copy(at("original"), at("copy"));
        let mut file = File::from_std(std::fs::File::create(at("open")).unwrap());
        file.metadata();
        file.send("0123456789");
        file.write_at(1, "x");
        file.set_len(4);
        file.close();
        let farewell = at("farewell");
        let guard = on_drop(|| drop(fs::write(farewell, "from a drop")));
        spawn(async move { (pending::<()>().await, guard) });
    };
    runtime.enter(script).unwrap();
    drop(runtime);
    let text = |name| std::fs::read_to_string(at(name)).unwrap();
    assert!(std::fs::read(at("large")).unwrap() == noise(8 << 20));
    assert_eq!(text("log"), "line\n".repeat(500));
    assert_eq!(["copy", "open", "farewell"].map(text), ["copied", "0x23", "from a drop"]);
}

#[test]
fn accepted_writes_are_in_their_files_when_the_drop_returns() {
    bounded(|| assert_writes_are_finished(Runtime::builder().build().unwrap()));
}

#[test]
fn accepted_writes_are_finished_though_every_worker_is_stuck() {
    bounded(|| {
        let (runtime, _release) = stuck_runtime();
        assert_writes_are_finished(runtime);
    });
}

#[test]
fn accepted_writes_are_finished_on_the_virtual_clock() {
    bounded(|| assert_writes_are_finished(virtual_runtime(Profile::Node)));
}

#[cfg(target_os = "linux")]
fn write_to_stalled_pipes(fifo: &std::path::Path, pipe: std::io::PipeWriter) {
    (0..3).for_each(|_| drop(fs::append(fifo, "nobody opens the other end")));
    fs::copy("Cargo.toml", fifo);
    let mut file = File::from_std(pipe_as_file(pipe));
    (0..3).for_each(|_| drop(file.send(noise(1 << 20))));
}

#[test]
#[cfg(target_os = "linux")] // It makes a FIFO.
fn a_stalled_pipe_does_not_hold_up_the_drop() {
    bounded(|| {
        let (stuck, _release) = stuck_runtime();
        for mut runtime in [Runtime::builder().build().unwrap(), stuck] {
            let (folder, (_reader, writer)) =
                (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
            let (fifo, log) = (folder.path().join("fifo"), folder.path().join("log"));
            crate::os::make_fifo(&fifo);
            runtime
                .enter(|| (write_to_stalled_pipes(&fifo, writer), fs::write(&log, "kept")))
                .unwrap();
            drop(runtime);
            assert_eq!(std::fs::read(&log).unwrap(), b"kept");
        }
    });
}

#[test]
fn a_file_is_served_by_its_second_loop_when_the_first_is_dropped() {
    bounded(|| {
        let (mut first, _release) = stuck_runtime();
        let mut file = File::from_std(tempfile::tempfile().unwrap());
        first.enter(|| (file.send("from the first"), file.metadata())).unwrap();
        let mut second = Runtime::builder().build().unwrap();
        let read = second.enter(|| file.read_at(0, 100)).unwrap();
        drop(first);
        assert_eq!(second.block_on(read).unwrap().unwrap(), b"from the first");
    });
}

#[test]
fn a_read_that_one_loop_left_pending_is_finished_on_the_next() {
    bounded(|| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let mut file = File::from_std(pipe_as_file(reader));
        let mut bytes = [0; 4];
        for drops_first in [false, true] {
            let mut first = Some(Runtime::builder().build().unwrap());
            let read = poll_once(file.read(&mut bytes));
            assert!(first.as_mut().unwrap().block_on(read).unwrap().is_none());
            first.take_if(|_| drops_first);
            writer.write_all(b"late").unwrap();
            block_on(file.read_exact(&mut bytes)).unwrap().unwrap();
            assert_eq!(&bytes, b"late");
        }
    });
}

#[test]
fn a_write_that_one_loop_left_pending_is_not_repeated_by_the_next() {
    bounded(|| {
        let path = tempfile::NamedTempFile::new().unwrap();
        let mut file = File::from_std(path.reopen().unwrap());
        assert!(block_on(poll_once(file.write(b"once"))).unwrap().is_none());
        wait_until("it is written", || path.as_file().metadata().unwrap().len() == 4);
        block_on(file.write_all(b"once")).unwrap().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"once");
    });
}

#[test]
fn the_drop_waits_for_a_write_to_a_pipe_that_is_being_read() {
    bounded(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let reading = std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
        let mut runtime = Runtime::builder().build().unwrap();
        let mut file = File::from_std(pipe_as_file(writer));
        let last = runtime.enter(|| (0..200).map(|_| file.send(noise(10_000))).last()).unwrap();
        drop((runtime, file));
        let result = futures_lite::future::block_on(futures_lite::future::poll_once(last.unwrap()));
        assert!(matches!(result, Some(Ok(()))), "{result:?}");
        assert_eq!(reading.join().unwrap().unwrap(), 2_000_000);
    });
}
