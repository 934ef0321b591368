//! The standard streams, through `examples/cat.rs`.

use super::cat;
use futures_lite::AsyncReadExt;
use phaseloop::{stdio, time};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use support::{bounded, ms, noise};

#[test]
fn bytes_are_exact_from_a_file_to_a_file_and_never_onto_itself() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), noise(3_000_001));
    let (input, copy) = (folder.path().join("input"), folder.path().join("copy"));
    fs::write(&input, &bytes).unwrap();
    let copy_to = |output| cat().stdin(File::open(&input).unwrap()).stdout::<File>(output).output();
    assert!(copy_to(File::create(&copy).unwrap()).unwrap().status.success());
    assert!(fs::read(&copy).unwrap() == bytes);
    let refusal = copy_to(File::options().append(true).open(&input).unwrap()).unwrap();
    assert!(refusal.stderr.ends_with(b"it is also the output\n"), "{refusal:?}");
}

#[test]
fn input_that_is_null_is_empty() {
    let output = cat().stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[test]
fn it_ends_quietly_when_its_reader_closes() {
    bounded(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, noise(4 << 20)).unwrap();
        let mut child = cat().arg(file.path()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    });
}

#[test]
fn a_read_that_is_given_up_frees_the_loop_and_loses_nothing() {
    const MARK: &str = "PHASELOOP_TEST_READS_INPUT";
    let read = async |limit| time::timeout(limit, stdio::stdin().read(&mut [0; 8])).await;
    if std::env::var_os(MARK).is_some() {
        let give_up = async move { assert!(read(ms(5)).await.is_err()) };
        phaseloop::run(|| drop(phaseloop::spawn(give_up))).unwrap();
        println!("given up");
        assert_eq!(phaseloop::block_on(read(ms(60_000))).unwrap().unwrap().unwrap(), 4);
        // Nor does a read that is still waiting keep the process from its end.
        return assert!(phaseloop::block_on(read(ms(5))).unwrap().is_err());
    }
    let test = std::thread::current().name().unwrap().to_owned();
    bounded(move || {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args([&test, "--exact", "--nocapture"]).env(MARK, "1");
        let mut child = again.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut lines = BufReader::new(output).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("given up")));
        input.write_all(b"kept").unwrap();
        assert!(child.wait().unwrap().success());
    });
}
