//! A listening socket, for both styles.

use super::{Options, Raw, nonblocking, open};
use crate::error::Context;
use crate::phase::poll::{Direction, Registration};
use crate::phase::timers::Timers;
use crate::scheduler::{CallSite, Lookup};
use crate::sys::net::{accept, file_id, is_abstract, is_the_clients_fault};
use crate::sys::poll::{AsFd, BorrowedFd};
use socket2::{Domain, SockAddr, Type};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long a listener pauses after `accept` has failed. Its clients wait in the backlog.
const BACK_OFF: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Listening {
    /// Declared first, so that it is dropped while the socket still holds the file's inode.
    file: Option<SocketFile>,
    pub socket: Raw,
    pub is_tcp: bool,
}

/// Removes a Unix socket's file when dropped, unless a successor has put its own at that path.
#[derive(Debug)]
struct SocketFile {
    path: PathBuf,
    /// `None` once the file is to stay.
    id: Option<(u64, u64)>,
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.id.is_some() && self.id == file_id(&self.path).ok() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

impl Listening {
    pub fn new(socket: Raw) -> io::Result<Self> {
        let is_tcp = socket.local_addr()?.as_socket().is_some();
        Ok(Listening { file: None, socket, is_tcp })
    }

    pub fn unix(path: &Path) -> io::Result<Self> {
        let bind = || {
            let mut listening =
                Listening { file: None, socket: open(Domain::UNIX, Type::STREAM)?, is_tcp: false };
            listening.socket.bind(&SockAddr::unix(path)?)?;
            if !is_abstract(path) {
                let (path, id) = (std::path::absolute(path)?, Some(file_id(path)?));
                listening.file = Some(SocketFile { path, id });
            }
            Options::new().listen(&listening.socket)?;
            Ok(listening)
        };
        bind().doing("bind", path)
    }

    /// The socket alone. Its file stays.
    pub fn into_raw(mut self) -> Raw {
        self.file.iter_mut().for_each(|file| file.id = None);
        self.socket
    }

    pub fn accept(&self) -> io::Result<(Raw, SockAddr)> {
        self.vet(accept(&self.socket))
    }

    /// Turns the loss of one client into `Interrupted`, which has the caller try the next.
    fn vet(&self, accepted: io::Result<(Raw, SockAddr)>) -> io::Result<(Raw, SockAddr)> {
        match accepted {
            // macOS accepts a client that has reset, and gives an empty address for it.
            Ok((_, peer)) if self.is_tcp && peer.as_socket().is_none() => {
                Err(io::ErrorKind::Interrupted.into())
            }
            Ok((socket, peer)) => Ok((nonblocking(socket)?, peer)),
            Err(error) if is_the_clients_fault(&error, &self.socket) => {
                Err(io::ErrorKind::Interrupted.into())
            }
            Err(error) => Err(error),
        }
    }
}

impl AsFd for Listening {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Stops accepting for a moment. To try again at once would spin, and no new event will come for the
/// clients that already wait, so a timer ends the pause.
pub(super) fn back_off(listener: &Registration, site: CallSite) {
    listener.set_ready(Direction::Read, false);
    let (listener, timers) = (listener.clone(), Timers::current());
    let resume = move || {
        listener.set_ready(Direction::Read, true);
        listener.request_dispatch();
    };
    timers.set_ref(timers.set_timeout("accept retry", site, BACK_OFF, resume), false);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tcp_client_with_no_address_is_skipped_and_is_no_failure_of_the_listener() {
        let tcp =
            Listening::new(Options::new().bind("127.0.0.1:0", Type::STREAM).unwrap()).unwrap();
        let accepted = |peer| tcp.vet(Ok((open(Domain::IPV4, Type::STREAM).unwrap(), peer)));
        let nameless = accepted(SockAddr::unix("").unwrap()).unwrap_err();
        assert_eq!(nameless.kind(), io::ErrorKind::Interrupted);
        assert!(accepted(tcp.socket.local_addr().unwrap()).is_ok());
    }
}
