//! What the public types can do on Windows alone.

use crate::fs::File;
use crate::net::{TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream};
use crate::signal::Signal;
use crate::sys::{self, poll::AsFd};
use std::os::windows::io::{AsHandle, AsSocket, BorrowedHandle, BorrowedSocket};

impl Signal {
    /// Ctrl-Break.
    pub const BREAK: Signal = Signal::from_raw(sys::signal::SIGBREAK);
}

impl AsHandle for File {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.as_std().as_handle()
    }
}

macro_rules! as_socket {
    ($($name:ty),+) => {$(
        impl AsSocket for $name {
            fn as_socket(&self) -> BorrowedSocket<'_> {
                self.as_fd().socket().expect("it is a socket")
            }
        }
    )+};
}

as_socket!(TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream);
