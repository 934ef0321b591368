//! Standard input, where the poll set cannot watch it. Windows polls nothing but sockets. macOS tells
//! nobody of a FIFO's end, and refuses to poll some terminals.
//!
//! One thread reads for the whole process. If a wait is given up, that thread's read goes on, and
//! what it brings is kept for the next.

use super::poll::{AsFd, Duplicate};
use super::stdio::{input_is_regular_file, read_input_blocking};
use super::thread_reader::ThreadReader;
use std::io::{self, Read};
use std::sync::OnceLock;

/// Turns readable when standard input does.
pub(crate) type InputHandle = Duplicate;

struct BlockingInput;

impl Read for BlockingInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        read_input_blocking(buffer)
    }
}

fn reader() -> io::Result<&'static ThreadReader> {
    static READER: OnceLock<ThreadReader> = OnceLock::new();
    match READER.get() {
        Some(reader) => Ok(reader),
        None => ThreadReader::new(BlockingInput).map(|new| READER.get_or_init(|| new)),
    }
}

pub(crate) fn duplicate_input() -> io::Result<InputHandle> {
    reader()?.as_fd().try_clone_to_owned()
}

/// Succeeds if standard input has bytes or has ended, and is `WouldBlock` if not.
pub(crate) fn probe_input() -> io::Result<()> {
    if input_is_regular_file() { Ok(()) } else { reader()?.probe() }
}

/// One read of standard input, into the spare capacity of `bytes`.
pub(crate) fn read_input(bytes: &mut Vec<u8>) -> io::Result<usize> {
    super::read_zeroed(bytes, |spare| {
        if input_is_regular_file() { read_input_blocking(spare) } else { reader()?.read(spare) }
    })
}
