//! `examples/cat.rs`, and through it standard output and error.

use crate::os::{is_nonblocking, make_nonblocking, noise, status_of, terminal};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Output, Stdio};
use support::{bounded, example};
use tempfile::NamedTempFile;

fn cat() -> Command {
    let mut command = Command::new(example("cat"));
    command.stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

fn file_of(contents: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    file
}

fn complaint(output: &Output) -> &str {
    assert_eq!(output.status.code(), Some(1));
    str::from_utf8(&output.stderr).unwrap()
}

#[test]
fn fifty_megabytes_are_exact_between_files() {
    bounded(|| {
        let bytes = noise(50_000_000);
        let (input, copy) = (file_of(&bytes), file_of(b""));
        for command in [cat().arg(input.path()), cat().stdin(input.reopen().unwrap())] {
            assert!(command.stdout(File::create(&copy).unwrap()).status().unwrap().success());
            assert!(fs::read(&copy).unwrap() == bytes);
        }
    });
}

#[test]
fn fifty_megabytes_are_exact_through_pipes_in_bounded_memory() {
    bounded(|| {
        let (bytes, (mut reader, writer)) = (noise(50_000_000), std::io::pipe().unwrap());
        // As a Node process that shares the pipe would leave it.
        make_nonblocking(&writer);
        let mut child = cat().stdin(Stdio::piped()).stdout(writer).spawn().unwrap();
        let mut copy = vec![0; bytes.len()];
        std::thread::scope(|scope| {
            scope.spawn(|| child.stdin.as_ref().unwrap().write_all(&bytes).unwrap());
            reader.read_exact(&mut copy).unwrap();
        });
        assert!(copy == bytes);
        let peak = status_of(child.id(), "VmHWM").unwrap();
        assert!(peak.trim_end_matches(" kB").parse::<u32>().unwrap() < 16_000, "{peak}");
        assert!(child.wait().unwrap().success());
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn it_ends_quietly_when_its_reader_closes() {
    bounded(|| {
        let mut child = cat().arg("/dev/zero").stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    });
}

#[test]
fn it_names_what_it_cannot_read_and_goes_on() {
    let (file, input) = (file_of(b"\xef\xbb\xbffile\r\n"), file_of(b"input"));
    let mut command = cat();
    command.arg("missing").arg(file.path()).args(["src", "-"]).stdin(input.reopen().unwrap());
    let output = command.output().unwrap();
    assert_eq!(output.stdout, b"\xef\xbb\xbffile\r\ninput");
    let lines: Vec<_> = complaint(&output).lines().filter_map(|it| it.split(": ").nth(1)).collect();
    assert_eq!(lines, ["cannot open 'missing'", "cannot read 'src'"]);
}

#[test]
fn a_full_disk_is_an_error_and_null_is_none() {
    let to = |path| cat().arg("Cargo.toml").stdout(File::create(path).unwrap()).output().unwrap();
    assert!(complaint(&to("/dev/full")).contains("cannot write to standard output: No space"));
    assert!(to("/dev/null").status.success());
}

#[test]
fn it_refuses_to_append_a_file_to_itself() {
    let file = file_of(b"text");
    let end = File::options().append(true).open(&file).unwrap();
    let output = cat().arg(file.path()).stdout(end).output().unwrap();
    assert!(complaint(&output).contains("it is also the output"));
    assert_eq!(fs::read(&file).unwrap(), b"text");
}

#[test]
fn it_works_on_a_terminal_and_leaves_it_blocking() {
    bounded(|| {
        let (mut user, program) = terminal();
        let side = || program.try_clone().unwrap();
        let mut child = cat().stdin(side()).stdout(side()).spawn().unwrap();
        for _ in 0..3 {
            user.write_all(b"hi\n").unwrap();
            let mut echo_and_copy = [0; 8];
            user.read_exact(&mut echo_and_copy).unwrap();
            assert_eq!(&echo_and_copy, b"hi\r\nhi\r\n");
            assert!(!is_nonblocking(&program));
        }
        user.write_all(b"\x04").unwrap();
        assert!(child.wait().unwrap().success());
    });
}
