//! A listening socket, for both styles.

use super::{Options, Raw, nonblocking, open};
use crate::error::Context;
use crate::phase::callback::Callback;
use crate::phase::poll::Direction;
use crate::phase::table::Key;
use crate::phase::timers::Action;
use crate::runtime::observer::Place;
use crate::runtime::{Core, current};
use socket2::{Domain, SockAddr, Type};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a listener rests after `accept` has failed. Its clients wait in the backlog.
const REST: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(super) struct Listening {
    /// Declared first, so that the file goes before the descriptor, and never a successor's file.
    file: SocketFile,
    pub socket: Raw,
}

/// Removes a Unix socket's file when dropped.
#[derive(Debug)]
struct SocketFile(Option<PathBuf>);

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Listening {
    pub fn new(socket: Raw) -> Self {
        Listening { file: SocketFile(None), socket }
    }

    pub fn unix(path: &Path) -> io::Result<Self> {
        let bind = || {
            let mut listening = Listening::new(open(Domain::UNIX, Type::STREAM)?);
            listening.socket.bind(&SockAddr::unix(path)?)?;
            // A leading zero is Linux's abstract namespace, which has no files.
            if !path.as_os_str().as_bytes().starts_with(&[0]) {
                listening.file.0 = Some(std::path::absolute(path)?);
            }
            Options::new().listen(&listening.socket)?;
            Ok(listening)
        };
        bind().doing("bind", path)
    }

    /// The socket alone. Its file stays.
    pub fn into_raw(mut self) -> Raw {
        self.file.0 = None;
        self.socket
    }

    pub fn accept(&self) -> io::Result<(Raw, SockAddr)> {
        match self.socket.accept() {
            Ok((socket, peer)) => Ok((nonblocking(socket)?, peer)),
            // That client gave up in the backlog. Have the caller try the next.
            Err(error) if is_the_clients_fault(&error) => Err(io::ErrorKind::Interrupted.into()),
            Err(error) => Err(error),
        }
    }
}

impl AsFd for Listening {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn is_the_clients_fault(error: &io::Error) -> bool {
    use libc::{ECONNABORTED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, ENETUNREACH, EPROTO};
    let codes = [ECONNABORTED, ECONNRESET, EHOSTDOWN, EHOSTUNREACH, ENETUNREACH, EPROTO];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// Whether the process or the system is out of descriptors or memory, which passes.
pub(super) fn is_shortage(error: &io::Error) -> bool {
    let codes = [libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM, libc::ENOSPC];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

/// To try again at once would spin, and no new event will come for the clients that wait.
pub(super) fn rest(core: &Core, key: Key, place: Place) {
    core.with_source(key, |source| source.set_ready(Direction::Read, false));
    let resume = Callback::new(move || {
        let core = current::get();
        core.with_source(key, |source| source.set_ready(Direction::Read, true));
        core.revisit(key);
    });
    core.set_timer_ref(core.set_timer("accept retry", place, REST, Action::Once(resume)), false);
}
