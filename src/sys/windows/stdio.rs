//! The standard streams. A console takes and gives UTF-16, so it is reached through `std`, which
//! converts. Pipes and files get the bytes as they are, past `std`'s locks and buffers.

use super::fs::is_regular;
pub(crate) use crate::sys::thread_stdin::{InputHandle, duplicate_input, probe_input, read_input};
use same_file::Handle;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use windows_sys::Win32::Foundation::CompareObjectHandles;

/// Standard output or standard error. Writes to it block.
#[derive(Clone, Copy)]
pub(crate) enum OutputStream {
    Stdout,
    Stderr,
}

impl OutputStream {
    pub fn is_regular_file(self) -> bool {
        match self {
            OutputStream::Stdout => is_on_disk(&io::stdout()),
            OutputStream::Stderr => is_on_disk(&io::stderr()),
        }
    }
}

impl Write for OutputStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            OutputStream::Stdout => write_to(io::stdout(), bytes),
            OutputStream::Stderr => write_to(io::stderr(), bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_to(mut stream: impl Write + IsTerminal + AsRawHandle, bytes: &[u8]) -> io::Result<usize> {
    match as_file(&stream) {
        Some(mut file) => file.write(bytes),
        None => stream.write(bytes).and_then(|count| stream.flush().map(|()| count)),
    }
}

/// `None` for a console, and for a stream that the process lacks, which `std` treats as an empty one.
fn as_file(stream: &(impl IsTerminal + AsRawHandle)) -> Option<ManuallyDrop<File>> {
    let handle = Some(stream.as_raw_handle()).filter(|it| !it.is_null() && !stream.is_terminal());
    // SAFETY: the standard streams are open for as long as the process runs, as `std` assumes too,
    // and this `File` is never dropped.
    handle.map(|handle| ManuallyDrop::new(unsafe { File::from_raw_handle(handle) }))
}

fn is_on_disk(stream: &(impl IsTerminal + AsRawHandle)) -> bool {
    as_file(stream).is_some_and(|file| is_regular(&file))
}

/// Whether standard output and standard error lead to the same file, pipe or console.
pub(crate) fn outputs_are_joined() -> bool {
    let (stdout, stderr) = (io::stdout(), io::stderr());
    // SAFETY: the call takes no pointer, and says no if a handle is not open.
    let is_one = unsafe { CompareObjectHandles(stdout.as_raw_handle(), stderr.as_raw_handle()) };
    is_one != 0
        || stdout.is_terminal() && stderr.is_terminal()
        || is_on_disk(&stdout) && Handle::stdout().ok() == Handle::stderr().ok()
}

pub(in crate::sys) fn input_is_regular_file() -> bool {
    is_on_disk(&io::stdin())
}

pub(in crate::sys) fn read_input_blocking(buffer: &mut [u8]) -> io::Result<usize> {
    match as_file(&io::stdin()) {
        Some(mut file) => file.read(buffer),
        None => io::stdin().read(buffer),
    }
}
