//! What the public types can do on Unix alone.

use crate::fs::File;
use crate::io::Async;
use crate::net::listening::Listening;
use crate::net::{Server, Socket, connect};
use crate::signal::Signal;
use crate::sys;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::panic::Location;
use std::path::Path;

impl Signal {
    /// The terminal has gone. Daemons take it as a request to reload.
    pub const HUP: Signal = Signal::from_raw(sys::signal::SIGHUP);
    /// Ctrl-backslash.
    pub const QUIT: Signal = Signal::from_raw(sys::signal::SIGQUIT);
    /// For the program's own use.
    pub const USR1: Signal = Signal::from_raw(sys::signal::SIGUSR1);
    /// For the program's own use.
    pub const USR2: Signal = Signal::from_raw(sys::signal::SIGUSR2);
    /// A write to a pipe with no reader. Rust programs start with it ignored.
    pub const PIPE: Signal = Signal::from_raw(sys::signal::SIGPIPE);
    /// A timer of the `alarm` call.
    pub const ALRM: Signal = Signal::from_raw(sys::signal::SIGALRM);
    /// A child has exited or stopped.
    pub const CHLD: Signal = Signal::from_raw(sys::signal::SIGCHLD);
    /// Resumes a stopped process.
    pub const CONT: Signal = Signal::from_raw(sys::signal::SIGCONT);
    /// Stops a process, and cannot be caught.
    pub const STOP: Signal = Signal::from_raw(sys::signal::SIGSTOP);
    /// Ctrl-Z.
    pub const TSTP: Signal = Signal::from_raw(sys::signal::SIGTSTP);
    /// The terminal has a new size.
    pub const WINCH: Signal = Signal::from_raw(sys::signal::SIGWINCH);
}

impl Server {
    /// Listens on a Unix socket at `path`, which must not exist. Closing removes the file, unless
    /// another has taken its place.
    #[track_caller]
    pub fn listen_unix(
        path: impl AsRef<Path>,
        on_connection: impl FnMut(Socket) + 'static,
    ) -> io::Result<Self> {
        Self::start(Listening::unix(path.as_ref())?, Box::new(on_connection))
    }
}

impl Socket {
    /// Like [`connect`](Socket::connect), to the Unix socket at `path`.
    #[track_caller]
    pub fn connect_unix(path: impl AsRef<Path>) -> Self {
        Self::connecting(false, connect::unix(path.as_ref().into(), Location::caller()))
    }
}

impl<T: AsFd> Async<T> {
    /// Takes `io`, and puts its descriptor in non-blocking mode.
    #[track_caller]
    pub fn new(io: T) -> io::Result<Self> {
        sys::poll::adopt(&io)?;
        Self::named("Async::new", Location::caller(), io)
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.as_std().as_fd()
    }
}
