//! Another process, by its id.

use super::checked;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{INFINITE, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE};
use windows_sys::Win32::System::Threading::{OpenProcess, TerminateProcess, WaitForSingleObject};

/// While it is open, the process's id is given to no other.
pub(super) struct Process(OwnedHandle);

impl Process {
    pub fn to_wait_for(id: u32) -> io::Result<Self> {
        Self::open(id, PROCESS_SYNCHRONIZE)
    }

    /// Ends the process with exit code 1, as `std` does. One that has ended already is no error.
    pub fn terminate(id: u32) -> io::Result<()> {
        let process = Self::open(id, PROCESS_SYNCHRONIZE | PROCESS_TERMINATE)?;
        // SAFETY: the handle is open.
        let result = checked(unsafe { TerminateProcess(process.0.as_raw_handle(), 1) });
        // A process that is on its way out refuses, and is gone a moment later.
        result.or_else(|error| if process.exits_within(100) { Ok(()) } else { Err(error) })
    }

    pub fn wait(&self) {
        self.exits_within(INFINITE);
    }

    pub fn has_exited(&self) -> bool {
        self.exits_within(0)
    }

    fn exits_within(&self, millis: u32) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), millis) == WAIT_OBJECT_0 }
    }

    fn open(id: u32, rights: u32) -> io::Result<Self> {
        // SAFETY: the call takes no pointer. It gives null, or a handle that nothing else owns.
        let opened = unsafe { HandleOrNull::from_raw_handle(OpenProcess(rights, 0, id)) };
        opened.try_into().map(Process).map_err(|_| match io::Error::last_os_error() {
            error if error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32) => not_found(),
            error => error,
        })
    }
}

pub(super) fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "there is no such process")
}
