//! System calls that neither `std`, mio nor socket2 offer, behind safe functions.
#![allow(unsafe_code)]

pub(crate) mod fd;

use std::io;

/// Turns a system call's `-1` into the error that it stands for.
fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
